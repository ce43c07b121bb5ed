"""The words in paths and field names, which are all that a name can tell."""

import functools
import re

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_remembered = functools.lru_cache(maxsize=16384)
_IRREGULAR = {"people": "person", "children": "child", "indices": "index", "aliases": "alias", "statuses": "status"}


def vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())


# The last word of a field that points to a thing.
IDS = vocabulary("id uuid guid pk uid")
ONESELF = vocabulary("me my self")
KEYS = IDS | vocabulary("key code slug sku token number ref name handle index no")
# Fields by which the client names a thing.
NAMES = vocabulary("name title slug code key sku username handle login label subject")
TEXTS = vocabulary("description body text content note notes comment message summary reason address memo bio")
PEOPLE = vocabulary(
    "user username owner member collaborator assignee reviewer recipient author login invitee friend payee receiver"
)
SUPPLIES = vocabulary(
    "stock balance capacity limit max maximum credit seat total available quota budget initial slot use inventory fund"
)
AMOUNTS = vocabulary("amount price value cent credit point cost total sum")
QUANTITIES = (SUPPLIES | AMOUNTS) | vocabulary(
    "quantity qty count num size length width height weight depth age ms s sec second minute hour day week month year "
    "time timestamp duration timeout interval delay ttl period priority position rank level score rating star percent "
    "percentage rate retry attempt page offset min minimum threshold step version revision delta fee discount guest"
)
MAKING = vocabulary("new create add register signup")
_MOMENTS = vocabulary("ms s sec second min minute")
_QUALIFIERS = vocabulary("new full display first last short long")
_DIRECTIONS = vocabulary("to with for")
_VERSIONS = vocabulary("version revision rev etag sha checksum")
# What a supply starts with.
PLENTY = 100


@_remembered
def words(name: str) -> tuple[str, ...]:
    return tuple(each.lower() for each in _WORD.findall(name))


def singular(word: str) -> str:
    if word in _IRREGULAR or not word.endswith("s") or word.endswith(("ss", "status", "alias", "is", "bonus")):
        return _IRREGULAR.get(word, word)
    return (
        re.sub(r"(?<=[^aeiou])ies$", "y", word)
        if word.endswith("ies")
        else re.sub(r"(?:(ss|x|ch|sh)e)?s$", r"\1", word)
    )


@_remembered
def stems(name: str) -> tuple[str, ...]:
    return tuple(map(singular, words(name)))


@_remembered
def last_stem(name: str) -> str:
    return "".join(stems(name)[-1:])


@_remembered
def is_plural(name: str) -> bool:
    return bool(words(name)) and last_stem(name) != words(name)[-1]


@_remembered
def noun(name: str) -> str:
    """The same for flow_runs, flowRun and flow-run."""
    return "_".join(stems(name))


def tails(name: str) -> list[str]:
    """The nouns that a name may stand for, longest first: from_bank_account, bank_account, account."""
    parts = stems(name)
    return ["_".join(parts[start:]) for start in range(len(parts))]


@_remembered
def without_key(name: str) -> str:
    """product for product_id, and nothing for id."""
    parts = list(stems(name))
    while parts and parts[-1] in KEYS | {"or"}:
        parts.pop()
    return "_".join(parts)


@_remembered
def is_a_person(name: str) -> bool:
    parts = [each for each in stems(name) if each not in IDS | {"name", "email"}]
    return bool(parts) and (parts[-1] in PEOPLE or (parts[-1] in _DIRECTIONS and len(parts) == len(stems(name))))


def is_a_version(name: str) -> bool:
    return last_stem(name) in _VERSIONS


def is_wording(name: str, own_noun: str) -> bool:
    """Whether it is a thing's own name or text, and so a place for a marker."""
    *before, last = stems(name) or ("",)
    return last in NAMES | TEXTS and set(before) <= _QUALIFIERS | set(own_noun.split("_"))


def is_supply(name: str) -> bool:
    return not (SUPPLIES.isdisjoint(stems(name)) or is_a_rate(name))


def is_a_rate(name: str) -> bool:
    """Once it is set, a thing changes by itself, and what is read depends on when."""
    return "per" in stems(name) and last_stem(name) in _MOMENTS


def is_against_forgery(name: str) -> bool:
    return re.search(r"(?i)[cx]srf|authenticity|verification.?token|nonce|(^|[^a-z])_token$", name) is not None
