"""Requests, pauses and `let` as lines of a script."""

import math
import re
from dataclasses import dataclass, field
from typing import Any

from gauntlet.plan import jsonvalue, model
from gauntlet.plan.assignments import expression_in
from gauntlet.plan.program import Place
from gauntlet.plan.selectors import compile_extraction
from gauntlet.plan.templates import Unrenderable, names_in
from gauntlet.reports.curl.filters import Untranslatable, jq_selector
from gauntlet.reports.curl.matching import jq_test, status_patterns
from gauntlet.reports.curl.requests import send_lines
from gauntlet.reports.curl.shell import block, note, quote
from gauntlet.reports.curl.variables import ShellVariables
from gauntlet.trace.model import Exchange, Round
from gauntlet.trace.redaction import FINGERPRINT

_HAS = re.compile(r"\s*(!?)\s*has\(\s*vars\.(\w+)\s*\)\s*")


@dataclass(frozen=True, slots=True)
class StepWriter:
    # What these steps did when Gauntlet ran them.
    record: Round
    base_path: str
    # The steps whose answers are printed, by the identity of their models, each with the headers to print too.
    shown: dict[int, list[str]] = field(default_factory=dict)
    # For each variable that several logins set: their users.
    of_several_logins: dict[str, list[str]] = field(default_factory=dict)

    def lines(self, step: object, place: Place, variables: ShellVariables, is_held: bool = False) -> list[str]:
        if isinstance(step, model.WaitStep):
            return [f"sleep {step.wait_ms / 1000:.3f}"]
        if isinstance(step, model.LetStep):
            return [line for each in step.let.items() for line in self._let(*each, place, variables)]
        assert isinstance(step, model.RequestStep)
        if step.when is None:
            return self._request(step, place, variables, is_held)
        before, test = self._condition(step.when, place, variables)
        for name in step.extract:
            variables.target(name)
        return [*before, *block(f"if {test}; then", self._request(step, place, variables.fork(), is_held), "fi")]

    def _request(self, step: model.RequestStep, place: Place, variables: ShellVariables, is_held: bool) -> list[str]:
        user = variables.constants["$user"] = variables.text(step.user)
        read = [step.user, step.request.model_dump(exclude_unset=True), step.until and step.until.expected]
        logins = self._from_own_login(user, [read, step.session_headers], variables)
        needed = variables.unchecked(read)
        if place.phase != "cleanup":
            variables.checked.update(needed)
        try:
            lines = send_lines(user, step.request, variables, self.base_path, is_held)
        except Unrenderable as error:
            lines = [f"stop {quote(str(error))}"]
        if step.until:
            lines += self._poll(step.until, place, variables)
        if id(step) in self.shown:
            lines.append(" ".join(["show", *map(quote, self.shown[id(step)])]))
        for name, selector in step.extract.items():
            lines += self._take(name, selector, step.request, place, variables)
        if step.require is not None and place.phase != "cleanup":
            lines.append(_require(step.require, variables))
        lines += [f"needs {each}" for each in variables.unchecked(step.session_headers)]
        for name, value in step.session_headers.items():
            header = variables.names.word(f"{name}: {variables.text(value)}")
            lines.append(f"header {variables.names.word(user)} {header}")
        if place.phase == "cleanup" and needed:  # the rest of a cleanup goes on
            return [*logins, *block(f"if has {' '.join(needed)}; then", lines, "fi")]
        return [*logins, *(f"needs {each}" for each in needed), *lines]

    def _from_own_login(self, user: str, written: Any, variables: ShellVariables) -> list[str]:
        lines, names = [], variables.names
        for name in filter(names_in(written).__contains__, self.of_several_logins):
            target, users = variables.target(name), self.of_several_logins[name]
            copies = {each: f'assign {target} "$json_{names.identifier(each, name)}"' for each in users}
            if user in copies:
                lines.append(copies[user])
            else:
                lines.append(f"assign {target} null")
                lines += [f"[ {names.word(user)} != {quote(each)} ] || {copy}" for each, copy in copies.items()]
        return lines

    def _poll(self, until: model.Until, place: Place, variables: ShellVariables) -> list[str]:
        try:
            statuses = status_patterns(until.status or ["2xx", "3xx"], variables.constants)
            test = jq_test(until.path, variables.value(until.wanted)) if until.selects else "true"
        except Untranslatable:
            waits = (each.sent_ns - each.first_flight[0] for each in self._sent(place) if each.first_flight)
            said = note("jq cannot tell when this poll fits, so it asks again after as long as Gauntlet waited")
            return [said, f"sleep {max(waits, default=0) / 1e9:.3f}; transfer"]
        pace = f"{math.ceil(until.timeout_s)} {until.every_ms / 1000:.3f}"
        return [f"poll {pace} {variables.names.json_word(test)} {statuses}"]

    def _take(
        self, name: str, selector: str, request: model.Request, place: Place, variables: ShellVariables
    ) -> list[str]:
        compiled = compile_extraction(selector)
        try:
            if request.read_for_ms is not None and compiled.reads_body and self._is_a_stream_of_events(place):
                raise Untranslatable
            found = jq_selector(variables.text(selector) if compiled.is_a_template else selector)
        except Untranslatable:
            values = [(each.extracted or {}).get(name) for each in self._sent(place)]
            return _as_recorded(name, f"jq cannot select {selector}", values, variables)
        return [f"take {variables.target(name)} {variables.names.json_word(found)}"]

    def _is_a_stream_of_events(self, place: Place) -> bool:
        answers = (each.response for each in self._sent(place) if each.response)
        return any("event-stream" in value for each in answers for value in each.header_values("content-type"))

    def _let(self, name: str, written: Any, place: Place, variables: ShellVariables) -> list[str]:
        if expression := expression_in(written):
            own = [each for each in self.record.bindings if each.name == name and place.covers(each)]
            why = f"bash cannot compute {_named(expression.text, place)}"
            return _as_recorded(name, why, [each.value for each in own], variables)
        needed, value = variables.unchecked(written), variables.json_word(written)
        target = variables.target(name)
        if needed:
            return [f"if has {' '.join(needed)}; then assign {target} {value}; else assign {target} null; fi"]
        return [f"assign {target} {value}"]

    def _condition(self, when: str, place: Place, variables: ShellVariables) -> tuple[list[str], str]:
        """The lines before the `if`, and its test."""
        parts = [_HAS.fullmatch(each) for each in when.split("&&")]
        tests = [
            f"{each[1]} has {variables.assigned[each[2]]}" for each in parts if each and each[2] in variables.assigned
        ]
        if len(tests) == len(parts):
            return [], " && ".join(each.strip() for each in tests)
        outcome, test = ("sent", "true") if self._sent(place) else ("skipped", "false")
        return [note(f"bash cannot decide {_named(when, place)}, so the step is {outcome}, as Gauntlet had it")], test

    def _sent(self, place: Place) -> list[Exchange]:
        return [each for each in self.record.exchanges if place.covers(each)]


def _named(expression: str, place: Place) -> str:
    """A login's may have a credential from the environment in it."""
    return f"the expression in step {place.step_index} of a login" if place.phase == "login" else expression


def _require(written: Any, variables: ShellVariables) -> str:
    try:
        return f"require {status_patterns(written, variables.constants)}"
    except Untranslatable:
        return note(f"the status is not checked against {jsonvalue.brief(written)}")


def _as_recorded(name: str, why: str, values: list[Any], variables: ShellVariables) -> list[str]:
    """For a value that the script cannot get: the one that Gauntlet had, unless that is secret."""
    names, value = variables.names, next((each for each in values if each is not None), None)
    target = variables.target(name)
    if value is None or FINGERPRINT.search(jsonvalue.as_text(value)):
        value = names.from_environment(("VALUE", target), f"the value of {{{name}}}, since {why}")
        source = f"comes from {names.expansions[str(value)].text}"
    else:
        source = "is what Gauntlet had, and may be stale"
    assignment = f"assign {target} {names.json_word(jsonvalue.dumps(value).decode())}"
    return [note(f"{why}, so {{{name}}} {source}"), assignment]
