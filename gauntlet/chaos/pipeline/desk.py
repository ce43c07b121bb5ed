"""Everything that waits for a person: the approvals server's questions, and writes that a guard holds."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

from gauntlet.chaos.bundled import approvals
from gauntlet.chaos.gateway import Gateway
from gauntlet.chaos.memory import Recent
from gauntlet.chaos.pipeline.coordinator import Brief, Ending, run_pipeline
from gauntlet.chaos.pipeline.workspace import Workspace
from gauntlet.chaos.relay.wire import Json
from gauntlet.errors import InputError

Person = Callable[[Json], Awaitable[bool]]
_POLL_SECONDS = 0.03
# Before the id of a write that a guard holds.
HELD = "held-"


class Desk:
    """Without a workspace there is no approvals server, as when the user's own agent is watched."""

    def __init__(self, gateway: Gateway, workspace: Workspace | None) -> None:
        self._gateway, self._workspace = gateway, workspace
        # Left by a run that was killed, so nobody waits for the answer.
        self._abandoned = set(approvals.questions_in(workspace.approvals)) if workspace else set()
        self._decided: Recent[bool] = Recent()

    def waiting(self) -> list[Json]:
        """Each has `id` (text), `agent`, `tool` and `input`. A held write has `lapses_at` too."""
        asked = approvals.questions_in(self._workspace.approvals) if self._workspace else {}
        return [
            *(
                {"id": key, "agent": "Approval gate", "tool": "request_approval", "input": each}
                for key, each in asked.items()
                if key not in self._abandoned
            ),
            *(each | {"id": f"{HELD}{each['id']}"} for each in self._gateway.approvals.pending),
        ]

    def decide(self, question_id: str, approved: bool) -> None:
        """The same decision again, as from a second tab, changes nothing."""
        if (earlier := self._decided.get(question_id)) is not None:
            if earlier != approved:
                raise InputError(f"That question was already {'approved' if earlier else 'rejected'}.")
            return
        if (question := next((each for each in self.waiting() if each["id"] == question_id), None)) is None:
            raise InputError("That question is no longer waiting.")
        if question_id.startswith(HELD):
            self._gateway.approvals.decide(int(question_id.removeprefix(HELD)), approved)
        elif self._workspace:
            self._gateway.audit.write("decision", **question, approved=approved)
            approvals.answer(self._workspace.approvals, question_id, approved)
        self._decided[question_id] = approved

    async def run(self, brief: Brief, person: Person) -> Ending:
        """Runs the pipeline, and puts each question to the person."""
        pipeline = asyncio.ensure_future(run_pipeline(self._gateway, brief))
        try:
            while not (await asyncio.wait([pipeline], timeout=_POLL_SECONDS))[0]:
                for question in self.waiting():
                    approved = await person(question)
                    with contextlib.suppress(InputError):  # a held write lapses if the person takes long
                        self.decide(question["id"], approved)
            return pipeline.result()
        finally:
            if pipeline.cancel():
                await asyncio.wait([pipeline])


def always(approved: bool) -> Person:
    async def decide(question: Json) -> bool:
        return approved

    return decide
