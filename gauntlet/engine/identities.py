"""How many people took part, going by credentials: two names may share them, and one name may send another's."""

import re
from urllib.parse import parse_qsl

from gauntlet.plan.program import Program
from gauntlet.trace.credentials import HARMLESS_HEADERS, is_secret_name
from gauntlet.trace.model import Exchange

_NAMES_ITS_SENDER = re.compile(r"auth|cookie|user|tenant|api.?key|access.?token|private.?token")
_BY_DEFAULT = "x-user"
_Identity = frozenset[tuple[str, str]]


def count_identities(program: Program, exchanges: list[Exchange]) -> int:
    """Exact from two on."""
    sent = {(each.user, *(pair for pair in each.request_headers if pair[0] != "Content-Type")) for each in exchanges}
    if len(sent) < 2 and not any("?" in each.path for each in exchanges):
        return len(sent)
    identities = {_essence(each) for each in _identities(program, [each for each in exchanges if each.result != "401"])}
    # Where others need real credentials, a name in X-User is nobody.
    if any(_BY_DEFAULT not in dict(each) for each in identities):
        return sum(dict(each).keys() != {_BY_DEFAULT} for each in identities)
    return len(identities)


def _identities(program: Program, exchanges: list[Exchange]) -> list[_Identity]:
    own: dict[str, dict[str, str]] = {}
    written: set[tuple[str, frozenset[str], _Identity]] = set()
    names_at = {place: program.calls_at(place)[0].request.header_names for place in {each.place for each in exchanges}}
    for each in exchanges:
        names = names_at[each.place]
        sent = {name.lower(): value for name, value in each.request_headers if name.lower() not in HARMLESS_HEADERS}
        # The latest stand for the user, since a session's cookies change.
        own.setdefault(each.user, {}).update({name: value for name, value in sent.items() if name not in names})
        replaced = frozenset(name for name in names if name in own[each.user] or _NAMES_ITS_SENDER.search(name))
        given = frozenset(item for item in sent.items() if item[0] in replaced)
        written.add((each.user, replaced, given.union(_keys_in(each.path)) if "?" in each.path else given))
    found = {
        (user, given.union(item for item in own[user].items() if item[0] not in replaced))
        for user, replaced, given in written
    }
    # A user before their login is no second one, and nor is a request without credentials.
    fullest: dict[str, list[_Identity]] = {}
    for user, identity in sorted(found, key=lambda each: -len(each[1])):
        if identity and not any(identity <= other for other in fullest.setdefault(user, [])[:2]):
            fullest[user].append(identity)
    return [identity for identities in fullest.values() for identity in identities]


def _keys_in(path: str) -> list[tuple[str, str]]:
    pairs = ((name.lower(), value) for name, value in parse_qsl(path.partition("?")[2]))
    return [(name, value) for name, value in pairs if is_secret_name(name) and _NAMES_ITS_SENDER.search(name)]


def _essence(identity: _Identity) -> _Identity:
    """Beside a token, a request id or the spelling of `Bearer` makes nobody new."""
    if "authorization" not in dict(identity):
        return identity
    return frozenset(
        (name, value.lower()) for name, value in identity if name != _BY_DEFAULT and _NAMES_ITS_SENDER.search(name)
    )
