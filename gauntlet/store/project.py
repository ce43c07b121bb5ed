"""A project: the folder whose `.gauntlet/` holds the config and the store."""

import asyncio
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from gauntlet.drone.budget import Progress
from gauntlet.engine.conclusion import Execution
from gauntlet.engine.result import Result
from gauntlet.errors import InputError, StoreError
from gauntlet.plan.compiler import compile_plan, load_programs
from gauntlet.plan.config import FOLDER, Config, load_config
from gauntlet.plan.fields import UserHeaders
from gauntlet.plan.problems import Strict, validate
from gauntlet.plan.program import Program
from gauntlet.store.database import Database
from gauntlet.store.executions import Executions
from gauntlet.store.migrations import MIGRATIONS
from gauntlet.weapons.loader import Arsenal, load_weapons

if TYPE_CHECKING:
    from gauntlet.engine.runner import Engine

STORE_NAME = "store.sqlite3"


class _Supplied(Strict):
    user_headers: UserHeaders


class Project:
    def __init__(self, root: str | os.PathLike[str] | None = None) -> None:
        self.root = Path(root or os.environ.get("CLAUDE_PROJECT_DIR") or Path.cwd()).absolute()
        self.database = Database(self.root / FOLDER / STORE_NAME, MIGRATIONS)
        self.executions = Executions(self.database)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    def config(self) -> Config:
        """Read for each call, so that an edit needs no restart."""
        if not self.root.is_dir():
            raise InputError(f"The project folder {self.root} does not exist.")
        return load_config(self.root)

    def weapons(self, weapons_path: str | None = None) -> Arsenal:
        return load_weapons(self.root, weapons_path)

    def compile(self, plans: Sequence[Any], config: Config) -> list[Program]:
        if not plans:
            raise InputError("There are no plans. Give at least one.")
        programs = []
        for index, plan in enumerate(plans):
            if not isinstance(plan, os.PathLike):
                programs.append(compile_plan(plan, config, what=f"plans[{index}]" if len(plans) > 1 else "The plan"))
            elif len(found := load_programs(Path(plan), config)) == 1:
                programs += found
            else:
                raise InputError(f"{plan} holds {len(found)} plans, and one was expected. Give each its own file.")
        return programs

    async def aim(self, url: str, config: Config, user_headers: Any, progress: Progress | None = None) -> "Engine":
        from gauntlet.engine.runner import aim  # aiohttp is slow to import, and the server must start quickly

        supplied = validate(_Supplied, {"user_headers": user_headers or {}}, "The call", echo=False)
        key = await asyncio.to_thread(self.executions.fingerprint_key)
        return await aim(url, config, supplied.user_headers, key, progress)

    async def execute(
        self,
        url: str,
        plans: Sequence[Any],
        user_headers: Any = None,
        concurrency: int | None = None,
        progress: Progress | None = None,
    ) -> list[Result]:
        config = self.config()
        programs = self.compile(plans, config)
        engine = await self.aim(url, config, user_headers, progress)
        return await engine.execute_all(programs, concurrency, self.keep)

    async def keep(self, execution: Execution) -> None:
        """The requests cannot be taken back, so the verdict is given even if it cannot be stored."""
        try:
            await asyncio.to_thread(self.executions.save, execution)
        except StoreError as error:
            execution.result.warnings.insert(0, f"This execution was not stored, so it cannot be cited. {error}")
