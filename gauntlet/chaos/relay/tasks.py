"""Sends what concerns a task to the server that has it. Two servers may give out the same id."""

from collections.abc import Callable, Iterable
from typing import Any

from gauntlet.chaos.memory import Recent
from gauntlet.chaos.relay.upstream import Upstream
from gauntlet.chaos.relay.wire import Json, as_object

_EXTENSION, _RELATED = "io.modelcontextprotocol/tasks", "io.modelcontextprotocol/related-task"


class TaskRouter:
    def __init__(self, upstreams: dict[str, Upstream]) -> None:
        self._upstreams = upstreams
        # The server that had each id first. The same id from another goes out as "server/id".
        self._owners: Recent[str] = Recent()

    @property
    def servers(self) -> list[Upstream]:
        return [each for each in self._upstreams.values() if each.state == "ready" and _capabilities([each])]

    def capabilities(self) -> Json:
        return _capabilities(self.servers)

    def candidates(self, task_id: str) -> list[tuple[str, str]]:
        """The servers that may have it, each with its own id. A task can be older than this gateway."""
        if task_id in self._owners:
            return [(self._owners[task_id], task_id)]
        for name in self._upstreams:
            if task_id.startswith(f"{name}/"):
                return [(name, task_id.removeprefix(f"{name}/"))]
        return [(each.name, task_id) for each in self.servers]

    def for_the_client(self, server: str, part: Json, is_a_task: bool = False) -> Json:
        """`part` is a result, or the params of a server's message."""

        def public(task_id: str) -> str:
            return task_id if self._owners.setdefault(task_id, server) == server else f"{server}/{task_id}"

        if is_a_task or part.get("resultType") == "task":
            part = _renamed(part, public)
        if "task" in part and "content" not in part:
            part = part | {"task": _renamed(part["task"], public)}
        return _with_related(part, public)

    def for_the_server(self, server: str, part: Json) -> Json:
        return _with_related(part, lambda task_id: dict(self.candidates(task_id)).get(server, task_id))


def _renamed(task: Any, rename: Callable[[str], str]) -> Any:
    return task | {"taskId": rename(task["taskId"])} if isinstance(as_object(task).get("taskId"), str) else task


def _with_related(part: Json, rename: Callable[[str], str]) -> Json:
    meta = as_object(part.get("_meta"))
    return part | {"_meta": meta | {_RELATED: _renamed(meta[_RELATED], rename)}} if _RELATED in meta else part


def _capabilities(upstreams: Iterable[Upstream]) -> Json:
    joined: Json = {}
    for upstream in upstreams:
        own = as_object(upstream.greeting.get("capabilities"))
        if "tasks" in own:
            joined["tasks"] = joined.get("tasks", {}) | as_object(own["tasks"])
        if _EXTENSION in as_object(own.get("extensions")):
            joined["extensions"] = {_EXTENSION: {}}
    return joined
