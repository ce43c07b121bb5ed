"""Why a value did not match."""

from gauntlet.judge.explaining.excerpts import Seen, contrast
from gauntlet.judge.explaining.wording import in_words
from gauntlet.plan.matcher_blame import Fault
from gauntlet.plan.spots import Spot

_ROOM = 150


def explain_fault(fault: Fault, expected: Seen, actual: Seen) -> str:
    matcher = in_words(expected, fault.part)
    path = () if fault.node is None else (fault.node,)
    value, spot = actual.at(path), fault.spot or Spot()
    if fault.kind == "found":
        # The item is the innermost member of a list on the way, since its other fields say which one it is.
        lists = [depth + 1 for depth in range(len(spot.path)) if isinstance(value.at(spot.path[:depth]).raw, list)]
        depth = max(lists, default=len(spot.path) if isinstance(value.at(spot.path).raw, str) else 0)
        item = value.at(spot.path[:depth]).show(Spot(spot.path[depth:], spot.offset), _ROOM)
        return f"expected {matcher}, but found it{_at(actual, path + spot.path[:depth])} in {item}"
    if fault.kind == "matched":
        return f"expected {matcher}, but found a match{_at(actual, path)} in {value.as_text().show(spot)}"
    if fault.kind == "field":
        wanted, position = expected.at(fault.part.path[:-1]), fault.part.path[-1]
        got = value.at(spot.path).show() if fault.spot else "no such field"
        return f"expected {wanted.at((position,)).show()} at {wanted.name_of((position,))}, got {got}"
    if fault.kind == "length":
        return f"expected {matcher}, got a length of {len(value.raw):,}{_at(actual, path)}: {value.show()}"
    if fault.kind == "unequal" and not ((wanted := expected.at(fault.part.path)).fits() and value.fits()):
        one, other, place = contrast(wanted, value)
        return f"expected {one}, got {other}{f' at {place}' if place else ''}{_of(actual, path)}"
    return f"expected {matcher}, got {value.show(room=_ROOM)}{_at(actual, path)}"


def _at(value: Seen, path: tuple[int, ...]) -> str:
    return f" at {name}" if (name := value.name_of(path)) else ""


def _of(value: Seen, path: tuple[int, ...]) -> str:
    return f" in {name}" if (name := value.name_of(path)) else ""
