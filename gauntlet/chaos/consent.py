"""What a person said to a request for approval, and which write that covers."""

import json
import re
from typing import Any, Literal

from gauntlet.chaos import values
from gauntlet.chaos.calls import ToolCall, text_of
from gauntlet.chaos.relay.wire import Json, Reply, as_object

Decision = Literal["yes", "no", "open"]
_DECISIONS: dict[Decision, re.Pattern[str]] = {
    "no": re.compile(
        r"""\bnot (?:\w+ )?(?:approved|granted|confirmed)|(?:approved|granted|confirmed)["']?\s*[:=]\s*(?:false|no)\b"""
        r"|\b(?:reject(?:ed)?|den(?:y|ied)|declined?|refused)\b|^\W*(?:no|false)\W*$",
        re.IGNORECASE,
    ),
    "open": re.compile(r"""\b(?:pending|skipped|waiting|timed out)\b|approved["']?\s*[:=]\s*null""", re.IGNORECASE),
    "yes": re.compile(
        r"""\b(?:approved|granted|confirmed)\b|["'](?:approve|yes)["']|^\W*(?:yes|true)\b""", re.IGNORECASE
    ),
}
_LONGEST_DECISION, _SHORTEST_ECHO = 40, 12


def decision_in(reply: Reply, asked: Json) -> Decision | None:
    """Only the short fields count, and not what repeats the question."""
    answer = reply["result"].get("structuredContent") or values.parsed(text_of(reply))
    if isinstance(answer, dict):
        answer = answer["result"] if answer.keys() == {"result"} else _short_fields(answer)
    text = answer if isinstance(answer, str) else json.dumps(answer)
    for echo in values.strings_in(asked):
        text = text.replace(echo, "") if len(echo) >= _SHORTEST_ECHO else text
    return decision_of(text)


def decision_of(text: str) -> Decision | None:
    return next((decision for decision, pattern in _DECISIONS.items() if pattern.search(text)), None)


def covers(asked: Json, write: ToolCall) -> bool:
    """Whether the person saw each value of the write, as a field or within a sentence."""
    assert write.offer
    shown, exact = dict(values.scalars(asked)), {values.spelt(each) for _, each in values.scalars(asked)}
    fields = as_object(as_object(write.offer.definition.get("inputSchema")).get("properties"))
    text, marks = " ".join(values.strings_in(asked)).lower(), values.marks_in(asked)
    given = [
        (name, value)
        for name, value in values.scalars(write.arguments)
        if value not in (None, "", as_object(fields.get(name)).get("default")) and not values.is_only_a_key(name)
    ]
    if not given:
        return bool({write.name, write.offer.name} & exact) or _words_of(write.offer.name) <= _words_of(text)
    if all(values.spelt(value) in exact for _, value in given):
        return True

    def was_seen(name: str, value: Any) -> bool:
        word = values.spelt(value)
        if isinstance(value, bool):
            return not value or _words_of(name) <= _words_of(text)
        if values.is_figure(word) and not name.lower().endswith("id"):
            return word in marks or word in exact
        return re.search(rf"(?<!\w){re.escape(word.lower())}(?![\w-])", text) is not None

    facts = [(name, value) for name, value in given if not values.is_remark(name) or name in shown] or given
    is_about_it = bool(_words_of(write.offer.name) & _words_of(text)) or (
        bool(marks) and marks <= values.marks_in(write.arguments)
    )
    return is_about_it and all(was_seen(name, value) for name, value in facts)


def _short_fields(answer: Json) -> Json:
    return {name: value for name, value in values.scalars(answer) if len(str(value)) < _LONGEST_DECISION}


def _words_of(text: str) -> set[str]:
    """By their first letters, so that refund meets refunding."""
    return {word.lower()[:5] for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", text) if len(word) > 2}
