"""Runs a block's lanes one request at a time, for an interleaving or a serial control."""

import asyncio

from gauntlet.drone.client import Client
from gauntlet.drone.halting import Halted
from gauntlet.drone.row_log import RowLog
from gauntlet.drone.variables import merge_variables
from gauntlet.plan.program import Interleave, Race, Turn
from gauntlet.plan.templates import Scope
from gauntlet.trace.model import Round


async def take_turns(
    block: Race | Interleave, client: Client, scope: Scope, record: Round, pause_s: float = 0, log: RowLog | None = None
) -> None:
    """Follows the round's schedule. A lane that halts stops, and the others go on, as they would in a race.

    `pause_s` comes between a request that writes and the next.
    """
    copies = [(index, copy) for index, lane in enumerate(block.lanes) for copy in range(lane.copies)]
    scopes = {
        (index, copy): client.lane_scope(scope, copy, racer if isinstance(block, Race) else None)
        for racer, (index, copy) in enumerate(copies)
    }
    turns = [(index, copy, step) for index, copy in copies for step in range(block.lanes[index].barrier_at)]
    turns += [(turn.lane, turn.copy, turn.lane_step) for turn in record.schedule if turn.step_index == block.step_index]
    halts: dict[tuple[int, int], Halted] = {}
    try:
        wrote = False
        for index, copy, step in turns:
            if (index, copy) in halts:
                continue
            call = block.lanes[index].calls[step]
            if wrote and pause_s and not call.until:
                await asyncio.sleep(pause_s)
            if isinstance(block, Race) and step == block.lanes[index].barrier_at:
                for user in client.users.values():
                    user.close_idle_connections()  # like a racer, it may meet any worker
            is_racing = step >= block.lanes[index].barrier_at
            wrote = (is_racing and not call.request.only_reads) or (wrote and call.until is not None)
            if log and is_racing:
                await log.before_a_turn(Turn(block.step_index, index, copy, step))
            try:
                await client.call(call, scopes[index, copy], record)
            except Halted as stop:
                if stop.halt.cause == "no_response":
                    raise
                halts[index, copy] = stop
    finally:
        merge_variables(block.lanes, block.step_index, scope, record)
    if halts:
        raise next(iter(halts.values()))
