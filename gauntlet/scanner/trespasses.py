"""Finds where a service contradicts itself about a stranger, and runs the plan that shows it.

A stranger's success proves nothing by itself, since much is public. It counts beside a refusal: of the resource
itself, or of another write to it. With no refusal, one who overwrites or deletes is still a lead.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from gauntlet.engine.conclusion import Execution
from gauntlet.engine.runner import ANONYMOUS
from gauntlet.plan.steps import Written
from gauntlet.scanner import copies
from gauntlet.scanner.confirming import Confirmer
from gauntlet.scanner.layout import Start
from gauntlet.scanner.model import Miss, shape_of
from gauntlet.scanner.runner import Depth
from gauntlet.scanner.signs import Sign, Signs
from gauntlet.scanner.strangers import REFUSALS, Strangers, Visit
from gauntlet.scanner.triage import Cause, Symptom
from gauntlet.scanner.trials import SECONDS_FOR_A_RACE
from gauntlet.scanner.walkthrough import Step

_MAY_BE_MEANT = "the service may mean to allow that"
_TRIES = 2


@dataclass(frozen=True, slots=True)
class _Trespass:
    visit: Visit
    # The stranger's request that is refused.
    refused: Step | None
    sign: Sign

    @property
    def symptom(self) -> Symptom:
        anomaly = "foreign_read" if self.sign.extract is None else "foreign_write"
        return Symptom(anomaly, _MAY_BE_MEANT if self.sign.may_be_meant else None)


class Trespasses:
    """All its work raises Stop."""

    def __init__(self, strangers: Strangers, confirmer: Confirmer) -> None:
        self._strangers, self._confirmer, self._track = strangers, confirmer, strangers.track
        self._flow, self._signs = strangers.track.flow, Signs(strangers)
        self._checked: set[Visit] = set()
        # The stories of those whose plan came to no verdict.
        self.undecided: list[str] = []

    async def check_all(self) -> None:
        found = [one for visit in self._strangers.visits if visit not in self._checked for one in self._of(visit)]
        for trespass in sorted(found, key=lambda one: one.sign.may_be_meant):
            symptom, operation = trespass.symptom, trespass.visit.sent.operation
            known = (cause for cause in self._confirmer.causes if cause.culprit == operation)
            if not any(
                cause.symptom.anomaly == symptom.anomaly and cause.is_a_lead <= bool(symptom.excuse) for cause in known
            ):
                await self._check(trespass)
            self._checked.add(trespass.visit)

    def _of(self, visit: Visit) -> Iterator[_Trespass]:
        """Gives at most one."""
        if found := min(self._contradictions(visit), key=lambda one: one.sign.may_be_meant, default=None):
            yield replace(found, sign=replace(found.sign, may_be_meant=True)) if self._is_public(found) else found
        elif self._flow.holders(visit.step) and (loss := self._signs.overwritten(visit)):
            yield _Trespass(visit, None, replace(loss, may_be_meant=True))
        elif unlisted := self._unlisted(visit):
            yield unlisted

    def _contradictions(self, visit: Visit) -> Iterator[_Trespass]:
        flow, signs = self._flow, self._signs
        for variable in (name for name in visit.homes if name not in visit.replaced and self._strangers.maker_of(name)):
            home = visit.homes[variable]
            is_itself = home.operation == visit.sent.operation and not visit.replaced
            if visit.is_kept_from(variable) and not is_itself and not signs.is_a_capability(visit.step, variable):
                yield from (
                    _Trespass(visit, home, sign)
                    for sign in (signs.changed(visit, variable), signs.shown(visit, variable))
                    if sign
                )
        if flow.holders(visit.step) and (sign := signs.overwritten(visit)) and (refused := self._refused_write(visit)):
            yield _Trespass(visit, refused, sign)

    def _refused_write(self, visit: Visit) -> Step | None:
        """Gives another write to the same resource that this stranger was refused."""
        flow = self._flow
        kinds = {flow.kind_of(name) for name in flow.holders(visit.step) if name not in visit.replaced}
        others = [
            other.step
            for other in self._strangers.visits
            if other.user == visit.user and other.is_refused and not (other.step.only_reads or other.replaced)
            if (other.step.operation != visit.step.operation or visit.replaced) and flow.holders(other.step)
            if flow.kind_of(flow.holders(other.step)[0]) in kinds
        ]
        for model in sorted(others, key=lambda step: step.method not in ("PATCH", "PUT")):
            if moved := copies.moved(flow, model, visit.step, visit.step.user):
                return copies.as_user(flow, moved, visit.user)
        return None

    def _is_public(self, found: _Trespass) -> bool:
        """What lies in a public resource is hardly secret because one of its routes wants a login."""
        visit = found.visit
        if visit.user != ANONYMOUS or not visit.step.only_reads or found.refused is None:
            return False
        others = (one for one in self._strangers.visits if one.user != ANONYMOUS and one.is_refused)
        is_private = any(one.step.operation == found.refused.operation for one in others)
        return not is_private and any(visit.run.serves(home) for home in visit.homes.values())

    def _unlisted(self, visit: Visit) -> _Trespass | None:
        """Finds a resource that is kept from the other user's list, and open to them by its id."""
        if self._flow.resources(visit.step) or visit.user == ANONYMOUS or visit.step.is_graphql:
            return None
        ((variable, home),) = visit.homes.items()
        maker = self._strangers.maker_of(variable)
        if not (maker and visit.run.serves(home) and shape_of(maker.path) == shape_of(visit.step.path)):
            return None
        lists = (one for one in self._strangers.visits if one.run is visit.run)
        if not self._signs.lists(visit, visit.owners, variable) or any(
            self._signs.lists(one, one.response, variable) for one in lists
        ):
            return None
        wrapped = self._track.runner.sender.envelopes.refusal
        check = {"step": "stranger"} | ({"kind": "body"} | wrapped if wrapped else {"expected": list(REFUSALS)})
        return _Trespass(replace(visit, sent=home, step=home), visit.sent, Sign("shows it", [check], may_be_meant=True))

    async def _check(self, trespass: _Trespass) -> None:
        story, symptom = self._story(trespass), trespass.symptom
        # Work that was still going on could have made the change.
        executions: list[Execution | Miss] = []
        if trespass.sign.extract is not None:
            control = await self._execute(trespass, story, is_the_control=True)
            if _verdict(control) == "violated":
                return
            executions += [] if _verdict(control) == "held" else [control]
        while len(executions) < _TRIES and all(_verdict(one) == "violated" for one in executions):
            executions.append(await self._execute(trespass, story))
        if isinstance(last := executions[-1], Miss) or last.result.verdict == "inconclusive":
            why = last.reason if isinstance(last, Miss) else last.result.summary
            self.undecided += [] if symptom.excuse else [f"{story} ({why.rstrip('.')})"]
        elif last.result.verdict == "violated":
            self._confirmer.add(Cause(symptom, [trespass.visit.sent.operation], story, last))

    def _story(self, trespass: _Trespass) -> str:
        visit, refused, what = trespass.visit, trespass.refused, trespass.sign.what
        who = f"The user {visit.user}" if visit.user in self._flow.walkthrough.users else "A user with a new account"
        who = "A request with no credentials" if visit.user == ANONYMOUS else who
        through = ", with an outer id of their own," if visit.replaced else ""
        if refused is None:
            return f"{who} sends {visit.sent.operation}{through} for the owner's thing, and that {what}"
        refusal = (
            f"is refused {refused.operation} on"
            if self._flow.resources(refused)
            else f"does not find in {refused.operation}"
        )
        return f"{who} {refusal} the owner's thing, yet their {visit.sent.operation}{through} {what}"

    async def _execute(self, trespass: _Trespass, story: str, *, is_the_control: bool = False) -> Execution | Miss:
        visit, sign, wrapped = trespass.visit, trespass.sign, self._track.runner.sender.envelopes.refusal
        keys: dict[Step, Written] = {}
        if (refused := trespass.refused) and self._flow.resources(refused):
            tries = (one for one in self._strangers.visits if one.sent.operation == refused.operation)
            answer = visit.run.response(refused) or next((one.response for one in tries if one.is_refused), None)
            statuses = [answer.status] if answer and answer.status not in REFUSALS else [200] * bool(wrapped)
            keys[refused] = {"id": "refused", "require": [*statuses, *REFUSALS]}
        if sign.read:
            keys[copies.twice(sign.read)] = {"id": "before", "require": "2xx"} | (
                {"extract": sign.extract} if sign.extract else {}
            )
        keys[copies.twice(sign.read) if is_the_control and sign.read else visit.sent] = {"id": "stranger"}
        assertions = list(sign.assertions)
        if sign.read and sign.extract is not None:
            keys[copies.twice(sign.read)] = {"id": "after"}
            if wrapped:
                assertions.append(
                    {"kind": "body", "step": "after", "path": wrapped["path"], "expected": {"not": wrapped["expected"]}}
                )
        script = await self._track.replay.script(
            visit.step, [*visit.contents, *keys], also_for=[*visit.homes.values(), visit.sent]
        )
        if isinstance(script, Miss):
            return script
        script.keys, depth = keys, Depth(1, SECONDS_FOR_A_RACE, is_brief=False)
        name = f"{visit.sent.operation} (stranger)"
        outcome = await self._track.runner.execute(
            script, Start(), depth, name, f"{story}.", {"rounds": 1, "assertions": assertions}
        )
        return outcome if isinstance(outcome, Miss) else outcome.execution


def _verdict(execution: Execution | Miss) -> str:
    return "inconclusive" if isinstance(execution, Miss) else execution.result.verdict
