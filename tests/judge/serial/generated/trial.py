"""Runs one example through the real engine, and sets the truth beside the judgement."""

import asyncio
from datetime import UTC, datetime
from typing import NamedTuple

from gauntlet.drone.budget import Budget
from gauntlet.drone.drone import Drone
from gauntlet.engine.experiments import MOST_PASSES, run_controls, run_rounds
from gauntlet.judge.judgement import Judgement, judge
from gauntlet.plan.compiler import compile_plan
from gauntlet.plan.config import Config
from gauntlet.trace.model import Trace
from tests.judge.serial.generated.example import Example
from tests.judge.serial.generated.plans import plan_for
from tests.judge.serial.generated.service import Service
from tests.judge.serial.generated.states import started_at
from tests.judge.serial.generated.truth import Damage, damage_in
from tests.judge.serial.generated.virtual_time import VirtualLoop
from tests.judge.serial.generated.wiring import ServiceClient, drone_in_virtual_time


class Trial(NamedTuple):
    example: Example
    trace: Trace
    judgement: Judgement
    # By the number of the raced round.
    damage: dict[int, Damage]


def run_trial(example, names, without=None):
    """`without` names an experiment to take out."""
    with drone_in_virtual_time(example, without), asyncio.Runner(loop_factory=VirtualLoop) as runner:
        return runner.run(_run(example, names, without))


async def _run(example, names, without):
    config, service = Config(), Service(example, names)
    program = compile_plan(plan_for(example, names), config)
    client = ServiceClient(program, Budget(config.limits), service, without)
    try:
        drone = Drone(program, client, run_stress=None)
        drone.trace.started_at = datetime.fromtimestamp(started_at(example), UTC).isoformat(timespec="microseconds")
        await drone.set_up()
        await run_rounds(program, drone, _think, lambda: None)
        judgement = await _judge_with_controls(program, drone)
        await asyncio.gather(*service.jobs)
    finally:
        await client.close()
    return Trial(example, drone.trace, judgement, _damage(example, service, drone.trace))


async def _think(runs, function, *arguments):
    return function(*arguments)


async def _judge_with_controls(program, drone):
    for _ in range(MOST_PASSES):
        judgement = judge(program, drone.trace)
        if not judgement.wanted_controls or not drone.can_continue:
            return judgement
        await run_controls(drone, judgement.wanted_controls)
    return judge(program, drone.trace)


def _damage(example, service, trace):
    if example.background_ms and not example.waits:
        return {}  # such a service is always correct, and one round's work runs on into the next
    raced = [each.number for each in trace.rounds if each.number in service.races]
    return {number: damage for number in raced if (damage := damage_in(service.races[number], service.kind))}
