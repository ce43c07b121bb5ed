"""Shows a redacted value in a few characters, cut around the place that matters."""

import json
import re
import unicodedata
from dataclasses import dataclass
from typing import Any

from gauntlet.plan.jsonvalue import as_text, brief
from gauntlet.plan.spots import Spot, children, difference, shared_start
from gauntlet.trace.redaction import FINGERPRINT

ROOM = 90
_LEAST_ROOM = 50
_LONGEST_KEY = 40


@dataclass(frozen=True, slots=True)
class Seen:
    """`raw` is only for finding places. Whatever is shown comes from `public`."""

    raw: Any
    public: Any

    def at(self, path: tuple[int, ...]) -> "Seen":
        """Stops early where a part was redacted whole."""
        if not path or len(public := children(self.public)) != len(raw := children(self.raw)) or not raw:
            return self
        return Seen(raw[path[0]], public[path[0]]).at(path[1:])

    def name_of(self, path: tuple[int, ...]) -> str:
        """Such as `items[3].id`."""
        name, value = "", self.public
        for position in path:
            if position >= len(members := children(value)):
                break
            key = list(value)[position] if isinstance(value, dict) else position
            is_a_word = isinstance(key, str) and re.fullmatch(rf"[\w-]{{1,{_LONGEST_KEY}}}", key)
            name, value = name + (f".{key}" if is_a_word else f"[{brief(key, _LONGEST_KEY)}]"), members[position]
        name = name.removeprefix(".")
        return name if len(name) <= ROOM else f"…{name[-ROOM:]}"

    def as_text(self) -> "Seen":
        return Seen(as_text(self.raw), as_text(self.public))

    def show(self, spot: Spot | None = None, room: int = ROOM) -> str:
        if type(self.public) is int:
            return brief(self.public, room) if abs(self.public) >= 10**30 else f"{self.public:,}"
        path, offset = spot or Spot()
        leaf = self.at(path)
        if isinstance(leaf.raw, str) and isinstance(leaf.public, str):
            offset = _moved(offset, leaf.raw, leaf.public)
        return _legible(_excerpt(self.public, Spot(path, offset), room))

    def fits(self) -> bool:
        return len(brief(self.public, ROOM + 1)) <= ROOM


def contrast(left: Seen, right: Seen) -> tuple[str, str, str]:
    """Two values that differ. Of long ones, only what each has where they first differ, and the name of that place."""
    if (left.fits() and right.fits()) or not (spots := difference(left.raw, right.raw)):
        return left.show(), right.show(), ""
    sides = list(zip((left, right), spots, strict=True))
    one, other = (side.at(spot.path).show(Spot((), spot.offset)) if spot else "nothing" for side, spot in sides)
    return one, other, next(side.name_of(spot.path) for side, spot in sides if spot)


def _legible(text: str) -> str:
    """Escapes what would make two different texts look the same, such as a no-break space or a loose accent."""
    is_composed = unicodedata.is_normalized("NFC", text)
    return "".join(
        each if each.isprintable() and (is_composed or not unicodedata.combining(each)) else json.dumps(each)[1:-1]
        for each in text
    )


def _moved(offset: int, raw: str, public: str) -> int:
    """Fingerprints are not as long as their secrets. A place inside a secret moves to its fingerprint."""
    in_raw = in_public = 0
    for found in FINGERPRINT.finditer(public):
        kept = public[in_public : found.start()]
        if offset <= in_raw + len(kept):
            break
        following = FINGERPRINT.split(public[found.end() : found.end() + ROOM], maxsplit=1)[0][:_LONGEST_KEY]
        resumed = raw.find(following, in_raw + len(kept)) if following else len(raw)
        if resumed < 0 or offset < resumed:
            return found.start()
        in_raw, in_public = resumed, found.end()
    return in_public + min(offset - in_raw, shared_start(raw[in_raw:], public[in_public:]))


def _excerpt(value: Any, spot: Spot, room: int) -> str:
    if len(whole := brief(value, room + 1)) <= room:
        return whole
    if isinstance(value, str):
        start = max(0, min(spot.offset - room // 4, len(value) - room))
        piece = value[start : start + room]
        return brief(f"{'…' if start else ''}{piece}{'…' if start + room < len(value) else ''}", 6 * room + 4)
    if not spot.path or spot.path[0] >= len(members := children(value)):
        return brief(value, room)
    position, keys = spot.path[0], list(value) if isinstance(value, dict) else []

    def label(index: int) -> str:
        return f"{brief(keys[index], _LONGEST_KEY)}: " if keys else ""

    # The first entry of an object mostly says which one it is.
    first = [f"{label(0)}{brief(members[0], _LONGEST_KEY)}"] if keys and position else []
    left_over = max(_LEAST_ROOM, room - len(label(position)) - sum(map(len, first)))
    focus = label(position) + _excerpt(members[position], Spot(spot.path[1:], spot.offset), left_over)
    parts = [*first, *["…"] * (position > len(first)), focus, *["…"] * (position < len(members) - 1)]
    return f"{{{', '.join(parts)}}}" if keys else f"[{', '.join(parts)}]"
