"""Exchanges as one line each, with only what the assertions read or what differs from a like exchange."""

import contextlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

from gauntlet.engine.digest import route_of
from gauntlet.engine.result import AssertionResult, Result
from gauntlet.engine.summary import describe
from gauntlet.plan.patterns import Undecidable
from gauntlet.plan.selectors import MISSING, compile_selector
from gauntlet.plan.steps import Written, walk
from gauntlet.reports.shortening import plain, shorten
from gauntlet.trace.credentials import HARMLESS_HEADERS
from gauntlet.trace.model import request_label
from gauntlet.trace.response import Response

Shown = dict[str, Any]
_SENT, _VALUE, _BODY, _JUDGED_BODY, _MOST_CHANGES = 160, 120, 200, 400, 6
_FEWEST_TO_FOLD, _OF_ONE_ANSWER = 3, ("status_code", "body", "header", "distinct")
_READ = re.compile(
    r"\bsteps\.(\w+)(?:\[\d+\])?\."
    r"(?:body((?:\.\w+\b(?!\()|\.`[\w-]+`|\[\d+\])*)|headers(?:\[['\"]([\w-]+)['\"]\]|\.`?((?<=`)[\w-]+|\w+)))?"
)
_BLOCK = re.compile(r"\bsteps\.(\w+)\.\w+\(\s*(\w+)\s*,")
_MARKS = {"serial_control": "serial control", "look": "read again", "set_aside": "set aside", "body_cut": "body cut"}


class Line(NamedTuple):
    text: str
    # Whether an assertion reads its exchange, and whether one broke on it.
    is_judged: bool = False
    broke: bool = False
    exchanges: int = 1


class BriefLines:
    """Give it the exchanges of one answer, in order: a line may refer to one before it."""

    def __init__(self, plan: Written, result: Result) -> None:
        self._reads, assertions = list(_reads_of(plan)), plan.get("assertions", [])
        self._judged = [step for each in assertions for step in _steps_of(each, plan)]
        ruled = zip(assertions, result.assertions, strict=False)
        self._broken = [(_steps_of(each, plan), its) for each, its in ruled if its.verdict == "violated"]
        self._required = {index for index, step in enumerate(plan["steps"][:-1], 1) if "require" in step}
        self._lanes = {
            step["id"]: (int(address[0]) + 1, address[2] if len(address) == 3 else None)
            for address, step in walk(plan["steps"])
            if "id" in step and "request" not in step
        }
        self._written_headers: dict[tuple[str, int], dict[str, None]] = {}
        for phase in ("setup", "steps", "cleanup"):
            for address, step in walk(plan.get(phase, [])):
                names = map(str.lower, step.get("request", {}).get("headers", ()))
                known = self._written_headers.setdefault((phase, int(address[0]) + 1), {})
                known |= dict.fromkeys(name for name in names if name not in HARMLESS_HEADERS)
        self._earlier: dict[Any, tuple[int, Any]] = {}
        self._start: dict[int, int] = {}
        self._told: set[int] = set()

    def of(self, exchanges: list[Shown], first: int = 0, nearby: Iterable[Shown] = ()) -> list[Line]:
        """`nearby` has exchanges from outside the page, with which its rounds may have begun."""
        for each in (*nearby, *exchanges):
            sent = int(each["sent_ns"])
            self._start[each["round"]] = min(self._start.get(each["round"], sent), sent)
        lines: list[Line] = []
        for (_, prepares), run in groupby(
            enumerate(plain(exchanges), first), lambda pair: (pair[1]["round"], self._prepares(pair[1]))
        ):
            numbered = list(run)
            if prepares and len(numbered) >= _FEWEST_TO_FOLD:
                lines.append(_folded(numbered))
            else:
                lines += (self._judged_line(number, each) for number, each in numbered)
        return lines

    def _prepares(self, each: Shown) -> bool:
        """Tells whether it only made state, and was served."""
        is_set_up = each.get("phase") in ("setup", "login") or (
            "phase" not in each and each["step_index"] in self._required
        )
        is_served = bool(each["response"]) and each["response"]["status_code"] < 400 and "note" not in each
        return is_set_up and is_served and not any(self._is_at(step, each) for step in self._judged)

    def _judged_line(self, number: int, each: Shown) -> Line:
        """A body is cut, so the line also says what broke, which is cut around the place that matters."""
        label, reasons = request_label(each["user"], each["request"]["method"], each["request"]["path"]), []
        for steps, ruled in self._broken:
            is_there = ruled.detail.round == each["round"] and any(self._is_at(step, each) for step in steps)
            # What several answers break together is in the summary, and no one line is to blame for it.
            if (
                is_there
                and ruled.kind in _OF_ONE_ANSWER
                and ruled.detail.request in (None, label)
                and id(ruled) not in self._told
                and self._may_be(ruled, each)
            ):
                self._told.add(id(ruled))
                reasons.append(f" [broke: {_text(describe(ruled))[1:-1]}]")
        is_judged = any(self._is_at(step, each) for step in self._judged)
        return Line(self._line(number, each) + "".join(reasons), is_judged, bool(reasons))

    def _may_be(self, ruled: AssertionResult, each: Shown) -> bool:
        """Of racers that are sent alike, only one with the value that broke it is marked."""
        if ruled.kind == "status_code":
            return bool(each["response"] and each["response"]["status_code"] == ruled.detail.actual)
        selectors = [selector for step, selector in self._reads if selector and self._is_at(step, each)]
        wanted = f"={_outline(ruled.detail.actual, _VALUE, quoted=True)}"
        is_by_a_value = selectors and ruled.detail.actual is not None
        return not is_by_a_value or any((_selected(selector, each) or "").endswith(wanted) for selector in selectors)

    def _line(self, number: int, each: Shown) -> str:
        request, response = each["request"], each["response"]
        start, end = ((each[key] - self._start[each["round"]]) / 1e6 for key in ("sent_ns", "finished_ns"))
        place = f"{each.get('phase', 'step')} {each['step_index']}" + (f" {each['step']}" if each["step"] else "")
        words = [
            f"#{number} round {each['round']} {place}, {start:.1f}-{end:.1f} ms:",
            shorten(each["user"], 60),
            request["method"],
            shorten(request["path"], 200),
            self._headers(each),
            _text(request["body"], _SENT) if "body" in request else "",
            f"-> {response['status_code']} {self._answer(number, each)}".strip()
            if response
            else f"-> {each['outcome']}",
            *(f"[{mark}]" for key, mark in _MARKS.items() if each.get(key)),
            *(
                f"[{key} {_text(each[key], _VALUE)}]"
                for key in ("extracted", "attempts", "origin", "note")
                if key in each
            ),
        ]
        return " ".join(filter(None, words))

    def _headers(self, each: Shown) -> str:
        """Those that its step sets or removes, since they can make it another user's request."""
        sent = {name.lower(): value for name, value in each["request"]["headers"].items()}
        names = self._written_headers.get((each.get("phase", "steps"), each["step_index"]))
        return f"[headers {_text({name: sent.get(name) for name in names}, _SENT)}]" if names else ""

    def _answer(self, number: int, each: Shown) -> str:
        body, status = each["response"]["body"], each["response"]["status_code"]
        selectors = dict.fromkeys(selector for step, selector in self._reads if self._is_at(step, each))
        values = [value for selector in selectors if selector and (value := _selected(selector, each))]
        if 300 <= status < 400:
            values += filter(None, [_selected("header:Location", each)])
        if None not in selectors and any(not value.startswith(("header:", "cookie:")) for value in values):
            return ", ".join(values)
        kind = each["request"]["method"], route_of("", each["request"]["path"]), status
        like, like_body = self._earlier.setdefault(kind, (number, body))
        whole = _outline(body, _JUDGED_BODY if selectors else _BODY)
        changes = _changes(like_body, body) if like != number else None
        as_before = f"as #{like}" + (f" but {changes}" if changes else "")
        is_shorter = changes is not None and len(as_before) < len(whole)
        return ", ".join(filter(None, [*values, as_before if is_shorter else whole]))

    def _is_at(self, step: str | int, each: Shown) -> bool:
        if each.get("phase") in ("login", "cleanup"):
            return False
        if step == each["step"]:
            return True
        index, lane = (step, None) if isinstance(step, int) else self._lanes.get(step, (0, None))
        return "phase" not in each and index == each["step_index"] and lane in (None, each["lane"])


def _folded(numbered: list[tuple[int, Shown]]) -> Line:
    routes = Counter(
        f"{each['user']} {route_of(each['request']['method'], each['request']['path'])}" for _, each in numbered
    )
    sent = ", ".join(route + (f" x{times}" if times > 1 else "") for route, times in routes.items())
    values = {name: value for _, each in numbered for name, value in each.get("extracted", {}).items()}
    (first, start), (last, _) = numbered[0], numbered[-1]
    text = f"#{first}-{last} round {start['round']} set-up, all served: {_text(sent, _JUDGED_BODY)}"
    return Line(text + (f" [extracted {_text(values, _JUDGED_BODY)}]" if values else ""), exchanges=len(numbered))


def _steps_of(assertion: Written, plan: Written) -> list[str | int]:
    """Gives the steps that it reads."""
    if assertion.get("kind") == "serializable":
        return [step for step, _ in _reads_of(plan | {"assertions": [assertion]})] + [
            number for number, step in enumerate(plan["steps"], 1) if "race" in step
        ]
    if "expr" in assertion:
        return [found[1] for found in re.finditer(r"\bsteps\.(\w+)", assertion["expr"])]
    return [assertion.get("step") or assertion.get("step_index") or 1]


def _reads_of(plan: Written) -> Iterator[tuple[str | int, str | None]]:
    """Each step that an assertion reads more of than the status, with the selector. None is the whole body."""
    for each in plan.get("assertions", []):
        step, where = each.get("step") or each.get("step_index") or 1, each.get("where") or {}
        if each.get("kind") in ("body", "distinct"):
            yield step, each.get("path")
        if where.get("path") or "expected" in where:
            yield step, where.get("path")
        if each.get("header"):
            yield step, f"header:{each['header']}"
        if each.get("kind") == "serializable":
            raced = min(number for number, one in enumerate(plan["steps"], 1) if "race" in one)
            yield from ((number + 1, None) for number in range(raced, len(plan["steps"])))
        expression = each.get("expr") or ""
        # A macro's variable stands for each exchange of its block.
        for name, variable in _BLOCK.findall(expression):
            expression = re.sub(rf"(?<![\w.]){variable}\.(?=body|headers)", f"steps.{name}.", expression)
        for found in _READ.finditer(expression):
            if header := found[3] or found[4]:
                yield found[1], f"header:{header}"
            elif found[2] is not None:
                yield found[1], ".".join(re.findall(r"[\w-]+", found[2])) or None


def _selected(selector: str, each: Shown) -> str | None:
    body = each["response"]["body"]
    text = body if isinstance(body, str) else json.dumps(body)
    response = Response(each["response"]["status_code"], list(map(tuple, each["response_headers"])), text, len(text))
    with contextlib.suppress(Undecidable, ValueError):
        if (value := compile_selector(selector).or_missing(response)) is not MISSING:
            return f"{shorten(selector, 60)}={_outline(value, _VALUE, quoted=True)}"
    return None


def _changes(before: Any, after: Any) -> str | None:
    """None if they are too many to list."""
    found = list(zip(range(_MOST_CHANGES + 1), _differences(before, after, ""), strict=False))
    return ", ".join(change for _, change in found) if len(found) <= _MOST_CHANGES else None


def _differences(before: Any, after: Any, path: str) -> Iterator[str]:
    if isinstance(before, list) and isinstance(after, list) and len(before) != len(after):
        for sign, one, other in (("+", after, before), ("-", before, after)):
            others = {_text(item) for item in other}
            yield from (f"{path}{sign}{_text(item, _VALUE)}" for item in one if _text(item) not in others)
        yield f"{path} {len(after)} items".strip()
    elif isinstance(before, list) and isinstance(after, list):
        for index, pair in enumerate(zip(before, after, strict=True)):
            yield from _differences(*pair, f"{path}.{index}".removeprefix("."))
    elif isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from _differences(
                before.get(key, MISSING), after.get(key, MISSING), f"{path}.{key}".removeprefix(".")
            )
    elif before != after or type(before) is not type(after):
        name = shorten(path, 60) or "body"
        yield f"no {name}" if after is MISSING else f"{name}={_text(after, _VALUE)}"


def _outline(value: Any, limit: int, quoted: bool = False) -> str:
    if value == "" and not quoted:
        return ""
    text = _text(value, limit)
    return f"{len(value)} items {text}" if isinstance(value, list) and len(text) > limit else text


def _text(value: Any, limit: int | None = None) -> str:
    """As JSON, so that a line break in it cannot pass for another line."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return text if limit is None or len(text) <= limit else f"{text[:limit]}…"
