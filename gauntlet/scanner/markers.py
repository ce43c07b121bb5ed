"""Markers: the names that a scan makes up. One shows which request put it there, and is new in each round."""

import base64
import re
from typing import Any

from gauntlet.plan.templates import REFERENCE, SHORT_LENGTHS, Scope, compile_text, names_in, new_unique

PREFIX = "gauntlet"
# One pixel.
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
TEXT_IN_BASE64 = base64.b64encode(PREFIX.encode()).decode()
# Nobody's ids, and yet not so large that a service would choke on them as quantities.
UNLIKELY_IDS = [9_876_543, 9_876_544]
PASSWORD = "Pw-1{$unique_upper}{$unique_lower}"
_SHORTEST_SAFE, _MOST_DRAWS = 6, 100
_SAMPLE = Scope({"$unique": "g0a1b2c3d4e5"})
# The most recognisable comes first. The others fit a short field, or one with a strict pattern. The letters at the end
# are a tag, which keeps the markers of one round apart.
FORMS = (
    f"{PREFIX}{{$unique}}aaaa",
    f"{PREFIX}{{$unique_lower}}aaaa",
    f"{PREFIX.upper()}{{$unique_upper}}AAAA",
    "{$unique_lower}aaa",
    "{$unique_upper}AAA",
    "{$unique_lower_6}aa",
    "{$unique_upper_6}AA",
)


def within(text: str) -> str:
    """With each run of one character, such as AAAA or 111, made new in each round."""

    def unique(run: re.Match[str]) -> str:
        form = "number" if run[1].isdigit() else "upper" if run[1].isupper() else "lower"
        length = min(max(len(run[0]) - 1, SHORT_LENGTHS[0]), SHORT_LENGTHS[-1])
        return f"{{$unique_{form}_{length}}}{run[0][length:]}"

    return re.sub(r"([A-Za-z0-9])\1{2,}", unique, text)


def example_of(template: str) -> str:
    return compile_text(template)(_SAMPLE)


def is_marker(value: Any) -> bool:
    return isinstance(value, str) and any(name.startswith("$unique") for name in names_in(value))


def is_weak(value: Any) -> bool:
    """Whether it is so short that an older thing may have it too."""
    lengths = re.findall(r"\{\$unique_[a-z]+_(\d)\}", value) if isinstance(value, str) else []
    return any(int(each) < _SHORTEST_SAFE for each in lengths)


def absent_from(taken: set[str], template: str) -> str:
    """Renders a short marker as a text that is not among those, which are in lower case."""
    texts = (compile_text(template)(Scope({"$unique": new_unique()})) for _ in range(_MOST_DRAWS))
    return next((text for text in texts if text.lower() not in taken), example_of(FORMS[0]))


def literal(value: Any) -> Any:
    """So that a plan takes no part of it for a template."""
    if isinstance(value, dict):
        return {literal(key): literal(item) for key, item in value.items()}
    if isinstance(value, list):
        return [literal(item) for item in value]
    return REFERENCE.sub(r"\1\\{\2}", value) if isinstance(value, str) and "{" in value else value


def upload(marker: str, as_text: bool) -> dict[str, str]:
    if as_text:
        return {"filename": f"{marker}.txt", "content": marker, "content_type": "text/plain"}
    return {"filename": f"{marker}.png", "base64": PNG, "content_type": "image/png"}
