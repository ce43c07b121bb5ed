"""Kinds of text that plans, configs and tool arguments share."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from gauntlet.plan.jsonvalue import as_text, brief

TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
UNSAFE_IN_HEADER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]")
NAME = r"[A-Za-z_][A-Za-z0-9_.-]*"
_FRAMING_HEADERS = frozenset({"content-length", "transfer-encoding", "expect"})


def _name(text: str) -> str:
    if not re.fullmatch(NAME, text) or len(text) > 80:
        raise ValueError(f"{brief(text)} is not a name. Use up to 80 letters, digits and _, starting with a letter.")
    return text


def is_user_name(text: str) -> bool:
    return bool(text.strip()) and len(text) <= 80 and not UNSAFE_IN_HEADER.search(text)


def _user_name(text: str) -> str:
    if not is_user_name(text):
        raise ValueError(f"{brief(text)} is not a user's name. Use a short one, such as alice.")
    return text


def _header_name(text: str) -> str:
    if not TOKEN.fullmatch(text):
        raise ValueError(f"{brief(text)} is not a header's name. Use letters, digits and dashes.")
    if text.lower() in _FRAMING_HEADERS:
        raise ValueError(f"Gauntlet frames the request itself. Remove {text}.")
    return text


def _header_value(text: str) -> str:
    if UNSAFE_IN_HEADER.search(text):
        raise ValueError("the value has a line break or another control character. Remove it.")
    return text


def _scalar_as_text(value: Any) -> Any:
    return as_text(value) if isinstance(value, bool | int | float) else value


Text = Annotated[str, BeforeValidator(_scalar_as_text)]
VariableName = Annotated[str, AfterValidator(_name)]
StepId = VariableName
UserName = Annotated[str, AfterValidator(_user_name)]
HeaderName = Annotated[str, AfterValidator(_header_name)]
HeaderValue = Annotated[Text, AfterValidator(_header_value)]
UserHeaders = dict[UserName, dict[HeaderName, HeaderValue]]
