"""How much text goes to and from the roles in a scripted run of five weapons, in the first release and now.

Each side follows its own prompts against its own server, with the same plans on the same service. Everything counts
once for each context that it enters: the prompt, the tools' schemas, the brief, each call, each answer and the reply.
"""

import asyncio
import contextlib
import io
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from mcp import Client, StdioServerParameters

from gauntlet.demo import WEAPONS
from loadtests.harness import Faster, NotMeasured, Reference, Row
from loadtests.tokens.contexts import Cast
from loadtests.tokens.plans import ATTACKS
from loadtests.tokens.scripts import AsNow, AsReleased, Script

RELEASE = "1600a0c"
ROOT = Path(__file__).parents[2]


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as released:
        _check_out(released)
        for name, flags, expected in (("the demo service", [], "block"), ("its fixed twin", ["--fixed"], "pass")):
            before = asyncio.run(_play(AsReleased, Path(released), flags, expected))
            now = asyncio.run(_play(AsNow, ROOT, flags, expected))
            counts = f"{now.dispatches} dispatches, against {before.dispatches}"
            yield _row(
                f"Text in a run on {name} ({counts})", now.sizes.total(), before.sizes.total(), Faster(3, "less")
            )
            yield from (
                _row(f"  of the {role}", now.sizes[role], size, Reference()) for role, size in before.sizes.items()
            )


def _row(name: str, now: int, before: int, target: Faster | Reference) -> Row:
    return Row(name, "characters", now, before, RELEASE, target)


def _check_out(folder: str) -> None:
    done = subprocess.run(
        ["git", "archive", RELEASE, "gauntlet", "plugin/agents", "plugin/skills"], cwd=ROOT, capture_output=True
    )
    if done.returncode:
        raise NotMeasured(f"it needs a git clone that has commit {RELEASE}.")
    with tarfile.open(fileobj=io.BytesIO(done.stdout)) as archive:
        archive.extractall(folder, filter="data")


async def _play(script: type[Script], sources: Path, flags: list[str], expected: str) -> Cast:
    with tempfile.TemporaryDirectory() as project, _demo(flags) as url:
        (weapons := Path(project, ".gauntlet", "weapons")).mkdir(parents=True)
        for each in ATTACKS:
            shutil.copy(WEAPONS / f"{each}.yaml", weapons)
        # `-m` looks in the current folder first, so each side runs its own sources.
        server = StdioServerParameters(
            command=sys.executable, args=["-m", "gauntlet", "serve"], cwd=sources, env={"CLAUDE_PROJECT_DIR": project}
        )
        async with Client(server) as client:
            cast = Cast(client, sources / "plugin", await client.list_tools(), Counter())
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
