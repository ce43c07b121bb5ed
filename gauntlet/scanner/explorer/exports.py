"""Writes out what was explored: a plan for each write that worked, and a stub for each that did not."""

from collections.abc import Iterable
from pathlib import Path

from gauntlet.plan.config import WALKTHROUGHS
from gauntlet.scanner.explorer.learning import OperationLearner
from gauntlet.scanner.explorer.model import Address, RequestDraft, Sketch
from gauntlet.scanner.handout import plan_for
from gauntlet.scanner.result import Exports
from gauntlet.scanner.sources.openapi.document import Operation

_TO_FILL_IN = "FILL-IN"
_HOW_TO_FINISH = f"Get its last step to work, and move this file to {WALKTHROUGHS}/."


def exports_of(learner: OperationLearner, writes: Iterable[Operation], memory: tuple[Path, str] | None) -> Exports:
    """`memory` is the file for the next scan, with its text."""
    exports, track = Exports(memory=memory), learner.track
    for operation in writes:
        miss, refusal = learner.miss(operation), learner.search.furthest.get(operation.name)
        if steps := learner.learnt.get(operation):
            reads = list(track.witnesses.homes(steps[0]).values())[: operation.method != "DELETE"]
            exports.walkthroughs[operation.name] = plan_for(track, steps[0], reads, "It worked as it stands.")
        elif miss and not miss.left_alone:
            address = Address((_TO_FILL_IN,) * len(learner.routes.parameters(operation)))
            step = learner.step_of(
                refusal.sketch if refusal else Sketch(RequestDraft(operation, learner.owner, address))
            )
            exports.stubs[operation.name] = plan_for(track, step, (), f"{_HOW_TO_FINISH} So far {miss.reason}")
    return exports
