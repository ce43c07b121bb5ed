"""Keeps blockers out of all that the attacking side's tools take in and give back.

The server is not told who calls, so this goes by the tool. Even a service's answer can hold a blocker: a
development server may serve the weapon files, or list something that a holdout created.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from gauntlet.errors import GauntletError, InputError
from gauntlet.runs.ledger import Ledger
from gauntlet.runs.recording import LEAK
from gauntlet.server.roles import ROLES, TRAIN_SIDE
from gauntlet.store.project import Project


async def shielded(tool: str, arguments: dict[str, Any], project: Project, call: Callable[[], Awaitable[Any]]) -> Any:
    # list_weapons gives only what is public by design, and must work without a store.
    if not ROLES[tool] & TRAIN_SIDE or tool == "list_weapons":
        return await call()
    run_id = arguments.get("run_id")
    shield = await asyncio.to_thread(Ledger(project).shield, run_id if isinstance(run_id, str) else None)
    try:
        return shield.cover(await call())
    except GauntletError as error:
        # An error may quote the start of a bad value, which is too short for the shield to know.
        raise InputError(LEAK if run_id and shield.finds(arguments) else shield.cover(str(error))) from None
