"""Reads what one sentence of a refusal demands of a field."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from .complaint import Complaint, PropertyNames

Facts = dict[str, Any]
# The lookahead keeps the start of a date or a time from being read as a number.
NUMBER = r"['$]?(-?\d{1,20}(?:,\d{3}){0,6}(?:\.\d{1,20})?)(?![-:/.]?\d)"
OR_EQUAL = "( or equal to|=)?"
# A type or format counts only after these words, because "date" and "email" are also names of fields.
A = r"(?:valid|\bbe|\bnot|expected|formed|format|to|of type) (?:an? |in )?[\"`]?(?:iso (?:8601 )?)?"
A += r"(?:system\.nullable`1\[)?(?:system\.|java\.\w+\.)?"
# These words before a comparison say what the value must not be, or what is wrong with it.
DENIAL = re.compile(r"(?:(?:not|n't|\bno|never)(?: be| have| contain)?(?: a date)?|^(?!ensure).*\bis) $", re.I)
DATED = re.compile(r"date|time|start|end|from|until|[a-z_]at$|_on$", re.I)


def _number(written: str) -> float:
    return (float if "." in written else int)(written.replace(",", ""))


def _denied(found: re.Match[str]) -> bool:
    return bool(DENIAL.search(found.string[: found.start()]))


def _bound(found: re.Match[str], written: str, lower: bool, strict: bool = False) -> Facts:
    """Return the keyword for a limit on a number, a length or a count of items, as the sentence's unit tells."""
    limit, side = _number(written), "min" if lower else "max"
    if re.search(r"\d (?:digit|\w{0,4}byte|day|hour|year|word|propert)", found.string, re.I):
        return {}
    for keyword, unit in ("Items", r"\d (?:item|element)"), ("Length", r"\bchar(?:acter|s)|\blength |^size must"):
        if re.search(unit, found.string, re.I):
            return {side + keyword: int(limit) + strict * (1 if lower else -1)}
    return {f"exclusive{side.title()}imum" if strict else f"{side}imum": limit}


def _comparison(found: re.Match[str]) -> Facts:
    return _bound(found, found[3], bool(found[1]) != _denied(found), bool(found[2]) == _denied(found))


def _choices(found: re.Match[str]) -> Facts:
    listed = re.split(r", received|\]", found[1])[0].strip(" .[")
    quoted = [single or double for single, double in re.findall(r"'([^']*)'|\"([^\"]*)\"", listed)]
    bare = re.split(r", or |, ?| or | ?\| ?", listed)
    return {"enum": quoted or [json.loads(word) if re.fullmatch("0|[1-9][0-9]{0,9}", word) else word for word in bare]}


# Each row removes the words that it matched, so an earlier row shields them from the later ones.
ROWS: list[tuple[str, Facts | Callable[[re.Match[str]], Facts]]] = [
    (r"match (?:the )?(?:required )?(?:pattern:? |regular expression )?(['\"/])(.+)\1", lambda m: {"pattern": m[2]}),
    (r"(?:must|should) (?:start|begin) with (?:one of the following: |an? )?['\"]?([^\s'\",]+?)(?:['\",]|\.?$)",
     lambda m: {"pattern": "^" + re.escape(m[1])}),
    (r"(?:must|should) end with (?:one of the following: |an? )?['\"]?([^\s'\",]+?)(?:['\",]|\.?$)",
     lambda m: {"pattern": re.escape(m[1]) + "$"}),
    (r"(?:(?:be|expected) one of(?: the following(?: values)?| these)?:?|enum class:|enum value\. expected) (.+)",
     _choices),
    (r"(?:must|should) be ('[^']*'(?:$|(?:,| or) '.+)|\d+(?:, \d+){0,50} or \d+$)", _choices),
    (r"list may not be empty", {"minItems": 1}),
    (rf"between {NUMBER} and {NUMBER}", lambda m: _bound(m, m[1], True) | _bound(m, m[2], False)),
    (rf"(?:length must be|exactly|\(should be) {NUMBER}", lambda m: _bound(m, m[1], True) | _bound(m, m[1], False)),
    (r"(\d) decimal places", lambda m: {"format": "decimal", "multipleOf": 10 ** -int(m[1])}),
    (rf"(?:at least|minimum(?: length| value)?(?: is| of)?) {NUMBER}", lambda m: _bound(m, m[1], True)),
    (rf"(?:at most|exceeds?|maximum(?: length| value)?(?: is| of)?) {NUMBER}", lambda m: _bound(m, m[1], False)),
    (rf"(?:((?:greater|more|longer) than|>)|(?:less|fewer|shorter) than|<){OR_EQUAL} ?{NUMBER}", _comparison),
    (rf"(?:multiple of|divisible by) {NUMBER}", lambda m: {"multipleOf": _number(m[1])}),
    (r"non-negative|(?:not|n't) be negative", {"minimum": 0}),
    (r"(?<=be )(?:a )?positive(?= integer)", {"exclusiveMinimum": 0, "type": "integer"}),
    (r"(?<=be )(?:a )?positive", {"exclusiveMinimum": 0}),
    (r"(?:in the|an?) (?:(future)|past)", lambda m: {"after" if bool(m[1]) != _denied(m) else "before": "now"}),
    (rf"{A}e-?mail\b(?! or)|^email$|'email' tag", {"format": "email"}),
    (rf"{A}ur[li]\b|ftp url|^url$|'ur[li]' tag", {"format": "uri"}),
    (rf"{A}[ug]uid\b|'uuid4?' tag", {"format": "uuid"}),
    (rf"{A}(?:(?:local|offset|zoned)?date-?time|instant\b)|8601 date|^datetime has|timezone", {"format": "date-time"}),
    (rf"{A}(?:local)?date(?:only)?\b(?! range| after| before)|^date has wrong|yyyy-mm-dd", {"format": "date"}),
    (rf"{A}(?:local)?time(?:only)?\b|^time has wrong|format H:i", {"format": "time"}),
    (rf"{A}(?:big)?decimal\b", {"format": "decimal"}),
    (r"(?:received|got) undefined", {"kind": "missing"}),
    (rf"{A}(?:u?int(?:eger|\d\d)?|long|pk value)\b(?: is required)?", {"type": "integer"}),
    (rf"{A}(?:number|numeric|double|float(?:\d\d)?)\b(?: is required)?", {"type": "number"}),
    (rf"{A}bool(?:ean)?\b|true or false", {"type": "boolean"}),
    (rf"{A}string\b(?! or array|:)", {"type": "string"}),
    (rf"{A}(?:array|list)\b", {"type": "array"}),
    (rf"{A}(?:object|dictionary)\b", {"type": "object"}),
    (r"already (?:been )?(?:taken|exist|in use|used|registered)|\b(?:be|a|not) unique|duplicate", {"kind": "taken"}),
    (r"(?:unknown|unrecognized|unpermitted|unexpected) (?:field|key|param|propert)|should not exist|extra inputs"
     r"|^(?:\w+ )?must not have additional|(?:\"|field) is (?:not allowed|prohibited)\.?$|could not be mapped",
     {"kind": "unknown"}),
    (r"not found|(?:not|n't) (?:exist|find|be found)|must exist|no such|matches the given query|selected .{1,60} id is",
     {"kind": "not_found"}),
    (r"\brequired\b(?! pattern| format)|\bmissing\b|(?:not|n't|allowed to) be (?:blank|empty|null)|is mandatory"
     r"|is (?:blank|empty)|must be (?:present|provided)", {"kind": "missing"}),
]  # fmt: skip
TABLE = [(re.compile(pattern, re.I), facts) for pattern, facts in ROWS]
ORDER = re.compile(
    r"\b(?:(after|later than|greater than)|before|earlier than|less than)(?: or equal to)? (?:the )?", re.I
)


def _order(text: str, names: PropertyNames) -> Facts:
    """Return the field, or "now", that a date must come after or before."""
    if not (found := ORDER.search(text)):
        return {}
    rest = text[found.end() :].replace("ref:", "")
    written = re.match(r"\W?([a-z]+[_A-Z]\w+)", rest)
    other = names.opening(rest.split()) or (written and written[1])
    if re.match(r"\W?(?:now|today|current (?:date|time))\b", rest):
        other = "now"
    elif not other or (re.match("greater|less", found[0]) and not DATED.search(other)):
        return {}
    return {"after" if bool(found[1]) != _denied(found) else "before": other}


def understood(complaint: Complaint, names: PropertyNames) -> Complaint:
    """Fill in the kind, the rule and the order of dates that a complaint's text implies."""
    text, facts = complaint.text, _order(complaint.text, names)
    for pattern, meaning in TABLE:
        # A sentence may hold two comparisons, one for each end of a range.
        for _ in range(2):
            if found := pattern.search(text):
                facts = (meaning(found) if callable(meaning) else meaning) | facts
                text = f"{text[: found.start()]}~{text[found.end() :]}"
    kind, after, before = facts.pop("kind", "invalid"), facts.pop("after", None), facts.pop("before", None)
    return replace(complaint, kind=kind, rule=facts | complaint.rule, after=after, before=before)
