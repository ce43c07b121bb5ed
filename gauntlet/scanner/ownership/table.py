"""The table of who could do what."""

from gauntlet.engine.runner import ANONYMOUS
from gauntlet.scanner.ownership.attempts import Attempts
from gauntlet.scanner.ownership.parties import Parties
from gauntlet.scanner.result import AccessRow


def access_row(parties: Parties, operation: str, owner: str, every: list[Attempts], failure: str | None) -> AccessRow:
    """Where several examples were tried, it has the lowest status, so that no refusal hides a success."""
    row = AccessRow(operation=operation, owner=owner, other=None, anonymous=None, untried=failure)
    for attempt in sorted((one for attempts in every for one in attempts.made), key=lambda one: -one.response.status):
        status = str(attempt.response.status)
        if not attempt.is_whole:
            places = dict.fromkeys(parties.place_of(attempt.step, name) for name in attempt.swapped)
            row.swaps[attempt.tenant or ", ".join(places)] = status
        elif attempt.sent.user == ANONYMOUS:
            row.anonymous = status
        else:
            row.other = status
    row.roles = {role: status for attempts in every for role, status in attempts.roles.items()}
    return row
