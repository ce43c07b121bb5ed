"""A request on its way."""

from dataclasses import dataclass

from gauntlet.drone.barrier import Seat
from gauntlet.drone.user import User
from gauntlet.drone.wire import Outgoing
from gauntlet.plan.program import Call
from gauntlet.plan.request import Rendered
from gauntlet.plan.templates import Scope
from gauntlet.trace.model import Exchange, Round


@dataclass(slots=True)
class Pending:
    """A request that is rendered and recorded, but not yet answered."""

    call: Call
    scope: Scope
    user: User
    rendered: Rendered
    outgoing: Outgoing
    exchange: Exchange
    record: Round | None = None

    def seat(self, offset_s: float = 0) -> Seat:
        request = self.call.request
        timing = request.timeout_s, round(offset_s * 1e9), request.read_for_s, request.hang_up_s
        return Seat(self.user, self.outgoing, *timing)
