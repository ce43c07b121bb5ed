"""How much text goes to and from the roles in a scripted run of five weapons, in the first release and now.

Each side follows its own prompts against its own server, with the same plans on the same service. Everything counts
once for each context that it enters: the prompt, the tools' schemas, the brief, each call, each answer and the reply.
"""

import asyncio
import contextlib
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from gauntlet.demo import WEAPONS
from loadtests.harness import Faster, NotMeasured, Reference, Row
from loadtests.served import RELEASE, ROOT, first_release, serve
from loadtests.tokens.contexts import Cast
from loadtests.tokens.plans import ATTACKS
from loadtests.tokens.scripts import AsNow, AsReleased, Script


def measure() -> Iterator[Row]:
    with first_release() as released:
        for name, flags, expected in (("the demo service", [], "block"), ("its fixed twin", ["--fixed"], "pass")):
            before = asyncio.run(_play(AsReleased, released, flags, expected))
            now = asyncio.run(_play(AsNow, ROOT, flags, expected))
            counts = f"{now.dispatches} dispatches, against {before.dispatches}"
            yield _row(
                f"Text in a run on {name} ({counts})", now.sizes.total(), before.sizes.total(), Faster(3, "less")
            )
            yield from (
                _row(f"  of the {role}", now.sizes[role], size, Reference()) for role, size in before.sizes.items()
            )


def _row(name: str, now: int, before: int, target: Faster | Reference) -> Row:
    return Row(name, "characters", [now], [before], RELEASE, target)


async def _play(script: type[Script], sources: Path, flags: list[str], expected: str) -> Cast:
    with tempfile.TemporaryDirectory() as project, _demo(flags) as url:
        (weapons := Path(project, ".gauntlet", "weapons")).mkdir(parents=True)
        for each in ATTACKS:
            shutil.copy(WEAPONS / f"{each}.yaml", weapons)
        async with serve(Path(project), sources) as served:
            cast = Cast(served, sources / "plugin", await served.client.list_tools(), Counter())
            outcome = await script(cast, url).play()
    if outcome != expected:
        raise NotMeasured(f"{script.__name__} ended in {outcome}, not {expected}.")
    return cast


@contextlib.contextmanager
def _demo(flags: list[str]) -> Iterator[str]:
    command = [sys.executable, "-m", "gauntlet", "demo", "--serve", "--port", "0", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield process.stdout.readline().split()[-1]
        finally:
            process.kill()
