"""Reads a plan that a person or a model has written as a walkthrough."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from gauntlet.engine.runner import ANONYMOUS
from gauntlet.errors import InputError
from gauntlet.plan.freshness import NEW_EACH_ROUND, READS
from gauntlet.plan.steps import Written
from gauntlet.plan.templates import REFERENCE, names_in
from gauntlet.scanner.graphql import query_in
from gauntlet.scanner.literals import values_in
from gauntlet.scanner.markers import literal
from gauntlet.scanner.model import shape_of
from gauntlet.scanner.sources.traffic.operations import Namer
from gauntlet.scanner.success import KnownAnswer
from gauntlet.scanner.templating import substituted
from gauntlet.scanner.walkthrough import Actor, OpenValue, Step, Walkthrough
from gauntlet.scanner.words import is_a_version, is_against_forgery
from gauntlet.trace.credentials import is_secret_name
from gauntlet.trace.logins import is_a_password_name


def walkthrough_of(plan: Written, label: str, namer: Namer) -> Walkthrough:
    builder = Builder(namer)
    builder.templates |= {name: literal(value) for name, value in plan.get("vars", {}).items()}
    for written in (*plan.get("setup", ()), *plan["steps"], *plan.get("cleanup", ())):
        if block := next((key for key in ("race", "interleave", "stress") if key in written), None):
            raise InputError(
                f"{label} has a `{block}`, and a walkthrough sends one request at a time. Run it with `gauntlet run`."
            )
        if any(isinstance(value, dict) and "expr" in value for value in written.get("let", {}).values()):
            raise InputError(f"{label} has a `let` with an expression, which a walkthrough cannot have.")
        builder.take(written)
    return builder.walkthrough(label)


class Builder:
    """Gives each variable one giver, each made-up value a variable, and each request its session's headers."""

    def __init__(self, namer: Namer) -> None:
        self._namer, self._counter = namer, itertools.count(2)
        self.steps: list[Step] = []
        # What each of the plan's variables stands for by now, and the variable of each made-up value.
        self.templates: dict[str, Any] = {}
        self._made_up: dict[str, str] = {}
        self._taken: set[str] = set()
        self._sessions: dict[str, Written] = {}
        self._logins: dict[str, Step] = {}
        self._incidental: set[str] = set()
        self._operations: dict[str, str] = {}

    def take(self, written: Written) -> None:
        if "let" in written:
            for name, value in written["let"].items():
                # One that is drawn anew at each use must keep its value, so it gets a text of its own.
                value = substituted(value, self.templates)
                self.templates[name] = f"{value}\0{next(self._counter)}" if "$uuid" in names_in(value) else value
        elif "request" in written:
            self.steps.append(self.step(written))
        elif self.steps:
            self.steps[-1] = replace(self.steps[-1], follow=(*self.steps[-1].follow, written))

    def step(self, written: Written) -> Step:
        user, lets = REFERENCE.sub("", written["user"]).strip("-_") or "user", dict[str, OpenValue]()
        request = self._with_lets(substituted(written["request"], self.templates), "key", lets)
        if headers := self._sessions.get(user, {}) | request.get("headers", {}):
            request["headers"] = headers
        selectors = {name: self._in_a_selector(selector) for name, selector in written.get("extract", {}).items()}
        extract = {self._define(name): selector for name, selector in selectors.items()}
        fields = [*values_in(request), *request.get("headers", {}).items()]
        for name, value in fields:
            if is_secret_name(name) or is_against_forgery(name) or is_a_version(name) or name.lower().startswith("if-"):
                self._incidental.update(names_in(value))
        query = query_in(request.get("body"))
        method = "GET" if query and query.kind == "query" else request["method"]
        required = re.search(r"\d", str(written.get("require", "")))
        status = int(required[0]) * 100 if required and not isinstance(written["require"], dict | list) else None
        has_a_password = any(is_a_password_name(name) for name, _ in fields)
        defaults: dict[str, Any] = {
            "operation": self._operation(request, method, query.fields if query else None),
            "method": method,
            "answer": KnownAnswer(status, is_a_refusal=bool(status and status >= 400)),
            "creates": method == "POST" and (bool(extract) or written.get("require") == 201),
            "spends_its_account": has_a_password and user in self._logins,
        }
        keys = {"until": substituted(written["until"], self.templates)} if "until" in written else {}
        step = Step(
            user=user,
            request=request,
            number=len(self.steps),
            lets=lets,
            extract=extract,
            keys=keys,
            **defaults,
        )
        if session := substituted(written.get("session_headers"), self.templates):
            self._sessions[user] = self._sessions.get(user, {}) | session
            self._incidental.update(
                name for key, value in session.items() if is_secret_name(key) for name in names_in(value)
            )
        is_a_login = any(map(is_secret_name, session or ())) or (has_a_password and not step.answer.is_a_refusal)
        if is_a_login and not any(
            one.user == user and not one.only_reads and not self._is_signing_in(one) for one in self.steps
        ):
            self._logins[user] = step = replace(step, spends_its_account=False)
        return step

    def _is_signing_in(self, step: Step) -> bool:
        return step.user not in self._logins or step.number <= self._logins[step.user].number

    def walkthrough(self, name: str) -> Walkthrough:
        steps = [
            replace(step, signs_in=True, creates=False)
            if step.user in self._logins and self._is_signing_in(step)
            else step
            for step in self.steps
        ]
        users = {ANONYMOUS: Actor(ANONYMOUS)}
        for user in dict.fromkeys(step.user for step in steps):
            own = tuple(step for step in steps if step.user == user and step.signs_in)
            headers = {key: value for key, value in self._sessions.get(user, {}).items() if is_secret_name(key)}
            role = str([step.operation for step in own]) if own else "given"
            users.setdefault(user, Actor(user, headers, own, role, user))
        return Walkthrough(name, steps, users, self._incidental, has_consent=True)

    def _define(self, name: str) -> str:
        own = re.sub(r"\W|_x(?=\d+$)", "_", name)
        own = f"{own}_{next(self._counter)}" if own in self._taken else own
        self._taken.add(own)
        self.templates[name] = f"{{{own}}}"
        return own

    def _with_lets(self, value: Any, name: str, lets: dict[str, OpenValue]) -> Any:
        if isinstance(value, dict):
            return {key: self._with_lets(item, key, lets) for key, item in value.items()}
        if isinstance(value, list):
            return [self._with_lets(item, name, lets) for item in value]
        if not isinstance(value, str) or NEW_EACH_ROUND.isdisjoint(names_in(value)):
            return value
        if name in ("path", "query", "text"):
            return "".join(self._with_lets(part, "key", lets) for part in re.split(r'([/?&="\s])', value))
        if value not in self._made_up or ("$uuid" in names_in(value) and "\0" not in value):
            variable = self._made_up[value] = self._define(f"new_{'_'.join(re.findall('[a-z]+', name.lower()))}")
            is_a_password = is_a_password_name(name)
            lets[variable] = OpenValue((re.sub(r"\0\d+", "", value),), name, is_new=True)
            self._incidental.update([variable] if is_a_password else [])
        return f"{{{self._made_up[value]}}}"

    def _in_a_selector(self, selector: str) -> str:
        for value in sorted(self._made_up, key=len, reverse=True):
            selector = selector.replace(value, f"{{{self._made_up[value]}}}")
        return selector

    def _operation(self, request: Written, method: str, fields: str | None) -> str:
        path = str(request["path"]).partition("?")[0]
        if declared := None if fields else self._namer(method, REFERENCE.sub("0", path)):
            return declared
        path = "/".join(_segments(path))
        name = f"{'QUERY' if fields and method in READS else request['method']} {path}{f'#{fields}' if fields else ''}"
        return self._operations.setdefault(shape_of(name), name)


def _segments(path: str) -> Iterator[str]:
    for segment in path.split("/"):
        found = REFERENCE.search(segment)
        yield f"{{{re.sub(r'_[0-9]+$', '', found[2])}}}" if found else "{id}" if segment.isdigit() else segment
