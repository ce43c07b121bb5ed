"""Puts a matcher into words."""

from gauntlet.judge.explaining.excerpts import Seen
from gauntlet.plan.spots import Spot, children

_ROOM = 150
# For each operator, what it asks for, and what it asks for under a `not`.
_PHRASES = {
    "equals": ("{}", "anything but {}"),
    "in": ("one of {}", "none of {}"),
    "min": ("at least {}", "less than {}"),
    "max": ("at most {}", "more than {}"),
    "contains": ("something that contains {}", "nothing that contains {}"),
    "matches": ("a match for {}", "no match for {}"),
    "length": ("a length of {}", "any length but {}"),
    "exists": ("a value", "no value"),
    "not": ("{}", "{}"),
}


def in_words(matcher: Seen, broken: Spot | None = None, *, is_negated: bool = False) -> str:
    """Of several operators, it gives only the one that is `broken`, if that is known."""
    public, path = matcher.public, broken.path if broken else ()
    is_whole = len(children(matcher.raw)) == len(children(public))
    if not (isinstance(public, dict) and public and public.keys() <= _PHRASES.keys() and is_whole):
        return _PHRASES["in" if isinstance(public, list) else "equals"][is_negated].format(matcher.show(broken, _ROOM))
    phrases = []
    for position, name in (pair for pair in enumerate(public) if is_negated or path[:1] in ((), (pair[0],))):
        operand, inner = matcher.at((position,)), Spot(path[1:]) if path[:1] == (position,) else None
        if name in ("not", "length"):
            text = in_words(operand, inner, is_negated=name == "not" and not is_negated)
        else:
            text = operand.show(inner, _ROOM)
        phrases.append(_PHRASES[name][is_negated != (name == "exists" and not operand.public)].format(text))
    return (" or " if is_negated else " and ").join(phrases)
