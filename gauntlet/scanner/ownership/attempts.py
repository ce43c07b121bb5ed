"""A stranger takes the walkthrough, and then sends a step with the owner's values: one at a time, and all together."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, field

from gauntlet.engine.runner import ANONYMOUS
from gauntlet.plan.config import FOLDER, RECORDED_SECRET
from gauntlet.scanner import copies
from gauntlet.scanner.differences import Changes, changes
from gauntlet.scanner.model import MORE_ROOM, shape_of
from gauntlet.scanner.ownership import evidence
from gauntlet.scanner.ownership.declarations import collection_of
from gauntlet.scanner.ownership.parties import Parties
from gauntlet.scanner.ownership.privacy import Privacies
from gauntlet.scanner.runner import ScriptRun
from gauntlet.scanner.track import Track
from gauntlet.scanner.walkthrough import Step
from gauntlet.scanner.words import words
from gauntlet.trace.response import Response

_UNAVAILABLE, _SECONDS_BEFORE_A_RETRY = (429, 502, 503, 504), 1
_MOST_HOMES, _MOST_READS, _MOST_STRANGERS = 3, 5, 2
_ADD_A_USER = f"add a user with the owner's role under `users` in {FOLDER}/config.yaml, or record a sign-up"
_OWN_VERSION_FAILED = "the stranger's own version of it did not work"
_LET_IN = "its values cannot be changed one at a time, since a stranger who had their own would be let in: write a plan"


@dataclass(frozen=True, slots=True)
class _Try:
    """An attempt that is yet to be sent."""

    sent: Step
    swapped: list[str]
    is_whole: bool = True
    tenant: str | None = None


@dataclass(eq=False)
class Attempt:
    """One request of a stranger's."""

    # The owner's step, the stranger's copy of it, and the writes that had put something there.
    step: Step
    sent: Step
    contents: list[Step]
    run: ScriptRun
    response: Response
    # The owner's variables that it sends. Unless it `is_whole`, the others are the stranger's own.
    swapped: list[str]
    is_whole: bool = True
    # For a read, the owner's own sending of it. For a write, the owner's reads before and after, with their changes.
    owners: Step | None = None
    changed: dict[tuple[Step, Step], Changes] = field(default_factory=dict)
    # The header in which it also sends the owner's usual tenant.
    tenant: str | None = None

    @property
    def is_served(self) -> bool:
        return self.run.serves(self.sent)


@dataclass(eq=False)
class Attempts:
    """All that strangers have sent of one step."""

    step: Step
    stranger: str = ANONYMOUS
    made: list[Attempt] = field(default_factory=list)
    # The stranger's own version if that is served, its names for the owner's variables, and its run.
    own: Step | None = None
    names: copies.Names = field(default_factory=dict)
    own_run: ScriptRun = field(default_factory=ScriptRun)
    # Whether the stranger is refused it on their own resources too, so that a refusal proves nothing.
    lacks_the_role: bool = False
    # What a user of each other role got, and why any attempt could not be made.
    roles: dict[str, str] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)

    def whole(self, user: str) -> Attempt | None:
        return next((one for one in self.made if one.is_whole and one.sent.user == user), None)


class Attempter:
    """All its work raises Stop."""

    def __init__(self, track: Track, parties: Parties, privacies: Privacies) -> None:
        self._track, self._flow, self._parties, self._privacies = track, track.flow, parties, privacies
        self.done: dict[Step, Attempts] = {}
        # For each user who was seen to have rights that the owner lacks, how.
        self.privileged: dict[str, str] = {}

    async def at(self, step: Step) -> Attempts:
        if step not in self.done:
            self.done[step] = await self._at(step)
        return self.done[step]

    async def _at(self, step: Step) -> Attempts:
        flow, parties, attempts = self._flow, self._parties, Attempts(step)
        if parties.carries_a_token(step):
            attempts.failures.append("it has its user's credential in its URL or its body")
            return attempts
        for maker in filter(None, map(parties.maker_of, flow.resources(step))):
            await self._privacies.mark(maker)
        contents, outsiders = await self._contents(step), parties.outsiders(step)
        peers = [user for user in outsiders if parties.are_peers(step.user, user)]
        for user in (peers or outsiders)[:_MOST_STRANGERS]:
            attempts = await self._by_a_stranger(step, contents, user)
            if not (attempts.lacks_the_role or user in self.privileged):
                break
        if not outsiders and len(flow.walkthrough.users.keys() - {ANONYMOUS}) > 1:
            attempts.failures.append(f"every user has a part in it: {_ADD_A_USER}")
        if not outsiders:
            await self._send(attempts, contents, [self._whole(step, ANONYMOUS)])
        for user in (user for user in outsiders if user != attempts.stranger):
            run = await self._track.replay.probe(step, [*contents, sent := copies.as_user(flow, step, user)])
            attempts.roles |= {parties.role_of(user): str(answer.status) for answer in [run.response(sent)] if answer}
        return attempts

    async def own_version(self, step: Step, user: str) -> Attempts:
        """The stranger takes the walkthrough up to that step, on resources of their own."""
        flow, parties, attempts = self._flow, self._parties, Attempts(step, user)
        earlier = flow.slice([step], guesses=True)
        # One who is let in must be so to resources of their own, or they would be no stranger.
        grants = parties.grants(step.user, flow.slice([step]))
        anew = [one for one in earlier if not one.signs_in] if grants else []
        if not all(any(map(parties.maker_of, flow.resources(grant))) for grant in grants):
            attempts.failures += [_LET_IN] if len(flow.resources(step)) > 1 else []
            return attempts
        own = copies.remade(flow, step, anew, user, names=attempts.names)
        # Accounts are lent in turn, so without the owner's the stranger would be lent that very one.
        own.needs = (*flow.users[step.user].steps, *own.needs)
        run = attempts.own_run = await self._track.replay.probe(step, [own])
        refused = [one for one, sent in run.exchanges.items() if one.user == user and sent.result in ("401", "403")]
        if run.serves(own):
            attempts.own = own
        elif refused := [one for one in refused if not one.is_optional]:
            attempts.lacks_the_role = True
            got = f"their own {refused[0].operation} got {run.exchanges[refused[0]].result}"
            room = f". If that is for want of room, give {MORE_ROOM}" if self._may_lack_room(run) else ""
            attempts.failures.append(
                f"{parties.role_of(user)} lacks the owner's role, since {got}: {_ADD_A_USER}{room}"
            )
        elif any(self._swaps(step, attempts.names)):
            attempts.failures.append(f"{_OWN_VERSION_FAILED}: {self._why_not(run, own)}")
        return attempts

    def _why_not(self, run: ScriptRun, step: Step) -> str:
        miss = self._track.runner.why_not(run, step)
        hint = miss.hint or (MORE_ROOM if self._may_lack_room(run) else None)
        return f"{miss.reason}. What would help: {hint}" if hint else miss.reason

    def _may_lack_room(self, run: ScriptRun) -> bool:
        """Tells whether the first refusal was of a create, by a user whom no new account can replace."""
        step = next((one for one in run.exchanges if not (run.serves(one) or one.is_optional)), None)
        if step is None or not (response := run.response(step)):
            return False
        return (
            step.creates
            and 400 <= response.status < 500
            and response.status != 401
            and not self._flow.is_own(step.user)
        )

    async def _by_a_stranger(self, step: Step, contents: list[Step], user: str) -> Attempts:
        flow, attempts = self._flow, await self.own_version(step, user)
        tries = [self._whole(step, user), self._whole(step, ANONYMOUS)]
        for name in self.tenants(step, user):
            sent = copies.as_user(flow, step, user)
            sent.request["headers"] = sent.request.get("headers", {}) | {name: self._tenant_of(step, name)}
            tries.append(_Try(sent, flow.resources(step), is_whole=False, tenant=name))
        await self._send(attempts, contents, tries)
        own, whole = attempts.own, attempts.whole(user)
        if whole and not (own or attempts.failures) and self._may_lack_room(run := attempts.own_run):
            # A refusal that their own version gets too says nothing of their rights.
            refused = [one for one, sent in run.exchanges.items() if sent.result == str(whole.response.status)]
            # One whom the step names is refused for naming themselves.
            if refused and not (whole.is_served or self._parties.named_in(step)):
                attempts.failures.append(f"{_OWN_VERSION_FAILED}: {self._why_not(run, refused[0])}")
        if own and whole and whole.is_served and not self._parties.are_peers(step.user, user):
            await self._compare_rights(step, own)
        if user in self.privileged:
            return Attempts(step, user, attempts.made, failures=[self.privileged[user]])
        swaps = [
            _Try(copies.copy(flow, step, names, user, like=step, needs=own.needs), swapped, is_whole=False)
            for swapped, names in self._swaps(step, attempts.names)
            if own
        ]
        for attempt in await self._send(attempts, contents, swaps):
            # A number may count only inside the resource around it, and then names the stranger's own.
            values, name = attempt.run.values, attempt.swapped[0]
            if values.get(name) == values.get(attempts.names[name]):
                attempts.made.remove(attempt)
        return attempts

    def _whole(self, step: Step, user: str) -> _Try:
        return _Try(copies.as_user(self._flow, step, user), self._flow.resources(step))

    def tenants(self, step: Step, stranger: str) -> list[str]:
        """Gives the headers that its user always sends beside their credential, and that the stranger has otherwise."""
        ours, theirs, sent = self._headers_of(step.user), self._headers_of(stranger), step.request.get("headers", {})
        usual = (name for name in copies.tenants_in(ours) if sent.get(name, ours[name]) == ours[name])
        return [name for name in usual if theirs.get(name, ours[name]) != ours[name]]

    def _headers_of(self, user: str) -> dict[str, str]:
        return {**self._track.runner.sender.engine.headers.get(user, {}), **self._flow.users[user].headers}

    def _tenant_of(self, step: Step, header: str) -> str:
        """A value from the config goes into a plan only as a variable, which this defines."""
        if header in step.request.get("headers", {}):
            return str(step.request["headers"][header])
        variable = "_".join([RECORDED_SECRET, *words(f"{step.user} {header}")])
        self._flow.walkthrough.secrets[variable] = self._headers_of(step.user)[header]
        return f"{{{variable}}}"

    async def _compare_rights(self, step: Step, own: Step) -> None:
        """A missing check lets each user at the other's resources, and an administrator's rights go only one way."""
        # One who may write to what they may not read is no administrator, so only reads count.
        if step.only_reads and set(self._flow.resources(own)).isdisjoint(self._flow.resources(step)):
            back = copies.as_user(self._flow, own, step.user)
            if evidence.is_refused(await self._track.replay.probe(step, [back]), back):
                said = f"{own.user} is served {step.operation} on the things of {step.user}, and not the other way"
                self.privileged[own.user] = f"{said}, as an administrator is: {_ADD_A_USER}"

    def _swaps(self, step: Step, names: copies.Names) -> Iterator[tuple[list[str], copies.Names]]:
        """Gives each value by itself, and with all that lies in it. With each come the names for the other values."""
        flow, parties = self._flow, self._parties
        ours = [name for name in flow.resources(step) if names.get(name, name) != name]
        ways: list[list[str]] = []
        for variable in (name for name in ours if not parties.is_for_others(step, name)):
            source = parties.source_of(variable)
            alone = [
                name for name in ours if name == variable or (parties.source_of(name) is source and not source.signs_in)
            ]
            inside = [name for name in ours if source in flow.slice([parties.source_of(name)]) and not source.signs_in]
            ways += (way for way in (alone, [*alone, *inside]) if way not in ways and len(way) < len(ours))
        for way in ways:
            # A version or an ETag goes with its resource.
            guards = (name for name in flow.uses(step) if name not in ours and not parties.source_of(name).signs_in)
            with_them = [name for name in guards if self._is_about(name, way)]
            yield way, {old: new for old, new in names.items() if old not in (*way, *with_them)}

    def _is_about(self, guard: str, variables: list[str]) -> bool:
        source = self._parties.source_of(guard)
        return self._flow.subject(source) in variables or source in map(self._parties.source_of, variables)

    async def _contents(self, step: Step) -> list[Step]:
        """Gives a write that puts something there to be seen, or to be overwritten."""
        flow, parties, writes = self._flow, self._parties, list[Step | None]()
        if not step.only_reads:
            sets = step.method == "PUT" and not step.creates and any(let.is_new for let in step.lets.values())
            writes += [copies.again(flow, step)] if sets else []
        elif not (step.is_graphql or step.path.rstrip("/").endswith("}")) or not any(
            map(parties.maker_of, flow.resources(step))
        ):
            steps = (
                one for one in flow.walkthrough.steps if one.method in ("POST", "PUT") and not one.answer.is_a_refusal
            )
            alike = [one for one in steps if collection_of(one.operation) == collection_of(step.operation)]
            alike = [one for one in alike if not (one.signs_in or self._track.permits.refusal(one))]
            for model in sorted(alike, key=lambda one: shape_of(one.path) != shape_of(step.path))[:2]:
                is_inside = any(map(parties.maker_of, flow.resources(step)))
                same = model if model.user == step.user else copies.remade(flow, model, user=step.user)
                writes.append(copies.moved(flow, model, step, step.user) if is_inside else same)
        for write in filter(None, writes):
            is_apart = parties.involved(write) | parties.named_in(write) <= parties.involved(step)
            if (is_apart or flow.is_own(step.user)) and (
                await self._track.replay.probe(step, [write, copies.twice(step)])
            ).serves(write):
                return [write]
        return []

    async def _send(self, attempts: Attempts, contents: list[Step], tries: list[_Try]) -> list[Attempt]:
        """Most tries are refused and change nothing, so they share one set-up. If that is not so, each gets its own."""
        if not tries:
            return []
        step, sent = attempts.step, [one.sent for one in tries]
        reads = [copies.twice(step)] if step.only_reads else await self._reads_around(step)
        # The owner reads twice before a write, so that what changes by itself is known.
        first, last = ([copies.twice(read) for read in reads if not step.only_reads] for _ in "ab")
        for pause in (0, _SECONDS_BEFORE_A_RETRY):
            await asyncio.sleep(pause)
            run = await self._track.replay.probe(step, [*contents, *first, *reads, *sent, *last])
            answers = [run.response(one) for one in sent]
            if sent[1:] or answers[0] is None or answers[0].status not in _UNAVAILABLE:
                break
        changed = {}
        for earlier, read, later in zip(first, reads, last, strict=False):
            if run.serves(read):
                noise = frozenset(changes(run.response(earlier), run.response(read)))
                changed[read, later] = changes(run.response(read), run.response(later), noise)
        owners = reads[0] if step.only_reads else None
        made = [
            Attempt(step, one.sent, contents, run, answer, one.swapped, one.is_whole, owners, changed, one.tenant)
            for one, answer in zip(tries, answers, strict=True)
            if answer and answer.status not in _UNAVAILABLE
        ]
        may_have_written = any(changed.values()) or any(one.is_served or one.response.status >= 500 for one in made)
        if sent[1:] and (len(made) < len(sent) or (may_have_written and not step.only_reads)):
            return [attempt for one in tries for attempt in await self._send(attempts, contents, [one])]
        if not made:
            who = self._parties.mention_of(sent[0].user)
            failed = f"the try by {who} failed: {self._why_not(run, sent[0])}"
            attempts.failures.append(f"{who} got {answers[0].status}" if answers[0] else failed)
        attempts.made += made
        return made

    async def _reads_around(self, step: Step) -> list[Step]:
        """Gives the reads of its resources, and those that show what it does when its owner sends it."""
        witnesses = self._track.witnesses
        seen = await witnesses.of(step, self._track.replay)
        telling = [read for key, read in witnesses.candidates(step) if key in seen][:_MOST_READS]
        reads = (*list(witnesses.homes(step).values())[:_MOST_HOMES], *telling)
        return list({repr((read.user, self._flow.request_of(read))): read for read in reads}.values())
