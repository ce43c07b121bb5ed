"""The commands that a page offers for copying."""

import shlex
from dataclasses import dataclass

from gauntlet.engine.given_headers import given_headers
from gauntlet.engine.result import Result
from gauntlet.plan.config import Config
from gauntlet.plan.model import Plan
from gauntlet.trace.model import Trace


@dataclass(frozen=True, slots=True)
class Aiming:
    """The flags that aim a command at the service of an execution."""

    urls: list[str]
    database: list[str]
    # The names of the headers of each user who had some, and whom the config lacks.
    headers: dict[str, list[str]]

    def command(self, *words: str, takes_headers: bool = True) -> str:
        """A command takes one user's headers. Their values are never stored, so they are left to be filled in."""
        flags = [word for url in self.urls for word in ("--url", url)] + self.database * ("--database" not in words)
        for user, names in list(self.headers.items())[: int(takes_headers)]:
            flags += ["--as", user, *(word for name in names for word in ("-H", f"{name}: ..."))]
        return shlex.join(["gauntlet", *words, *flags])


def aiming_of(result: Result, trace: Trace, plan: Plan, config: Config) -> Aiming:
    urls = [origin + trace.base_path for origin in (trace.origin, *trace.replicas)]
    given = {user: names for user, names in given_headers(trace, plan).items() if user not in config.headers}
    return Aiming(urls, ["--database", "DATABASE_URL"] if result.forced else [], given)
