"""`--only` and `--skip`, and the words that veto an operation. They never prove one to be safe: see safety.py."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from gauntlet.scanner.lexicon import (
    BULK,
    CHANGING,
    EVERY,
    EXCLUSIVE,
    NARROW,
    REPLACING,
    RESTRAINING,
    RISKS,
    SPREADING,
    SWEEPING,
    UNDOING,
    UNSAFE_READS,
    WRITING,
)
from gauntlet.scanner.model import PARAMETER, Miss, Route, is_a_read
from gauntlet.scanner.words import singular, words

_KEYS = re.compile(r"(?:api|ssh|gpg|pgp|access|public|signing|user|me|account)[-_/ ]?keys?(?![a-z])", re.IGNORECASE)
_FAR_REACHING = BULK.union(SWEEPING, SPREADING, REPLACING, EXCLUSIVE, UNDOING, *RISKS.values())
NOT_CHOSEN = Miss(
    "not chosen by --only, so it is sent only to make, read or delete what a chosen one needs", left_alone=True
)


@dataclass(frozen=True, slots=True)
class Policy:
    only: Sequence[str] = ()
    skip: Sequence[str] = ()

    def chooses(self, operation: str) -> bool:
        return not self.only or any(matches(each, operation) for each in self.only)

    def names(self, operation: str) -> bool:
        return any("*" not in each and matches(each, operation) for each in self.only)

    def skips(self, operation: str) -> Miss | None:
        pattern = next((pattern for pattern in self.skip if fits_skip(pattern, operation)), None)
        return Miss.leaving_alone(f"it fits --skip {pattern}") if pattern else None

    def skips_route(self, route: Route) -> Miss | None:
        """A pattern may have the base that a document's paths leave out."""
        return self.skips(route.operation) or self.skips(route.with_its_base)

    def forbids_route(self, route: Route, harmless: frozenset[str]) -> Miss | None:
        return self.skips_route(route) or self.forbids(route.operation, route.tags, route.summary, harmless)

    def forbids_by_summary(self, route: Route, harmless: frozenset[str]) -> Miss | None:
        """Without an id of the scan's own, nothing keeps what a summary tells of to the scan's resources."""
        said = {*map(singular, words(route.summary)), *(["credential"] if _KEYS.search(route.summary) else [])}
        risk = next((risk for risk, telling in RISKS.items() if telling & said - harmless), None)
        return self.unless_named(route.operation, risk) if risk else None

    def forbids(
        self, operation: str, tags: Sequence[str] = (), summary: str = "", harmless: frozenset[str] = frozenset()
    ) -> Miss | None:
        """The `harmless` words tell of no risk here."""
        if miss := self.skips(operation):
            return miss
        path = operation.partition(" ")[2]
        literal = PARAMETER.sub("", path)
        spelt = spellings(literal) - harmless
        stems, said = (spelt | set(map(singular, spelt))) - harmless, words(summary)
        if is_a_read(operation):
            verbs = {*words(_parts(literal)[-1])[:1], *map(singular, said[:1])} - harmless
            is_risky = bool(spelt & UNSAFE_READS or verbs & WRITING or (literal == path and verbs & UNDOING))
            return self.unless_named(operation, "is a read that may change something") if is_risky else None
        sweeps = stems & SWEEPING or (not EVERY.isdisjoint(said) and not CHANGING.isdisjoint(map(singular, said)))
        if spelt & BULK or (sweeps and literal == path):
            return Miss.leaving_alone("a bulk, batch, filter or reset operation may reach what the scan did not make")
        stems |= {"credential"} - harmless if _KEYS.search(literal) else set()
        stems |= {"admin"} & {word for tag in tags for word in words(tag)}
        risk = next((risk for risk, telling in RISKS.items() if telling & stems), None)
        return self.unless_named(operation, risk) if risk else None

    def unless_named(self, operation: str, why: str) -> Miss | None:
        return None if self.names(operation) else Miss.leaving_alone(f"it {why}", self.how_to_name(operation))

    def how_to_name(self, operation: str) -> str:
        others = "" if self.only else "--only '*' "
        return f"{others}--only '{operation}'"


def may_reach_further(name: str, value: object, default: object, harmless: frozenset[str]) -> bool:
    """Tells whether a write's enum or boolean speaks of more than the write's own resource, as `cascade=true` does."""

    def is_telling(text: str, harmless: frozenset[str]) -> bool:
        spelt = spellings(text)
        return not (_FAR_REACHING - harmless).isdisjoint({*spelt, *map(singular, spelt)})

    text = str(value).lower()
    if text in ("true", "false") and not RESTRAINING.isdisjoint(words(name)):
        return text == "false" and default is True
    # `action=cancel` says what happens to the resource, and `cancel_orders=true` what happens to others.
    return text not in NARROW and (is_telling(str(value), harmless) or is_telling(name, harmless - UNDOING))


def spellings(path: str) -> set[str]:
    """Its words, also run together, for log-out and api_key."""
    return {*words(path), *("".join(words(each)) for each in _parts(path))}


def _parts(path: str) -> list[str]:
    return re.split("[/#]", path.rstrip("/"))


def is_undoing(operation: str) -> bool:
    return not UNDOING.isdisjoint(words(PARAMETER.sub("", operation.rstrip("/").rpartition("/")[2])))


def undoes_anywhere(route: Route) -> bool:
    """Tells whether any word of its path, or the verb of its summary, speaks of taking something away."""
    verb = set(map(singular, words(route.summary)[:1]))
    return bool(UNDOING.intersection(words(PARAMETER.sub("", route.operation))) or verb & (UNDOING | SWEEPING))


def fits_skip(pattern: str, operation: str) -> bool:
    """Errs on the side of not sending, so `/payouts/*` has the collection /payouts too."""
    return matches(pattern, operation) or matches(pattern, f"{operation.rstrip('/')}/")


def matches(pattern: str, operation: str) -> bool:
    """`*` is any text. Without a method, a pattern is for all. The names of parameters do not matter."""
    pattern = " ".join(pattern.split())
    wanted, text = (PARAMETER.sub("{}", each).lower() for each in (pattern, operation))
    wanted = f"* {wanted}" if pattern.startswith("/") else wanted
    return _fits(wanted.rstrip("/"), text.rstrip("/")) or _fits(wanted, text)


def _fits(pattern: str, text: str) -> bool:
    first, *others = pattern.split("*")
    if not others or not text.startswith(first):
        return text == first and not others
    position = len(first)
    for piece in others[:-1]:
        if (position := text.find(piece, position)) < 0:
            return False
        position += len(piece)
    return text[position:].endswith(others[-1])
