"""The words in paths and field names, which are all that a name can tell."""

import functools
import re

from gauntlet.scanner.lexicon import (
    DIRECTIONS,
    IDS,
    KEYS,
    MOMENTS,
    NAMES,
    PEOPLE,
    QUALIFIERS,
    SUPPLIES,
    TEXTS,
    VERSIONS,
)

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_remembered = functools.lru_cache(maxsize=16384)
_IRREGULAR = {"people": "person", "children": "child", "indices": "index", "aliases": "alias", "statuses": "status"}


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


@_remembered
def tails(name: str) -> tuple[str, ...]:
    """Gives the nouns that a name may stand for, longest first: from_bank_account, bank_account, account.

    `singular` takes `movies` for `movy` and `buses` for `buse`, so what it makes of each possible plural is among them.
    """
    *start, last = stems(name) or ("",)
    plurals = (f"{last}s", f"{last}es", f"{last}{last[-1:]}es", re.sub("fe?$", "ves", last), re.sub("is$", "es", last))
    endings = dict.fromkeys([last, *map(singular, plurals)] if last else ())
    return tuple("_".join([*start[index:], ending]) for ending in endings for index in range(len(start) + 1))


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
    return bool(parts) and (parts[-1] in PEOPLE or (parts[-1] in DIRECTIONS and len(parts) == len(stems(name))))


def is_a_version(name: str) -> bool:
    return last_stem(name) in VERSIONS


def is_wording(name: str, own_noun: str) -> bool:
    """Whether it is a thing's own name or text, and so a place for a marker."""
    *before, last = stems(name) or ("",)
    return last in NAMES | TEXTS and set(before) <= QUALIFIERS | set(own_noun.split("_"))


def is_supply(name: str) -> bool:
    return not (SUPPLIES.isdisjoint(stems(name)) or is_a_rate(name))


def is_a_rate(name: str) -> bool:
    """Once it is set, a thing changes by itself, and what is read depends on when."""
    return "per" in stems(name) and last_stem(name) in MOMENTS


@_remembered
def is_against_forgery(name: str) -> bool:
    return re.search(r"(?i)[cx]srf|authenticity|verification.?token|nonce|(^|[^a-z])_token$", name) is not None


def is_a_base(segment: str) -> bool:
    """Tells whether a part of a path only says where the API is."""
    return re.fullmatch(r"(?i)api|rest|v\d[\w.]{0,9}", segment) is not None
