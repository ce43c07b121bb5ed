"""Why an expression was false."""

import itertools

from gauntlet.judge.explaining.excerpts import Seen, contrast
from gauntlet.judge.explaining.sides import Sides
from gauntlet.plan import patterns
from gauntlet.plan.cel.blame import Bound, Culprit, causes
from gauntlet.plan.cel.equality import equal
from gauntlet.plan.cel.matching import translated
from gauntlet.plan.cel.spelling import RELATIONS
from gauntlet.plan.cel.syntax import Comprehension, FunctionCall, Has, Node, OperatorCall
from gauntlet.plan.cel.values import Counted, StepValue
from gauntlet.plan.jsonvalue import printable
from gauntlet.plan.spots import Spot, shared_start

_MOST_CAUSES = 4
_MOST_MEMBERS = 2
_LONGEST_PART = 160
_LONGEST_SOURCE = 60
_ROOM_FOR_A_MEMBER = 60
_TEXT_TESTS = ("contains", "startsWith", "endsWith", "matches")


def explain_expression(tree: Node, sides: Sides, *, with_the_whole: bool) -> str:
    """The evidence comes before the whole expression, which may be long. Raises Undecidable."""
    found = list(itertools.islice(causes(sides.data, tree), _MOST_CAUSES + 1)) or [Culprit(tree, False, ())]
    sentences, introduced = [], set[tuple[int, int]]()
    for cause in found[:_MOST_CAUSES]:
        keys = [(id(member.macro), member.position) for member in cause.bound]
        members = [_member(sides, cause.bound[: depth + 1]) for depth, key in enumerate(keys) if key not in introduced]
        introduced = set(keys)
        evidence = _evidence(cause, sides)
        sentences.append(
            f"`{_cut(sides.text(cause.node), _LONGEST_PART)}` is {str(cause.outcome).lower()}"
            + (f": {evidence}" if evidence else "")
            + (f", where {' and '.join(members)}" if members else "")
        )
    text = "; ".join(sentences + ["and more"] * (len(found) > _MOST_CAUSES))
    if with_the_whole and found[0].node is not tree:
        text += f". The whole expression is `{_cut(sides.text(tree), 4 * _LONGEST_PART)}`"
    return printable(text)


def _evidence(cause: Culprit, sides: Sides) -> str:
    bound = cause.bound
    match cause.node:
        case OperatorCall("in", (item, container)):
            return _membership(cause, sides, item, container)
        case OperatorCall(operator, operands) if operator in RELATIONS:
            left, right = (sides.of(each, bound) for each in operands)
            if operator in ("==", "!=") and cause.outcome is (operator == "!="):
                one, other, place = contrast(left, right)
                return f"{one} against {other}{f' at {place}' if place else ''}"
            return f"{left.show()} against {right.show()}"
        case Has(operand, field) if not isinstance(sides.data.value(operand, bound), StepValue):
            return _entry(sides.of(operand, bound), field, cause.outcome)
        case FunctionCall(function, arguments) if function in _TEXT_TESTS:
            text, part = (sides.of(each, bound) for each in arguments)
            spot = Spot((), _offset(function, text.raw, part.raw))
            return f"{text.show(spot)} against {part.show(spot if function == 'startsWith' else None)}"
        case FunctionCall(_, arguments):
            return f"it was given {', '.join(sides.of(each, bound).show() for each in arguments[:_MOST_MEMBERS])}"
        case Comprehension() as macro:
            return _members(cause, sides, macro)
    return ""


def _membership(cause: Culprit, sides: Sides, item: Node, container: Node) -> str:
    wanted, among = sides.of(item, cause.bound), sides.of(container, cause.bound)
    if isinstance(among.raw, dict):
        return f"{wanted.show()} is {'' if cause.outcome else 'not '}a key; {_entry(among, wanted.raw, cause.outcome)}"
    if not cause.outcome:
        return f"{wanted.show()} is not in {among.show()}"
    value, members = (sides.data.value(each, cause.bound) for each in (item, container))
    position = next(position for position, member in enumerate(members) if equal(value, member))
    return f"{wanted.show()} is at [{position}] in {among.show(Spot((position,)))}"


def _entry(mapping: Seen, key: object, is_there: bool) -> str:
    keys = list(mapping.raw)
    if is_there:
        return f"it is in {mapping.show(Spot((keys.index(key),)) if key in keys else None)}"
    public = list(mapping.public) if isinstance(mapping.public, dict) else mapping.public
    return f"the keys are {Seen(keys, public).show()}"


def _offset(function: str, text: str, part: str) -> int:
    if function == "startsWith":
        return shared_start(text, part)
    if function == "endsWith":
        return len(text) - shared_start(text[::-1], part[::-1])
    if function == "contains":
        return max(0, text.find(part))
    return found.start() if (found := patterns.search(translated(part), text)) else 0


def _members(cause: Culprit, sides: Sides, macro: Comprehension) -> str:
    """For a macro that no single member settled."""
    collection = sides.data.value(macro.source, cause.bound)
    if isinstance(collection, Counted):
        size, fitting = collection.size, sum(collection.groups[each.position][1] for each in cause.fitting)
    else:
        size, fitting = sum(1 for _ in sides.data.members(macro, cause.bound)), len(cause.fitting)
    if not size:
        return "there are no members"
    if not fitting:
        share = "all" if macro.macro == "all" else "none"
        return f"{share} of {size:,} fit, in {sides.of(macro.source, cause.bound).show()}"
    examples = [_member(sides, (*cause.bound, each)) for each in cause.fitting[:_MOST_MEMBERS]]
    return f"{fitting:,} of {size:,} fit, as where {' and where '.join(examples)}"


def _member(sides: Sides, bound: Bound) -> str:
    macro, position, _ = bound[-1]
    source = _cut(sides.text(macro.source), _LONGEST_SOURCE)
    collection = sides.data.value(macro.source, bound[:-1])
    if isinstance(collection, Counted):
        place = f"{collection.groups[position][1]:,} of {source}"
    else:
        place = f"{source}[{position}]" if isinstance(collection, list) else f"a key of {source}"
    return f"{macro.variable} is {sides.of_member(bound).show(room=_ROOM_FOR_A_MEMBER)} ({place})"


def _cut(text: str, room: int) -> str:
    return text if len(text) <= room else f"{text[: room // 2]}…{text[-room // 2 :]}"
