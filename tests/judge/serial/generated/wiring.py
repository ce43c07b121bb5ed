"""Connects the real drone to a generated service. Any one experiment can be made to return no information."""

import asyncio
import contextlib
import json
from unittest.mock import patch

from yarl import URL

from gauntlet.drone.client import Client
from gauntlet.drone.target import Target
from tests.judge.serial.generated.pages import json_response
from tests.judge.serial.generated.service import Request
from tests.judge.serial.generated.virtual_time import now_ns

# Nothing is ever sent there.
_ORIGIN = "http://generated.invalid"
_ONE_WAY_SECONDS = 0.0002


class ServiceClient(Client):
    def __init__(self, program, budget, service, without):
        target = Target(URL(_ORIGIN), _ORIGIN, "", (), None, None)
        super().__init__(target, {name: {"X-User": name} for name in program.users}, budget)
        self._service, self._without = service, without
        self._race_index = program.races[0].step_index
        self._first_looks = {}
        self._control = None
        # By the id of what goes out, which is all that a seat knows of its request.
        self.begun = {}

    def begin(self, call, scope, record):
        pending = super().begin(call, scope, record)
        self.begun[id(pending.outgoing)], self._control = pending, record.control
        self._service.noise.is_frozen = self._without == "later_controls" and record.control is not None
        return pending

    async def send(self, pending):
        outgoing, exchange = pending.outgoing, pending.exchange
        past_the_race = exchange.step_index - self._race_index
        stage = "race" if past_the_race == 0 else "after" if past_the_race > 0 else "before"
        body = json.loads(outgoing.content) if outgoing.content else None
        async with asyncio.timeout(pending.call.request.timeout_s):
            await asyncio.sleep(_ONE_WAY_SECONDS)
            response = await self._service.answer(Request(outgoing.method, outgoing.path, body, exchange.round, stage))
            await asyncio.sleep(_ONE_WAY_SECONDS)
        return self._tampered(response, exchange) if stage == "after" else response, now_ns()

    def _tampered(self, response, exchange):
        control = self._control
        if self._without == "blank_control" and control and not control.schedule and not control.reads_only:
            return json_response(200, {"unlike": "any other answer"})
        if self._without == "second_looks":
            return self._first_looks.setdefault((exchange.round, exchange.step_index), response)
        return response


class _Release:
    sync = "last_byte"

    def __init__(self, client, keeps_offsets):
        self._client, self._keeps_offsets = client, keeps_offsets

    async def send(self, seat):
        await asyncio.sleep(seat.offset_ns / 1e9 if self._keeps_offsets else 0)
        seat.sent_ns, seat.released = now_ns(), True
        return await self._client.send(self._client.begun[id(seat.outgoing)])

    async def release(self):
        pass

    def close(self):
        pass


@contextlib.contextmanager
def drone_in_virtual_time(example, without):
    uniques = example.dice("unique")

    async def choose_release(race, seats, client):
        return _Release(client, keeps_offsets=without != "offsets")

    replacements = {
        "client.perf_counter_ns": now_ns,
        "race.choose_release": choose_release,
        "drone.new_unique": lambda: f"g{uniques.getrandbits(44):011x}",
        # A busy machine would otherwise move an extraction to a child process.
        "extraction._MOST_SECONDS_IN_PLACE": 600,
    }
    if without == "pauses":
        replacements["drone.pause_between_racers"] = lambda *_: 0
    with contextlib.ExitStack() as patches:
        for name, replacement in replacements.items():
            patches.enter_context(patch(f"gauntlet.drone.{name}", replacement))
        yield
