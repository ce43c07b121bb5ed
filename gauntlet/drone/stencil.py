"""A request under load that differs from its last sending only in its path, and so need not be built again."""

from gauntlet.drone.user import User
from gauntlet.drone.wire import Outgoing
from gauntlet.plan.program import Call
from gauntlet.plan.request import Rendered


class Stencil:
    """The bytes of one sending, before and after its path. They hold while `user.changes` equals `changes`."""

    __slots__ = ("after", "before", "changes", "outgoing", "rendered", "user")

    def __init__(self, user: User, rendered: Rendered, outgoing: Outgoing, base_path: str) -> None:
        self.user, self.rendered, self.outgoing, self.changes = user, rendered, outgoing, user.changes
        start = f"{outgoing.method} "
        self.before = (start + base_path).encode()
        self.after = outgoing.whole()[len((start + outgoing.path).encode()) :]


def can_have_a_stencil(call: Call) -> bool:
    is_one_users = not (call.user_template or call.from_own_login)
    return is_one_users and call.request.varies_only_in_its_path and not call.request.is_link
