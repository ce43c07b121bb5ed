"""Whether the service and each user's session are still alive: a request that worked must work again."""

import asyncio
from collections.abc import Iterator

from gauntlet.engine.runner import ANONYMOUS
from gauntlet.plan.config import FOLDER
from gauntlet.plan.steps import Written
from gauntlet.scanner import copies
from gauntlet.scanner.handout import plan_for
from gauntlet.scanner.model import Miss
from gauntlet.scanner.sender import Sender, Stop
from gauntlet.scanner.track import Track
from gauntlet.scanner.walkthrough import Step

_MOST_READS, _MOST_WRITES = 8, 3
_TRIES = 2


class HealthCheck:
    """All its work raises Stop."""

    def __init__(self, sender: Sender) -> None:
        self._sender, self._is_checking = sender, False
        # For each user, a request that is served as long as the service is up and their session is good.
        self._canaries: dict[object, tuple[Track, Step]] = {}
        # For each user of whom no request was served that needs their credentials, the evidence.
        self._refused: dict[str, tuple[Step, Miss]] = {}
        sender.check_health = self.check

    @property
    def doubts(self) -> list[str]:
        return [_doubt(user, *refusal) for user, refusal in self._refused.items()]

    def plans(self) -> dict[str, Written]:
        """Gives, for each given user, a plan that only reads and that holds while their session is good."""
        return {
            step.user: plan_for(track, step, (), "It shows that the user's credentials are good.")
            for track, step in self._canaries.values()
            if step.only_reads and track.flow.users[step.user].role == "given"
        }

    async def find_canaries(self, track: Track) -> None:
        """Finds a request for each user that is served only while their session is good, as far as there is one."""
        flow = track.flow
        for user in (user for user in flow.walkthrough.users.values() if user.name != ANONYMOUS):
            key = (track, user.role) if flow.is_own(user.name) else user.identity
            if key in self._canaries or (key, "tried") in self._canaries:
                continue
            public, refusal = None, None
            for step in self._candidates(track, user.name):
                if miss := await _miss(track, step):
                    refusal = refusal or (None if miss.left_alone else (step, miss))
                elif step.only_reads and not await _miss(track, copies.as_user(flow, step, ANONYMOUS)):
                    public = public or step
                else:
                    self._canaries[key] = track, step
                    self._refused.pop(user.name, None)
                    break
            else:
                self._refused |= {user.name: refusal} if refusal and user.role == "given" else {}
                self._canaries |= {key: (track, public)} if public and not refusal else {}

    async def check(self) -> None:
        """Ends the scan if a canary is no longer served."""
        if self._is_checking:
            return
        self._is_checking = True
        try:
            for track, step in list(self._canaries.values()):
                await self._check(track, step)
        finally:
            self._is_checking = False

    async def _check(self, track: Track, step: Step) -> None:
        for rest in range(_TRIES):
            await asyncio.sleep(rest)
            if (miss := await _miss(track, step)) is None or miss.left_alone:
                return
            track.replay.accounts.forget()
        self._sender.end(f"{step.user}'s {step.operation} was served at first, and now {miss and miss.reason}")
        raise Stop

    def _candidates(self, track: Track, user: str) -> Iterator[Step]:
        flow = track.flow
        steps = [step for step in flow.walkthrough.steps if flow.users[step.user].role == flow.users[user].role]
        steps = [
            step for step in steps if not (step.signs_in or step.answer.is_a_refusal or track.permits.refusal(step))
        ]
        steps = list(
            {
                step.operation: step for step in sorted(steps, key=lambda step: (step.user == user, -step.number))
            }.values()
        )
        lists = [step for step in steps if step.only_reads and not flow.resources(step)]
        writes = [
            step for step in steps if step.creates and user not in step.names_users and not step.spends_its_account
        ]
        writes.sort(key=lambda step: len(flow.slice([step])))
        for step in (*lists[:_MOST_READS], *writes[:_MOST_WRITES]):
            yield step if step.user == user else copies.remade(flow, step, user=user)


def _doubt(user: str, step: Step, miss: Miss) -> str:
    evidence = f"their {step.operation}: {miss.reason}"
    if miss.status in (400, 409, 422):
        return f"no request shows that the session of {user} is good: {evidence}"
    mend = f"Give them good credentials and an ordinary role, under `users` or `logins` in {FOLDER}/config.yaml"
    return f"the service does not seem to know {user}: {evidence}. {mend}"


async def _miss(track: Track, step: Step) -> Miss | None:
    run = await track.replay.probe(step, [step])
    return None if run.serves(step) else track.runner.why_not(run, step)
