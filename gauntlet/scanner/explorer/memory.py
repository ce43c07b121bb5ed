"""Keeps what the explorer has learnt for the next scan, which sends each step through the gate before it trusts it."""

import contextlib
import hashlib
import itertools
import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from gauntlet.plan.config import FOLDER
from gauntlet.scanner.dataflow import Dataflow
from gauntlet.scanner.model import Route
from gauntlet.scanner.safety import Gate
from gauntlet.scanner.success import KnownAnswer
from gauntlet.scanner.walkthrough import Actor, OpenValue, Step


class _Stored(BaseModel):
    model_config = ConfigDict(defer_build=True)


class _Plain(_Stored):
    """The fields of a step that are stored as they are."""

    operation: str
    user: str
    request: dict[str, Any]
    method: str
    number: int
    extract: dict[str, str]
    follow: tuple[dict[str, Any], ...]
    signs_in: bool
    creates: bool
    spends_its_account: bool
    names_an_older_resource: bool
    names_users: frozenset[str]
    guesses: frozenset[str]
    is_optional: bool


class _StoredStep(_Plain):
    # The fields that its operation had, so that one which has gained a field is explored anew.
    fields: list[str]
    status: int | None
    is_a_refusal: bool
    lets: dict[str, tuple[Any, str]]
    # The numbers of other steps.
    needs: list[int]
    model: int | None


class _StoredAccount(_Stored):
    role: str
    headers: dict[str, str]
    steps: list[int]


class _Memory(_Stored):
    steps: list[_StoredStep]
    # The numbers of the walkthrough's own steps. The others are what those need.
    learnt: list[int]
    accounts: dict[str, _StoredAccount]
    incidental: set[str]
    # The operations whose variants are all among the steps.
    finished: set[str]


class ExplorerMemory:
    def __init__(self, project: Path, flow: Dataflow, gate: Gate) -> None:
        """A scan with other users, values or consent has a file of its own."""
        self._flow, self._gate = flow, gate
        terms = [list(flow.users), repr(gate.policy), gate.disposable, gate.rewinds, gate.given.all]
        name = hashlib.sha256(json.dumps(terms, default=str).encode()).hexdigest()[:16]
        self.file = project / FOLDER / "exports" / "learnt" / f"{name}.json"

    def dumped(self, learnt: list[Step], finished: set[str]) -> str:
        flow = self._flow
        steps = {*learnt, *flow.slice(learnt)}
        steps |= {one for step in steps for one in (step.root, *flow.users[step.user].steps)}
        stored = [
            _StoredStep(
                **{name: getattr(step, name) for name in _Plain.model_fields},
                fields=_fields_of(self._gate.routes[step.operation]),
                status=step.answer.status,
                is_a_refusal=step.answer.is_a_refusal,
                lets={name: (let.options[0], let.group) for name, let in step.lets.items()},
                needs=[need.number for need in step.needs],
                model=step.model and step.model.number,
            )
            for step in sorted({*steps, *flow.slice(steps)}, key=lambda step: step.number)
        ]
        accounts = {
            user.name: _StoredAccount(
                role=str(user.role), headers=user.headers, steps=[one.number for one in user.steps]
            )
            for user in (flow.users[name] for name in {step.user for step in steps})
            if user.steps
        }
        numbers, incidental = [step.number for step in learnt], flow.walkthrough.incidental
        memory = _Memory(steps=stored, learnt=numbers, accounts=accounts, incidental=incidental, finished=finished)
        return json.dumps(memory.model_dump(mode="json"))

    def recalled(self) -> tuple[list[Step], list[Step], set[str]]:
        """Gives the walkthrough's steps, all steps, and the finished operations. A useless file gives none."""
        with contextlib.suppress(OSError, ValueError, KeyError):
            return self._restored(_Memory.model_validate_json(self.file.read_bytes()))
        return [], [], set()

    def _restored(self, memory: _Memory) -> tuple[list[Step], list[Step], set[str]]:
        flow, routes, steps = self._flow, self._gate.routes, dict[int, Step]()
        for one in memory.steps:
            steps[one.number] = Step(
                **{name: getattr(one, name) for name in _Plain.model_fields},
                answer=KnownAnswer(one.status, is_a_refusal=one.is_a_refusal),
                lets={name: OpenValue((option,), group, is_new=True) for name, (option, group) in one.lets.items()},
                needs=tuple(steps[number] for number in one.needs),
                model=None if one.model is None else steps[one.model],
                like=None if one.model is None else steps[one.model],
            )
        users = {
            name: Actor(name, account.headers, tuple(steps[number] for number in account.steps), account.role, name)
            for name, account in memory.accounts.items()
        }
        same = {
            one.number
            for one in memory.steps
            if one.operation in routes and one.fields == _fields_of(routes[one.operation])
        }
        learnt = [
            steps[number] for number in memory.learnt if number in same and (flow.users | users)[steps[number].user]
        ]
        flow.users |= users
        flow.walkthrough.incidental.update(memory.incidental)
        flow.numbers = itertools.count(max([*steps, next(flow.numbers)]) + 1)
        for step in steps.values():
            flow.add(step)
        return learnt, list(steps.values()), memory.finished


def _fields_of(route: Route) -> list[str]:
    return sorted(route.fields)
