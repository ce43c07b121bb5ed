"""What a scan asks of a source of recipes, and two sources as one."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Protocol

from gauntlet.scanner.bench import Bench
from gauntlet.scanner.given import Given
from gauntlet.scanner.model import Route
from gauntlet.scanner.recipes import Book
from gauntlet.scanner.safety import Gate
from gauntlet.scanner.traffic.source import NEVER_SERVED, TrafficSource

_SHARE_FOR_TRAFFIC = 0.3


class Source(Protocol):
    @property
    def routes(self) -> list[Route]: ...
    @property
    def given(self) -> Given: ...
    @property
    def warnings(self) -> list[str]: ...
    @property
    def book(self) -> Book: ...

    async def begin(
        self, bench: Bench, gate: Gate, owner: str, other: str | None, tidy: Callable[[], Awaitable[None]]
    ) -> None:
        """Raises InputError, and Stop."""

    async def learn(self, seconds: float) -> bool:
        """Goes on for about that time, and tells whether it has finished. Raises InputError."""

    async def finish(self) -> None:
        """Finds out how to delete what was made last. Raises Stop."""


class Both:
    """A document knows more operations, and the recording is asked for the writes that it did not reach."""

    def __init__(self, document: Source, traffic: TrafficSource) -> None:
        self._document, self._traffic = document, traffic
        recorded = {route.operation: route for route in traffic.routes}
        self.routes = [_joined(route, recorded.pop(route.operation, None)) for route in document.routes]
        self.routes += recorded.values()
        self.given = document.given

    @property
    def warnings(self) -> list[str]:
        return [*self._document.warnings, *self._traffic.warnings]

    @property
    def book(self) -> Book:
        ours, theirs = self._document.book, self._traffic.book
        documented = {route.operation for route in self._document.routes}
        misses = {
            name: miss for name, miss in theirs.misses.items() if not (miss is NEVER_SERVED and name in documented)
        }
        misses |= {name: miss for name, miss in ours.misses.items() if not (miss.left_alone and name in misses)}
        return Book([*ours.recipes, *theirs.recipes], misses)

    async def begin(
        self, bench: Bench, gate: Gate, owner: str, other: str | None, tidy: Callable[[], Awaitable[None]]
    ) -> None:
        """The document's users may be those that the recording signs up."""
        for each in (self._traffic, self._document):
            await each.begin(bench, gate, owner, other, tidy)

    async def learn(self, seconds: float) -> bool:
        started = time.monotonic()
        is_finished = await self._document.learn((1 - _SHARE_FOR_TRAFFIC / 2) * seconds)
        self._traffic.covered = {each.operation for each in self._document.book.writes}
        left = max(seconds - (time.monotonic() - started), _SHARE_FOR_TRAFFIC * seconds)
        return await self._traffic.learn(left) and is_finished

    async def finish(self) -> None:
        await self._document.finish()
        await self._traffic.finish()


def _joined(documented: Route, recorded: Route | None) -> Route:
    if recorded is None:
        return documented
    return replace(
        documented,
        is_recorded=recorded.is_recorded,
        promises_a_create=documented.promises_a_create or recorded.promises_a_create,
        references=documented.references | recorded.references,
        is_about_an_own_account=recorded.is_about_an_own_account,
        harmless_words=recorded.harmless_words,
    )
