"""Binary bodies. A plan has them in base64, and a trace has only the size and a name of one that is large."""

import base64
import hashlib
from collections.abc import Callable
from typing import Any, NamedTuple

from gauntlet.plan.templates import Scope, Unrenderable, compile_text, names_in

MOST_BYTES_SHOWN = 4_096
# The keys under which a trace has one.
BASE64, FILE, SIZE = "$base64", "$file", "$bytes"


class Blob(NamedTuple):
    shown: dict[str, Any]
    content: bytes


def compile_blob(text: str) -> Callable[[Scope], Blob]:
    """Raises ValueError."""
    if "{" not in text or not names_in(text):
        constant = decoded(text)
        return lambda scope: constant
    template = compile_text(text)

    def render(scope: Scope) -> Blob:
        try:
            return decoded(template(scope))
        except ValueError:
            raise Unrenderable("with its templates filled in, the body is not base64") from None

    return render


def decoded(text: str) -> Blob:
    """Raises ValueError."""
    try:
        content = base64.b64decode(compact := "".join(text.split()), validate=True)
    except ValueError:
        raise ValueError("it is not base64. Use letters, digits, + and /, padded with =.") from None
    if len(content) <= MOST_BYTES_SHOWN:
        return Blob({BASE64: compact}, content)
    return Blob({FILE: f"{hashlib.sha256(content).hexdigest()[:16]}.bin", SIZE: len(content)}, content)


def characters_in(value: Any) -> int:
    """How much of a plan, which may not be valid, is base64."""
    if isinstance(value, dict):
        return sum(
            len(item) if key == "base64" and isinstance(item, str) else characters_in(item)
            for key, item in value.items()
        )
    return sum(map(characters_in, value)) if isinstance(value, list) else 0
