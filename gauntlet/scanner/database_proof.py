"""Proves that the service writes to the given database, before a scan counts on rewinding to undo anything.

Only writes that are safe without a database are sent, until one of them shows in its rows. Where there is no such
write, a read that waits for as long as the database is locked is proof too.
"""

import asyncio
import contextlib
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from gauntlet.database.attribution import is_the_work_of
from gauntlet.database.rewinding import Rewinder
from gauntlet.engine.runner import Engine
from gauntlet.errors import InputError
from gauntlet.plan.compiler import compile_plan
from gauntlet.plan.freshness import READS
from gauntlet.plan.steps import Written
from gauntlet.scanner import harmful
from gauntlet.scanner.events import Began, Tell
from gauntlet.scanner.explorer.explorer import Explorer
from gauntlet.scanner.handout import plan_for
from gauntlet.scanner.model import Miss
from gauntlet.scanner.opening import Sources
from gauntlet.scanner.preflight import check_that_it_answers
from gauntlet.scanner.safety import Gate
from gauntlet.scanner.sender import Sender, Stop
from gauntlet.scanner.track import Track
from gauntlet.scanner.walkthrough import Step
from gauntlet.trace.model import Exchange, Trace
from gauntlet.trace.rows import net_changes
from gauntlet.trace.served import is_served

_SHARE_OF_THE_TIME, _LAST_SECONDS = 0.25, 10
# A sign-up or a login may be kept elsewhere, and each write is sent several times.
_MOST_UNSEEN_WRITES = 100
_MOST_PLANS = 3
_SECONDS_TO_STALL, _SECONDS_TO_LOCK = 0.5, 0.05


class _WatchingSender(Sender):
    """Before it sends more, it looks for the last writes in the database. It ends once it has found one."""

    def __init__(self, engine: Engine, rewinder: Rewinder) -> None:
        super().__init__(engine)
        assert engine.guest
        self.database, self._rewinder, self._mark = engine.guest.database, rewinder, rewinder.start
        self._writes: list[Exchange] = []
        self._unseen, self._has_seen_rows = 0, False
        # The requests that have created something.
        self.made: dict[str, None] = {}
        self.is_proved = self._is_done = False

    @contextlib.contextmanager
    def session(self, engine: Engine, seconds: float) -> Iterator[tuple[Engine, list[Trace]]]:
        with super().session(engine, seconds) as (limited, traces):
            yield limited, traces
        sent = (each for trace in traces for each in trace.exchanges())
        self._writes += [each for each in sent if each.method not in READS and is_served(each)]

    async def get_ready(self, operations: Collection[str]) -> Miss | None:
        if not self._is_done:
            await self.look()
            if self.is_proved or self._unseen >= _MOST_UNSEEN_WRITES:
                self.end("it has looked for its writes")
                raise Stop
        return await super().get_ready(operations)

    def go_on(self) -> None:
        """From now on, nothing that it sees ends it."""
        self._is_done, deadline = True, self.engine.budget.deadline
        self.reopen(_LAST_SECONDS)
        self.engine.budget.deadline = deadline

    async def look(self) -> None:
        if not (writes := self._writes):
            return
        since, self._writes, self._mark = self._mark, [], await self._rewinder.mark()
        rows = [row for statement in await self.database.changes(since) or () for row in net_changes([statement])]
        self._unseen, self._has_seen_rows = self._unseen + len(writes), self._has_seen_rows or bool(rows)
        self.made |= {self.redacted(f"{each.method} {each.path}"): None for each in writes if each.result == "201"}
        self.is_proved |= any(
            is_the_work_of(each.path, each.request_body, each.response, rows, self._rewinder.busy)
            for each in writes
            if each.response
        )

    async def try_reads(self, plans: Sequence[Written]) -> None:
        """Sends each with the database free and locked by turns, so that a chance delay proves nothing."""
        for plan in () if self.is_proved else plans:
            for is_locked in (False, True) * 2:
                if await self._is_held_up(plan, is_locked) != is_locked:
                    break
            else:
                self.is_proved = True
                return

    async def _is_held_up(self, plan: Written, is_locked: bool) -> bool:
        stalling = asyncio.ensure_future(self.database.stall(_SECONDS_TO_STALL) if is_locked else asyncio.sleep(0))
        try:
            await asyncio.sleep(_SECONDS_TO_LOCK)
            start = time.monotonic()
            has_failed = any(each.result.startswith("5") for each in await self.send(plan))
            return has_failed or time.monotonic() - start > _SECONDS_TO_STALL / 2
        finally:
            await stalling

    async def send(self, plan: Written) -> list[Exchange]:
        with contextlib.suppress(InputError, Stop):
            await super().get_ready(())
            with self.session(self.engine, _SHARE_OF_THE_TIME * self.seconds_left) as (limited, traces):
                await limited.probe(compile_plan(plan, self.engine.config), traces.append)
            return [each for trace in traces for each in trace.exchanges()]
        return []

    @property
    def is_refuted(self) -> bool:
        """A write that creates nothing, such as a login, may well change no row."""
        return bool(self.made) and not self._has_seen_rows


async def prove(
    sources: Sources, gate: Gate, rewinder: Rewinder, project: Path, tell: Tell
) -> tuple[list[str], Counter[str]]:
    """Without proof it abandons the database, and gives the harm that its tries did and what they left behind.

    The `gate` must not count on rewinding. Raises InputError.
    """
    tell(Began("Checking the database"))
    sender, tracks = _WatchingSender(sources.engine, rewinder), list[Track]()
    async with rewinder.request():
        try:
            with sender.for_at_most(_SHARE_OF_THE_TIME * sender.seconds_left):
                await _reach_writes(sources, sender, gate, project, tracks)
            await sender.look()
            sender.go_on()
            await sender.try_reads(_plans(tracks, _is_a_list))
        finally:
            await sender.look()
            if not sender.is_proved:
                rewinder.is_abandoned = True
                await _clean_up(sender, tracks)
    if sender.is_proved:
        await rewinder.go(rewinder.start)
        return [], Counter()
    sources.warnings += [_without_proof(sender), *harmful.remember(project, gate)]
    return list(gate.harm.values()), sum((track.replay.litter.left for track in tracks), Counter())


async def _reach_writes(sources: Sources, sender: Sender, gate: Gate, project: Path, tracks: list[Track]) -> None:
    """Races nothing, and tells of nothing, since the scan itself will do it all again. Raises Stop."""
    for walkthrough in sources.walkthroughs:
        tracks.append(track := Track(walkthrough, sender, gate, None, lambda _: None))
        await check_that_it_answers(track)
        for site in track.sites():
            await track.open(site)
    if document := sources.document:
        tracks.append(track := Track(document.empty_walkthrough(sources.users), sender, gate, None, lambda _: None))
        explorer = Explorer(document, track, sources.users, project, lambda _: None)
        await explorer.begin()
        # That the owner may send no safe write says nothing of those that the database will allow.
        with contextlib.suppress(InputError):
            await explorer.explore(sender.seconds_left)


def _without_proof(sender: _WatchingSender) -> str:
    so = "so the scan rewound nothing, and sent only what it may without a database"
    if sender.is_refuted:
        return f"The service's writes change no row in {sender.database.name}, {so}. Check --database."
    return (
        f"No request that is safe by itself showed in {sender.database.name}, {so}. If that is the service's database, "
        "give the scan your tests, or --disposable."
    )


async def _clean_up(sender: _WatchingSender, tracks: list[Track]) -> None:
    sender.go_on()
    with sender.for_at_most(sender.seconds_left):
        for track in tracks:
            await track.replay.sweep(once_more=True)


def for_a_recheck(engine: Engine, tracks: Sequence[Track]) -> dict[str, Any]:
    """Gives what a scan stores for `prove_again`."""
    assert engine.guest
    writes, reads = _plans(tracks, lambda step: step.creates or step.signs_in), _plans(tracks, _is_a_list)
    return {"database": {"name": engine.guest.database.name, "writes": writes, "reads": reads}}


def _is_a_list(step: Step) -> bool:
    return step.only_reads and "{" not in step.operation


def _plans(tracks: Sequence[Track], is_wanted: Callable[[Step], bool]) -> list[Written]:
    """Gives plans whose writes only sign in, or make a thing that names no other."""
    found: dict[str, tuple[Track, Step]] = {}
    for track in tracks:
        for step in filter(is_wanted, track.flow.walkthrough.steps):
            is_new = (step.only_reads or step.operation in track.runner.first_answers) and step.operation not in found
            if is_new and all(_stands_apart(track, one) for one in (step, *track.flow.slice([step]))):
                found[step.operation] = track, step
    best = sorted(found.values(), key=lambda pair: not pair[1].signs_in)[:_MOST_PLANS]
    return [plan_for(track, step, (), "It shows that the service uses the database.") for track, step in best]


def _stands_apart(track: Track, step: Step) -> bool:
    names_something = step.names_an_older_resource or track.flow.resources(step)
    is_harmless = step.only_reads or step.signs_in or (step.creates and not names_something)
    return is_harmless and not (step.answer.is_a_refusal or track.permits.refusal(step))


async def prove_again(engine: Engine, rewinder: Rewinder, scan: dict[str, Any]) -> None:
    """Where no plan can tell, it trusts the very service and database that the stored scan had. Raises InputError."""
    sender, known = _WatchingSender(engine, rewinder), scan.get("database", {})
    async with rewinder.request():
        for plan in known.get("writes", ()):
            if not sender.is_proved:
                await sender.send(plan)
                await sender.look()
        await sender.try_reads(known.get("reads", ()))
    name, url = sender.database.name, engine.target.origin + engine.target.base_path
    if not sender.is_proved and (sender.is_refuted or (known.get("name"), scan["url"]) != (name, url)):
        rewinder.is_abandoned = True
        left = f" The check has left behind what it made with {', '.join(sender.made)}." if sender.made else ""
        raise InputError(
            f"Nothing shows that the service writes to {name}, and the plans of {scan['scan_id']} may change older "
            f"data. Check --database, or add --disposable.{left}"
        )
    await rewinder.go(rewinder.start)
