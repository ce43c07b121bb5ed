"""Runs a suspicion as a plan that needs nothing else. It is a finding or a lead once that is violated twice."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from gauntlet.engine.conclusion import Execution
from gauntlet.plan.steps import Written
from gauntlet.scanner import copies
from gauntlet.scanner.confirming import Confirmer
from gauntlet.scanner.layout import Script, Start
from gauntlet.scanner.model import Miss
from gauntlet.scanner.ownership.declarations import declared_route
from gauntlet.scanner.ownership.evidence import STRANGER, AccessEvidence
from gauntlet.scanner.runner import Depth
from gauntlet.scanner.track import Track
from gauntlet.scanner.triage import RootCause, Sighting, Symptom
from gauntlet.scanner.trials import SECONDS_FOR_A_RACE
from gauntlet.scanner.walkthrough import Step

MAY_BE_MEANT = "the service may mean to allow that"
_TRIES = 2
_MENDS = {
    "foreign_read": "Give this route the same check of ownership.",
    "foreign_write": "Check ownership of every thing that this route names, before it writes.",
}
_IF_IT_IS_MEANT = " If strangers are meant to do that, list the route under scan.public in the config."


@dataclass(frozen=True, slots=True)
class Suspicion:
    # The walkthrough's step whose state it needs, and the request that should not have been served.
    step: Step
    sent: Step
    anomaly: str
    story: str
    evidence: AccessEvidence
    # The steps that come first, each with its further keys in the plan.
    first: dict[Step, Written] = field(default_factory=dict)
    may_be_meant: bool = False
    # Suspicions of one group have one cause. `mend` is for those that the usual advice does not fit.
    group: Hashable = None
    mend: str | None = None
    # Whether more than a list or a parent shows that the resource is private.
    is_sure: bool = True
    # What takes the request back, if it would outlast the scan's resources.
    undoing: tuple[Step, ...] = ()
    # The same request where it is allowed. Its plan ends with that, so that a refusal for another reason is no fix.
    control: Step | None = None


class Prover:
    """All its work raises Stop."""

    def __init__(self, track: Track, confirmer: Confirmer) -> None:
        self._track, self._confirmer = track, confirmer
        self._groups: dict[Hashable, RootCause] = {}
        # The stories of those whose plan came to no verdict.
        self.undecided: list[str] = []

    def is_known(self, operation: str) -> bool:
        return any(not cause.is_a_lead for cause in self._causes_in(operation))

    def _causes_in(self, operation: str) -> list[RootCause]:
        return [cause for cause in self._confirmer.causes if cause.trial is None and operation in cause.operations]

    async def prove(self, suspicion: Suspicion) -> bool:
        """Tells whether its operation has a finding by now."""
        operation = suspicion.sent.operation
        declared = declared_route(self._track.runner.sender.engine.config.scan, operation)
        symptom = Symptom(suspicion.anomaly, MAY_BE_MEANT if suspicion.may_be_meant and not declared else None)
        if declared is False or self.is_known(operation) or (symptom.excuse and self._causes_in(operation)):
            return self.is_known(operation)
        if cause := self._groups.get(group := (suspicion.group or operation, bool(symptom.excuse))):
            execution = None if symptom.excuse else await self._violation(suspicion, symptom)
            cause.others += [Sighting(suspicion.story, execution)] if execution else []
            cause.add([operation] if execution or symptom.excuse else [])
        elif execution := await self._violation(suspicion, symptom):
            for lead in self._causes_in(operation):
                lead.operations.remove(operation)
                if not lead.operations:
                    self._confirmer.causes.remove(lead)
            mend = suspicion.mend or _MENDS[symptom.anomaly] + ("" if suspicion.is_sure else _IF_IT_IS_MEANT)
            cause = self._groups[group] = RootCause(symptom, [operation], suspicion.story, execution, mend=mend)
            cause.known_by = f"after {suspicion.group}" if isinstance(suspicion.group, str) else None
            self._confirmer.add(cause)
        return self.is_known(operation)

    async def _violation(self, suspicion: Suspicion, symptom: Symptom) -> Execution | None:
        executions: list[Execution | Miss] = []
        # Work that was still going on could have made the change, so the plan must hold without the request.
        if suspicion.evidence.before and suspicion.evidence.after:
            control = await self._execute(suspicion, copies.twice(suspicion.evidence.before[0]))
            if _verdict(control) == "violated":
                return None
            executions += [] if _verdict(control) == "held" else [control]
        while len(executions) < _TRIES and all(_verdict(one) == "violated" for one in executions):
            executions.append(await self._execute(suspicion, suspicion.sent))
        if isinstance(last := executions[-1], Miss) or last.result.verdict == "inconclusive":
            why = last.reason if isinstance(last, Miss) else last.result.summary
            self.undecided += [] if symptom.excuse else [f"{suspicion.story} ({why.rstrip('.')})"]
            return None
        return last if last.result.verdict == "violated" else None

    async def _execute(self, suspicion: Suspicion, sent: Step) -> Execution | Miss:
        # A step that the request rests on keeps its place among the others that it rests on.
        evidence, earlier = suspicion.evidence, self._track.flow.slice([suspicion.sent])
        also_for = [suspicion.sent, *(step for step in evidence.keys if step not in earlier), *suspicion.undoing]
        first = [step for step, keys in suspicion.first.items() if keys or step not in earlier]
        steps = [*first, *evidence.before, sent, *evidence.after]
        script = await self._track.replay.script(suspicion.step, steps, also_for)
        if isinstance(script, Miss):
            return script
        script.keys = {step: suspicion.first.get(step, {}) | evidence.keys.get(step, {}) for step in script.every_step}
        script.keys[sent] |= {"id": STRANGER}
        script.required = {*script.required, *(step for step, keys in suspicion.first.items() if not keys)}
        if suspicion.control and sent is suspicion.sent:
            await self._end_with(script, suspicion.control)
            # The owner's own read shows that a 400 to the stranger is no complaint about the request itself.
            if suspicion.step.only_reads and suspicion.control.user != suspicion.step.user:
                await self._end_with(script, copies.twice(suspicion.step))
        script.cleanup = [*suspicion.undoing, *script.cleanup]
        depth, keys = Depth(1, SECONDS_FOR_A_RACE, is_brief=False), {"rounds": 1, "assertions": evidence.assertions}
        name = f"{suspicion.sent.operation} (stranger)"
        outcome = await self._track.runner.execute(script, Start(), depth, name, f"{suspicion.story}.", keys)
        return outcome if isinstance(outcome, Miss) else outcome.execution

    async def _end_with(self, script: Script, control: Step) -> None:
        replay, known = self._track.replay, set(script.every_step)
        if not isinstance(before := await replay.before([control]), Miss):
            last = [step for step in (*before, control) if step not in known]
            script.steps, script.required = [*script.steps, *last], {*script.required, *last}
            script.cleanup = [*replay.litter.cleanup(last), *script.cleanup]


def _verdict(execution: Execution | Miss) -> str:
    return "inconclusive" if isinstance(execution, Miss) else execution.result.verdict
