"""The users of one execution. Each is made at its first request, since a template may name any number."""

from collections.abc import Callable, Iterable, Mapping

from gauntlet.drone.halting import unmet
from gauntlet.drone.target import Target
from gauntlet.drone.user import User
from gauntlet.plan.fields import is_user_name
from gauntlet.plan.program import Call
from gauntlet.plan.templates import Scope, Unrenderable


class Users(dict[str, User]):
    def __init__(
        self, target: Target, headers: Mapping[str, Mapping[str, str]], on_out_of_step: Callable[[], None]
    ) -> None:
        self._target, self._headers, self._on_out_of_step = target, headers, on_out_of_step
        self._reuses_connections = True
        # Whether any of them got more answers than it sent requests.
        self.were_out_of_step = False

    def _note_out_of_step(self) -> None:
        self.were_out_of_step = True
        self._on_out_of_step()

    def __missing__(self, name: str) -> User:
        user = self[name] = User(self._target, self._headers.get(name, {"X-User": name}), self._note_out_of_step)
        if not self._reuses_connections:
            user.stop_reusing_connections()
        return user

    def stop_reusing_connections(self) -> None:
        self._reuses_connections = False
        for user in self.values():
            user.stop_reusing_connections()

    async def close(self, names: Iterable[str]) -> None:
        for name in names:
            await self.pop(name).close()


def name_of(call: Call, scope: Scope) -> str:
    """Raises Halted."""
    try:
        name = call.user_template(scope) if call.user_template else call.user
    except Unrenderable as error:
        raise unmet(call.step_index, f"{call.name} was not sent: {error}") from None
    if not is_user_name(name):
        raise unmet(call.step_index, f"{call.name} was not sent: {call.user} gives no usable name for a user")
    return name
