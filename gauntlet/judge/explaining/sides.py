"""The value of a part of an expression, as it may be shown.

Out of its answer a secret has no name to be known by, and an expression can cut, join or encode it. So each part is
evaluated twice: on the data as it came, and on its redacted copy. What differs between the two depends on a secret.
"""

import contextlib
import itertools
from collections.abc import Callable
from typing import Any

from gauntlet.judge.explaining.excerpts import Seen
from gauntlet.plan.cel.blame import Bound, Evaluator, Member
from gauntlet.plan.cel.conversions import to_string
from gauntlet.plan.cel.spelling import spell
from gauntlet.plan.cel.syntax import FunctionCall, Node, walk
from gauntlet.plan.cel.values import PARTS, Counted, Duration, StepValue, Timestamp, Type, Uint, Unknown, keys_of
from gauntlet.plan.jsonvalue import as_text, same
from gauntlet.plan.patterns import Undecidable
from gauntlet.plan.spots import HIDDEN
from gauntlet.trace.redaction import FINGERPRINT

# Takes a value and the name that it stands under.
Redact = Callable[[Any, str], Any]
_WITHHELD = Unknown("it depends on a secret")


class Sides:
    def __init__(self, tree: Node, data: Evaluator, public_tree: Node, public_data: Evaluator, redact: Redact) -> None:
        """The public tree is that of the redacted text. Raises Undecidable if it has another shape."""
        ours, theirs = ([visit.node for visit in walk(each)] for each in (tree, public_tree))
        if list(map(type, ours)) != list(map(type, theirs)):
            raise Undecidable("redaction changed the expression")
        self._twins: dict[int, Any] = dict(zip(map(id, ours), theirs, strict=True))
        self.data, self._public_data, self._redact = data, public_data, redact

    def text(self, node: Node) -> str:
        return spell(self._twins[id(node)])

    def of(self, node: Node, bound: Bound) -> Seen:
        value = self.data.value(node, bound)
        if type(value) is bool or (isinstance(node, FunctionCall) and node.function == "size"):
            return Seen(value, value)  # these tell no more of a secret than the verdict does
        public = _WITHHELD
        if not _signs(node):
            with contextlib.suppress(Undecidable):
                public = self._public_data.value(self._twins[id(node)], self._in_public(bound))
        return self._seen(value, public)

    def of_member(self, bound: Bound) -> Seen:
        """The innermost."""
        return self._seen(bound[-1].value, self._in_public(bound)[-1].value)

    def _in_public(self, bound: Bound) -> Bound:
        public: Bound = ()
        for macro, position, _ in bound:
            member = Member(self._twins[id(macro)], position, _WITHHELD)
            if not _signs(macro.source):
                with contextlib.suppress(Undecidable):
                    members = self._public_data.members(member.macro, public)
                    member = next(itertools.islice(members, position, None), member)
            public = (*public, member)
        return public

    def _seen(self, value: Any, public: Any) -> Seen:
        raw = _as_json(value)
        return Seen(raw, self._agreed(raw, self._redact(_as_json(public), "")))

    def _agreed(self, raw: Any, public: Any) -> Any:
        """The public value, where it is the raw one or has a fingerprint in place of it."""
        if isinstance(raw, list) and isinstance(public, list) and len(raw) == len(public):
            return list(map(self._agreed, raw, public))
        if isinstance(raw, dict) and isinstance(public, dict) and len(raw) == len(public):
            return dict(
                zip(map(self._agreed, raw, public), map(self._agreed, raw.values(), public.values()), strict=True)
            )
        if not isinstance(public, str) or not FINGERPRINT.search(public):
            return public if same(raw, public) else HIDDEN
        # A piece of a secret must not pass for the whole of it.
        is_another = FINGERPRINT.fullmatch(public) and raw != HIDDEN and self._redact(raw, "secret") != public
        return HIDDEN if is_another else public


def _signs(node: Node) -> bool:
    return any(isinstance(each.node, FunctionCall) and each.node.function == "hmac_sha256" for each in walk(node))


def _as_json(value: Any) -> Any:
    match value:
        case list():
            return list(map(_as_json, value))
        case dict():
            return {as_text(key): _as_json(item) for key, item in zip(keys_of(value), value.values(), strict=True)}
        case StepValue():
            # Steps are equal by status and body, so a difference is sought there first.
            read = value.parts_read()
            return {part: _as_json(read[part]) for part in dict.fromkeys(("status", "body", *PARTS)) if part in read}
        case Counted():
            return [_as_json(step) | {"times": times} for step, times in value.groups]
        case Unknown():
            return HIDDEN
        case Type(name):
            return name
        case bytes() | Timestamp() | Duration():
            return to_string(value)
        case int() if value.bit_length() > 1000:
            return to_string(value)  # Python refuses to print the longest
    return int(value) if type(value) is Uint else value
