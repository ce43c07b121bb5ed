"""What the config declares public or private, which outranks the experiments."""

from collections.abc import Iterable

from gauntlet.plan.config import Scan
from gauntlet.scanner.harm import matches
from gauntlet.scanner.lexicon import MAKING
from gauntlet.scanner.model import PARAMETER
from gauntlet.scanner.words import noun, tails


def declared_route(config: Scan, operation: str) -> bool | None:
    """Tells whether it is declared private. None says that nothing is declared."""
    return _declared(config, [entry for entry in _entries(config) if "/" in entry and matches(entry, operation)])


def declared_kind(config: Scan, maker: str) -> bool | None:
    """Does the same for what that operation makes."""
    names = tails(collection_of(maker))
    return _declared(config, [entry for entry in _entries(config) if "/" not in entry and noun(entry) in names])


def collection_of(operation: str) -> str:
    """Gives the noun for the last word of its path."""
    words = PARAMETER.sub("", operation).replace("#", "/").split("/")[1:]
    return next((noun(word) for word in reversed(words) if word and word not in MAKING), "")


def unused(config: Scan, operations: Iterable[str]) -> list[str]:
    """Gives the entries that fit nothing."""
    names = list(operations)
    kinds = {name for operation in names for name in tails(collection_of(operation))}
    return [
        entry
        for entry in _entries(config)
        if not (any(matches(entry, name) for name in names) if "/" in entry else noun(entry) in kinds)
    ]


def _entries(config: Scan) -> list[str]:
    return [*config.private, *config.public]


def _declared(config: Scan, fitting: list[str]) -> bool | None:
    """The longest entry decides, so that one route can be an exception to a pattern."""
    return max(fitting, key=len) in config.private if fitting else None
