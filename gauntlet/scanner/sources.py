"""What a scan asks of a source of recipes, and two sources as one."""

import time
from collections.abc import Awaitable, Callable
from typing import Protocol

from gauntlet.scanner.bench import Bench
from gauntlet.scanner.recipes import Book, Miss
from gauntlet.scanner.traffic.source import TrafficSource

_SHARE_FOR_TRAFFIC = 0.3


class Source(Protocol):
    @property
    def operations(self) -> list[str]: ...
    @property
    def warnings(self) -> list[str]: ...
    @property
    def book(self) -> Book: ...

    def left_alone(self) -> dict[str, Miss]:
        """As far as it can tell without sending anything."""

    async def begin(self, bench: Bench, owner: str, other: str | None, tidy: Callable[[], Awaitable[None]]) -> None:
        """Raises InputError, and Stop."""

    async def learn(self, seconds: float) -> bool:
        """Goes on for about that time, and tells whether it has finished. Raises InputError."""

    async def finish(self) -> None:
        """Finds out how to delete what was made last. Raises Stop."""


class Both:
    """A document knows more operations, and the recording is asked for the writes that it did not reach."""

    def __init__(self, document: Source, traffic: TrafficSource) -> None:
        self._document, self._traffic = document, traffic
        self.operations = list(dict.fromkeys([*document.operations, *traffic.operations]))
        # What is found to fail later on is noted here.
        self._misses: dict[str, Miss] = {}

    @property
    def warnings(self) -> list[str]:
        return [*self._document.warnings, *self._traffic.warnings]

    @property
    def book(self) -> Book:
        ours, theirs = self._document.book, self._traffic.book
        for name, miss in (*ours.misses.items(), *theirs.misses.items()):
            if name not in self._misses or self._misses[name].left_alone:
                self._misses[name] = miss
        return Book([*ours.recipes, *theirs.recipes], self._misses)

    def left_alone(self) -> dict[str, Miss]:
        """By each source that knows it."""
        found = [(set(each.operations), each.left_alone()) for each in (self._traffic, self._document)]
        misses = found[0][1] | found[1][1]
        return {
            name: miss
            for name, miss in misses.items()
            if all(name in left or name not in known for known, left in found)
        }

    async def begin(self, bench: Bench, owner: str, other: str | None, tidy: Callable[[], Awaitable[None]]) -> None:
        """The document's users may be those that the recording signs up."""
        for each in (self._traffic, self._document):
            await each.begin(bench, owner, other, tidy)

    async def learn(self, seconds: float) -> bool:
        started = time.monotonic()
        is_finished = await self._document.learn((1 - _SHARE_FOR_TRAFFIC / 2) * seconds)
        self._traffic.covered = {each.operation for each in self._document.book.writes}
        left = max(seconds - (time.monotonic() - started), _SHARE_FOR_TRAFFIC * seconds)
        return await self._traffic.learn(left) and is_finished

    async def finish(self) -> None:
        await self._document.finish()
        await self._traffic.finish()
