"""The service of one example. It answers in virtual time, and keeps a record of each race."""

import asyncio
import contextlib
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gauntlet.drone.failures import Dropped
from tests.judge.serial.generated.noise import Noise
from tests.judge.serial.generated.pages import Pages, error
from tests.judge.serial.generated.plans import ELSEWHERE
from tests.judge.serial.generated.states import kind_of
from tests.judge.serial.generated.truth import Racer, RaceRecord

_THROTTLED_SHARE = 0.03
# How far the first writer must have got, for a window that lanes started together cannot hit.
_LATE_WINDOW = (0.3, 0.85)


class Request(NamedTuple):
    method: str
    path: str
    body: Any
    # These two only file the request in the record, and pick the dice that decide a hit.
    run: int
    stage: str


@dataclass(eq=False)
class _Work:
    started: float
    seconds: float
    done: asyncio.Event = field(default_factory=asyncio.Event)


class Service:
    def __init__(self, example, names):
        self._example, self.kind, self.noise = example, kind_of(example), Noise(example)
        self._pages = Pages(example, names, self.noise)
        self._timing, self._throttle = example.dice("timing"), example.dice("throttle")
        self._states = dict.fromkeys(("main", ELSEWHERE), self.kind.initial(None))
        self._last_written = None
        self._working = defaultdict(list)
        self._lock = asyncio.Lock()
        self.jobs = []
        self.races = {}

    async def answer(self, request):
        if request.path == "/graphql":
            variables = request.body["variables"]
            return await self._race(request, str(variables["key"]), variables["argument"])
        key = "".join(request.path.split("/")[2:3])
        if request.stage == "race":
            return await self._race(request, key, request.body and request.body["argument"])
        await asyncio.sleep(self._seconds(3))
        return self._read(request, key) if request.method == "GET" else self._open(key)

    def _open(self, key):
        key = key or (len(self._states) - 1 if self._example.freshness == "serial_id" else self.noise.token())
        self._states[str(key)] = self.kind.initial(self._last_written)
        self.noise.note_opening(key)
        return self._pages.opened(key)

    def _read(self, request, key):
        if self._example.flaw == "read_refused":
            return error(self._example.dice("refusal").choice((401, 403, 404)), "not for you")
        if self._is_throttled():
            return error(429, "slow down")
        if request.stage == "after" and key != ELSEWHERE and request.run in self.races:
            self.races[request.run].state_was_read = True
        return self._view(key, self._states[key])

    def _view(self, key, state):
        return self._pages.view(self._as_shown(key), self.kind.show(state))

    def _as_shown(self, key):
        return int(key) if self._example.freshness == "serial_id" and key.isdigit() else key

    async def _race(self, request, key, argument):
        example, racer = self._example, Racer(argument)
        race = self.races.setdefault(request.run, RaceRecord(self._states[key], self._states[key]))
        race.racers.append(racer)
        # With no later step, the serial numbers in the writers' answers are the state. Counts from 1 need `observe`.
        race.state_was_read |= example.state == "sequence" and not example.reads_after and self.kind.numbers_go_on
        hits = example.dice(f"hit {request.run}").random() < example.hit_rate
        if example.flaw == "racers_refused" or self._is_throttled():
            racer.ending = "aborted"
            return error(403, "not for you") if example.flaw == "racers_refused" else error(429, "slow down")
        if argument is None:
            return await self._racing_read(key, racer, hits)
        if example.guard in ("409", "graphql") and hits and self._is_mid_request(key):
            racer.ending = "aborted"
            return self._pages.refusal(409, "try again")
        if example.background_ms:
            return await self._defer(key, race, racer, hits)
        async with self._lock if example.guard == "lock" else contextlib.nullcontext():
            return await self._write(key, race, racer, hits, self._seconds(example.work_ms))

    async def _racing_read(self, key, racer, hits):
        seconds = self._seconds(self._example.work_ms) * self._timing.uniform(0.1, 1.5)
        with self._at_work((key, "reading"), seconds):
            await asyncio.sleep(seconds)
        if self._working[key, "reading"]:
            self.noise.note_contention()
        state = self._states[key]
        if self._example.anomaly == "wrong_read" and hits and self._working[key]:
            state = self.kind.torn(state)
        racer.ending, racer.saw = "served", self.kind.show(state)
        return self._view(key, state)

    async def _defer(self, key, race, racer, hits):
        with self._at_work((key, "accepting"), self._seconds(self._example.work_ms)) as work:
            await asyncio.sleep(work.seconds)
        seconds = self._seconds(self._example.background_ms)
        self.jobs.append(asyncio.create_task(self._write(key, race, racer, hits, seconds)))
        return self._pages.receipt(202, {})

    async def _write(self, key, race, racer, hits, seconds):
        stale, rival = self._states[key], self._rival(key) if hits else None
        with self._at_work(key, seconds):
            await asyncio.sleep(seconds)
            if rival:
                await rival.done.wait()
        anomaly, state = self._example.anomaly if rival else None, self._states[key]
        if anomaly in ("no_answer", "missing_success", "server_error"):
            return await self._fail(racer, anomaly)
        is_stale = anomaly in ("wrong_state", "extra_success")
        if not self.kind.allows(stale if is_stale else state, racer.argument):
            racer.ending = "refused"
            return self._pages.refusal(self._example.dice("refusal").choice((400, 409, 422)), "none left")
        if is_stale:
            state = self.kind.change_from_stale(state, stale, racer.argument)
        else:
            state = self.kind.change(state, racer.argument)
        self._states[key] = self._last_written = race.after = state
        self.noise.note_write(self._as_shown(key), self.kind.rows(state))
        racer.ending = "served"
        return self._pages.receipt(200, self.kind.receipt(state))

    async def _fail(self, racer, anomaly):
        if anomaly == "no_answer":
            if self._example.seed % 2:
                await asyncio.Event().wait()
            raise Dropped
        racer.ending = "server_error" if anomaly == "server_error" else "refused"
        return error(500, "deadlock") if anomaly == "server_error" else error(404, "no such thing")

    def _rival(self, key):
        """The write under way that a new one collides with."""
        now, (earliest, latest) = asyncio.get_running_loop().time(), _LATE_WINDOW
        for work in self._working[key]:
            if not self._example.needs_offsets or earliest < (now - work.started) / work.seconds < latest:
                return work
        return None

    def _is_mid_request(self, key):
        return bool(self._working[(key, "accepting") if self._example.background_ms else key])

    @contextlib.contextmanager
    def _at_work(self, subject, seconds):
        if self._working[subject]:
            self.noise.note_contention()
        work = _Work(asyncio.get_running_loop().time(), seconds)
        self._working[subject].append(work)
        try:
            yield work
        finally:
            self._working[subject].remove(work)
            work.done.set()

    def _is_throttled(self):
        return "throttle" in self._example.noises and self._throttle.random() < _THROTTLED_SHARE

    def _seconds(self, milliseconds):
        return milliseconds * self._timing.uniform(0.85, 1) / 1000
