"""A project: the folder whose `.gauntlet/` holds the config and the store."""

import asyncio
import importlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, Self

from pydantic import Field

from gauntlet.drone.budget import Progress
from gauntlet.engine.conclusion import Execution
from gauntlet.engine.result import Result
from gauntlet.errors import InputError, StoreError
from gauntlet.plan.config import FOLDER, Config, load_config
from gauntlet.plan.fields import UserHeaders
from gauntlet.plan.loading import Loader, Overrides
from gauntlet.plan.problems import Strict, validate
from gauntlet.plan.program import Program
from gauntlet.store.cookbook import ProjectCookbook
from gauntlet.store.database import StoreFile
from gauntlet.store.executions import Executions
from gauntlet.store.migrations import MIGRATIONS
from gauntlet.store.scans import Scans
from gauntlet.weapons.loader import Arsenal, load_weapons

if TYPE_CHECKING:
    from gauntlet.engine.runner import Engine

STORE_NAME = "store.sqlite3"
_RUNNER = "gauntlet.engine.runner"
_MOST_REPLICAS = 64
_COMPILED_IN_A_TURN = 2


class Aim(NamedTuple):
    """Where a call sends its plans, and as whom. It is not checked yet."""

    url: str
    user_headers: Any = None
    replicas: Any = None
    # The service's database, in the place of the config's, and the user's consent to one that is not on loopback.
    database: str | os.PathLike[str] | None = None
    yes: bool = False


class _Supplied(Strict):
    user_headers: UserHeaders
    replicas: Annotated[list[str], Field(max_length=_MOST_REPLICAS)]


class Project:
    def __init__(self, root: str | os.PathLike[str] | None = None) -> None:
        self.root = Path(root or os.environ.get("CLAUDE_PROJECT_DIR") or Path.cwd()).absolute()
        self.database = StoreFile(self.root / FOLDER / STORE_NAME, MIGRATIONS)
        self.executions = Executions(self.database, self.config)
        self.scans = Scans(self.database)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    def config(self, variables: dict[str, Any] | None = None) -> Config:
        """Read for each call, so that an edit needs no restart. `variables` override its `vars`."""
        if not self.root.is_dir():
            raise InputError(f"The project folder {self.root} does not exist.")
        return load_config(self.root, variables)

    def weapons(self, weapons_path: str | None = None) -> Arsenal:
        return load_weapons(self.root, weapons_path)

    def loader(self, config: Config, overrides: Overrides | None = None, *, local: bool = True) -> Loader:
        return Loader(
            config, self.root if local else None, overrides, ProjectCookbook(self.root, self.database, config)
        )

    async def compile(
        self, plans: Sequence[Any], config: Config, *, single: bool = False, local: bool = False
    ) -> list[Program]:
        """Only `local` plans may name files: over MCP, an Attacker could read the blockers that way."""
        if not plans:
            raise InputError("There are no plans. Give at least one.")
        programs, loader = [], self.loader(config, local=local)
        for index, plan in enumerate(plans):
            if index % _COMPILED_IN_A_TURN == 1:
                await asyncio.sleep(0)  # other calls go on meanwhile
            if not isinstance(plan, os.PathLike):
                programs += loader.from_value(plan, what=f"plans[{index}]" if len(plans) > 1 else "The plan")
            elif len(found := loader.from_paths([Path(plan)])) == 1:
                programs += found[0]
            else:
                raise InputError(f"{plan} holds {len(found)} plans, and one was expected. Give each its own file.")
        if single and len(programs) > 1:
            raise InputError(
                f"The plan's for_each makes {len(programs)} plans, and this gives one result. Use execute_plans."
            )
        return programs

    async def aim(self, aim: Aim, config: Config, progress: Progress | None = None) -> "Engine":
        # aiohttp is slow to import. The server must start quickly, and answer other calls meanwhile.
        if _RUNNER not in sys.modules:
            await asyncio.to_thread(importlib.import_module, _RUNNER)
        from gauntlet.engine import guest, runner

        given = {"user_headers": aim.user_headers or {}, "replicas": aim.replicas or []}
        supplied = validate(_Supplied, given, "The call", echo=False)
        key = await asyncio.to_thread(self.executions.fingerprint_key)
        url = None if aim.database is None else os.fspath(aim.database)
        invitation = guest.invitation_to(url, config, self.root, aim.yes)
        return await runner.aim([aim.url, *supplied.replicas], config, supplied.user_headers, key, progress, invitation)

    async def execute(
        self,
        aim: Aim,
        plans: Sequence[Any],
        concurrency: int | None = None,
        progress: Progress | None = None,
        *,
        single: bool = False,
        local: bool = False,
    ) -> list[Result]:
        config = self.config()
        programs = await self.compile(plans, config, single=single, local=local)
        engine = await self.aim(aim, config, progress)
        return await engine.execute_all(programs, concurrency, self.keep)

    async def keep(self, execution: Execution) -> None:
        """The requests cannot be taken back, so the verdict is given even if it cannot be stored."""
        try:
            await self.executions.keep(execution)
        except StoreError as error:
            execution.result.warnings.insert(0, f"This execution was not stored, so it cannot be cited. {error}")
