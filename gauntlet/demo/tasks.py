"""Tasks, which their owner can share with other users."""

from dataclasses import dataclass, field, replace
from sqlite3 import Connection

from aiohttp import web

from gauntlet.demo.openapi import described
from gauntlet.demo.protocol import ID, Name, RequestModel, answer, body_of, get_or_404, id_of, user_of
from gauntlet.demo.storage import OrmTable, Row


@dataclass
class Task(Row):
    owner: str
    title: str
    notes: str
    shared_with: list[str] = field(default_factory=list)

    def is_open_to(self, user: str) -> bool:
        return user == self.owner or user in self.shared_with


@dataclass
class Edit(Row):
    task_id: int
    user: str
    changes: dict[str, str]


class WholeTask(RequestModel):
    title: Name
    notes: str = ""


class TaskChanges(RequestModel):
    title: Name = ""
    notes: str = ""


class Share(RequestModel):
    user: Name


class Tasks:
    def __init__(self, database: Connection) -> None:
        self.tasks = OrmTable(database, "tasks", Task)
        self.edits = OrmTable(database, "edits", Edit, index="task_id")

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/tasks", self.create),
            web.get("/tasks", self.index),
            web.get(f"/tasks/{ID}", self.read),
            web.patch(f"/tasks/{ID}", self.patch),
            web.put(f"/tasks/{ID}", self.put),
            web.delete(f"/tasks/{ID}", self.delete),
            web.get(f"/tasks/{ID}/history", self.history),
            web.post(f"/tasks/{ID}/shares", self.share),
            web.delete(f"/tasks/{ID}/shares/{{user}}", self.revoke),
        ]

    @described("Create a task", takes=WholeTask, gives=Task, status=201)
    async def create(self, request: web.Request) -> web.Response:
        body = await body_of(request, WholeTask)
        return answer(await self.tasks.insert(Task(user_of(request), body.title, body.notes)), 201)

    @described("List the tasks that are open to you", gives=list[Task])
    async def index(self, request: web.Request) -> web.Response:
        user = user_of(request)
        return answer(
            await self.tasks.select("owner = ? OR ? IN (SELECT value FROM json_each(shared_with))", user, user)
        )

    @described("Read a task", gives=Task, refuses=[403])
    async def read(self, request: web.Request) -> web.Response:
        return answer(await self._open_task(request))

    @described("Change some fields of a task", takes=TaskChanges, gives=Task, refuses=[403])
    async def patch(self, request: web.Request) -> web.Response:
        task = await self._open_task(request)
        body = await body_of(request, TaskChanges)
        return answer(await self._edit(task, user_of(request), body.model_dump(exclude_unset=True)))

    @described("Replace a task", takes=WholeTask, gives=Task, refuses=[403])
    async def put(self, request: web.Request) -> web.Response:
        # Bug: unlike its neighbours, it never asks whose task this is.
        task = await get_or_404(self.tasks, request)
        body = await body_of(request, WholeTask)
        return answer(await self._edit(task, user_of(request), body.model_dump()))

    @described("Delete a task", status=204, refuses=[403])
    async def delete(self, request: web.Request) -> web.Response:
        task = await self._own_task(request)
        await self.tasks.delete(task.id)
        return web.Response(status=204)

    @described("List the edits of a task", gives=list[Edit], refuses=[403])
    async def history(self, request: web.Request) -> web.Response:
        task = await self._open_task(request)
        return answer(await self.edits.select("task_id = ?", task.id))

    @described("Share a task with a user", takes=Share, gives=Task, refuses=[403])
    async def share(self, request: web.Request) -> web.Response:
        task = await self._own_task(request)
        body = await body_of(request, Share)
        task.shared_with = sorted({*task.shared_with, body.user})
        return answer(await self.tasks.save(task))

    @described("Stop sharing a task with a user", status=204, refuses=[403])
    async def revoke(self, request: web.Request) -> web.Response:
        task = await self._own_task(request)
        task.shared_with = [user for user in task.shared_with if user != request.match_info["user"]]
        await self.tasks.save(task)
        return web.Response(status=204)

    async def _edit(self, task: Task, user: str, changes: dict[str, str]) -> Task:
        await self.edits.insert(Edit(task.id, user, changes))
        # Bug: this writes back the whole row as it was read, undoing any edit, revocation or delete since.
        edited = replace(task, title=changes.get("title", task.title), notes=changes.get("notes", task.notes))
        return await self.tasks.save(edited)

    async def _open_task(self, request: web.Request) -> Task:
        task = await get_or_404(self.tasks, request)
        if not task.is_open_to(user_of(request)):
            raise web.HTTPForbidden(text="This task is not shared with you.")
        return task

    async def _own_task(self, request: web.Request) -> Task:
        task = await get_or_404(self.tasks, request)
        if task.owner != user_of(request):
            raise web.HTTPForbidden(text="Only the task's owner can do this.")
        return task


class FixedTasks(Tasks):
    """Every writer locks the row before reading it, so what it checked is still true when it saves."""

    async def patch(self, request: web.Request) -> web.Response:
        async with self.tasks.locked(id_of(request)):
            return await super().patch(request)

    async def put(self, request: web.Request) -> web.Response:
        async with self.tasks.locked(id_of(request)):
            await self._open_task(request)  # the missing ownership check
            return await super().put(request)

    async def delete(self, request: web.Request) -> web.Response:
        async with self.tasks.locked(id_of(request)):
            return await super().delete(request)

    async def share(self, request: web.Request) -> web.Response:
        async with self.tasks.locked(id_of(request)):
            return await super().share(request)

    async def revoke(self, request: web.Request) -> web.Response:
        async with self.tasks.locked(id_of(request)):
            return await super().revoke(request)


TWINS = Tasks, FixedTasks
