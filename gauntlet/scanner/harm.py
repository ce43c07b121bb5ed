"""What a scan leaves alone. It goes by an operation's words, and errs on the side of not sending."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from gauntlet.scanner.recipes import Miss, is_a_read
from gauntlet.scanner.words import singular, vocabulary, words

_BULK = vocabulary("bulk batch filter reset")
_SWEEPING = vocabulary("all purge clear truncate flush prune wipe cleanup seed mass everything")
CREDENTIALS = vocabulary(
    "password passwd credential login logout signin signout logoff session token jwt mfa otp totp oauth oidc saml "
    "sso apikey passkey webauthn authenticator impersonate sudo refresh"
)
_RISKS = {
    "may change credentials or end sessions": CREDENTIALS,
    "may administer the service": vocabulary(
        "admin administration system shutdown restart reboot maintenance install debug internal actuator superuser ban"
    ),
    "may make the service call out": vocabulary(
        "hook webhook callback import mirror migrate migration mail email smtp sms notify sync dispatch proxy crawl"
    ),
}
# A read with one of these may well write.
_UNSAFE_READS = vocabulary(
    "logout signout logoff login signin shutdown restart reboot delete remove revoke cancel send trigger unsubscribe "
    "refresh token oauth sync disable enable install migrate debug actuator reset purge clear truncate flush prune "
    "wipe cleanup seed"
)
_UNDOING = vocabulary(
    "delete remove destroy drop deactivate disable close cancel empty revoke pause stop archive terminate suspend "
    "expire invalidate rotate regenerate restore rollback"
)
# At the start of a read's summary, or of the last part of its path.
_WRITING = vocabulary(
    "mark take pop consume dequeue ack acknowledge confirm approve reject accept activate deactivate create add update "
    "delete remove clear cancel send pay increment toggle"
)
# A summary with one of each speaks of more than one thing.
_EVERY = vocabulary("all every everything")
_CHANGING = _UNDOING | _SWEEPING - _EVERY | vocabulary("mark update set replace overwrite move")
_PARAMETER = re.compile(r"\{[^{}]*\}")
_KEYS = re.compile(r"(?:api|ssh|gpg|pgp|access|public|signing|user|me|account)[-_/]?keys?(?![a-z])", re.IGNORECASE)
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

    def forbids(
        self, operation: str, tags: Sequence[str] = (), summary: str = "", harmless: frozenset[str] = frozenset()
    ) -> Miss | None:
        """The `harmless` words tell of no risk here."""
        if pattern := next((each for each in self.skip if matches(each, operation)), None):
            return _left_alone(f"it fits --skip {pattern}")
        path = operation.partition(" ")[2]
        literal = _PARAMETER.sub("", path)
        spelt = spellings(literal) - harmless
        stems, said = (spelt | set(map(singular, spelt))) - harmless, words(summary)
        if is_a_read(operation):
            verbs = {*words(_parts(literal)[-1])[:1], *map(singular, said[:1])} - harmless
            is_risky = bool(spelt & _UNSAFE_READS or verbs & _WRITING)
            return self.unless_named(operation, "is a read that may change something") if is_risky else None
        sweeps = stems & _SWEEPING or (not _EVERY.isdisjoint(said) and not _CHANGING.isdisjoint(map(singular, said)))
        if spelt & _BULK or (sweeps and literal == path):
            return _left_alone("a bulk, batch, filter or reset operation may reach what the scan did not make")
        stems |= {"credential"} - harmless if _KEYS.search(literal) else set()
        stems |= {"admin"} & {word for tag in tags for word in words(tag)}
        risk = next((risk for risk, telling in _RISKS.items() if telling & stems), None)
        return self.unless_named(operation, risk) if risk else None

    def forbids_without_an_own_id(self, operation: str, creates: bool) -> Miss | None:
        if is_a_read(operation) or (creates and not is_undoing(operation)):
            return None
        if operation.startswith("DELETE "):
            return _left_alone("it carries no id of the scan's own, so it may delete everything")
        return self.unless_named(operation, "carries no id of the scan's own, and is no create")

    def unless_named(self, operation: str, why: str) -> Miss | None:
        others = "" if self.only else "--only '*' "
        return None if self.names(operation) else _left_alone(f"it {why}", f"{others}--only '{operation}'")


def spellings(path: str) -> set[str]:
    """Its words, also run together, for log-out and api_key."""
    return {*words(path), *("".join(words(each)) for each in _parts(path))}


def _parts(path: str) -> list[str]:
    return re.split("[/#]", path.rstrip("/"))


def is_undoing(operation: str) -> bool:
    return not _UNDOING.isdisjoint(words(_PARAMETER.sub("", operation.rstrip("/").rpartition("/")[2])))


def _left_alone(why: str, hint: str | None = None) -> Miss:
    return Miss(f"left alone: {why}", hint, left_alone=True)


def matches(pattern: str, operation: str) -> bool:
    """`*` is any text. Without a method, a pattern is for all. The names of parameters do not matter."""
    pattern = " ".join(pattern.split())
    wanted, text = (_PARAMETER.sub("{}", each).lower().rstrip("/") for each in (pattern, operation))
    first, *others = (f"* {wanted}" if pattern.startswith("/") else wanted).split("*")
    if not others or not text.startswith(first):
        return text == first and not others
    position = len(first)
    for piece in others[:-1]:
        if (position := text.find(piece, position)) < 0:
            return False
        position += len(piece)
    return text[position:].endswith(others[-1])
