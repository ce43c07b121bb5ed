"""Waits for a service that is still starting."""

import asyncio
from collections.abc import Sequence

from gauntlet.drone.failures import FAILURES, classify
from gauntlet.drone.senders import send_through_session
from gauntlet.drone.target import Target, find_replicas
from gauntlet.drone.user import User
from gauntlet.errors import InputError
from gauntlet.plan.config import Config
from gauntlet.plan.request import Rendered, escape_path

MOST_SECONDS = 60
_PAUSE_SECONDS, _SECONDS_FOR_ONE = 0.1, 5


async def wait_until_ready(urls: Sequence[str], path: str, config: Config) -> str | None:
    """Why it gave up, if it did. Every replica must answer, with a status under 500."""
    if not path.startswith("/"):
        raise InputError("--wait-for takes a path that starts with /, such as /health.")
    deadline = asyncio.get_running_loop().time() + MOST_SECONDS
    for target in (await find_replicas(urls, config)).replicas:
        if last := await _wait_for_one(target, target.base_path + escape_path(path), deadline):
            return f"{target.origin} was not ready within {MOST_SECONDS} s, so no plan ran. At GET {path}, {last}."
    return None


async def _wait_for_one(target: Target, path: str, deadline: float) -> str | None:
    user = User(target, {})
    request = user.prepare(Rendered("GET", path, [], None), path)
    try:
        while True:
            try:
                response, _ = await send_through_session(user, request, _SECONDS_FOR_ONE, cap=1)
                if response.status < 500:
                    return None
                last = f"the last answer was {response.status}"
            except FAILURES as error:
                last = classify(error)[1]
            if asyncio.get_running_loop().time() >= deadline:
                return last
            await asyncio.sleep(_PAUSE_SECONDS)
    finally:
        await user.close()
