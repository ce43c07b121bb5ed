"""How much text goes to and from the roles in a scripted run of five weapons.

Everything counts once for each context that it enters: the prompt, the tools' schemas, the brief, each call, each
answer and the reply.
"""

import asyncio
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from gauntlet.demo import WEAPONS
from loadtests.harness import Limit, NotMeasured, demo
from loadtests.served import ROOT, serve
from loadtests.tokens.contexts import Cast
from loadtests.tokens.plans import ATTACKS
from loadtests.tokens.scripts import Script

MOST_CHARACTERS = 300_000


def measure() -> Iterator[Limit]:
    for name, flags, expected in (("the demo service", [], "block"), ("its fixed twin", ["--fixed"], "pass")):
        cast = asyncio.run(_play(flags, expected))
        name = f"Text in a run on {name} ({cast.dispatches} dispatches)"
        yield Limit(name, "characters", [cast.sizes.total()], MOST_CHARACTERS)


async def _play(flags: list[str], expected: str) -> Cast:
    with tempfile.TemporaryDirectory() as project, demo(*flags) as (url, _):
        (weapons := Path(project, ".gauntlet", "weapons")).mkdir(parents=True)
        for each in ATTACKS:
            shutil.copy(WEAPONS / f"{each}.yaml", weapons)
        async with serve(Path(project)) as served:
            cast = Cast(served, ROOT / "plugin", await served.client.list_tools(), Counter())
            outcome = await Script(cast, url).play()
    if outcome != expected:
        raise NotMeasured(f"the run ended in {outcome}, not {expected}.")
    return cast
