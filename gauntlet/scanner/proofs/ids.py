"""Proves that an id which the explorer has guessed names the scan's own resource where it is sent."""

import itertools
import re
from collections.abc import Hashable, Iterator
from typing import Any, Literal

from gauntlet.plan.templates import REFERENCE, names_in
from gauntlet.scanner import markers
from gauntlet.scanner.lexicon import IDS, KEYS
from gauntlet.scanner.listings import rows_in
from gauntlet.scanner.model import PARAMETER, Route, shape_of
from gauntlet.scanner.proofs.probes import Probes
from gauntlet.scanner.reading import reading
from gauntlet.scanner.runner import ScriptRun
from gauntlet.scanner.templating import substituted
from gauntlet.scanner.walkthrough import Step
from gauntlet.scanner.words import last_stem, noun, stems, without_key
from gauntlet.trace.response import Response

# A read has shown the resource there, or the id is at least one that no older resource can have.
Proof = Literal["shown", "new"] | None
_ABSENT = (401, 403, 404, 410)
_UNGUESSABLE = re.compile(r"(?=.*[0-9])(?=.*[A-Za-z])\S{16,}|\S{32,}|\d{15,}")
_MOST_READS, _MOST_TRIES, _NEXT_IDS = 3, 3, 4
# So many resources are made, in about that time, to get past the ids of older ones. None may lie within the gap ahead.
_MOST_TO_MAKE, _SECONDS_TO_MAKE, _LEAST_GAP = 200, 5, 50


def is_unguessable(value: Any) -> bool:
    return _UNGUESSABLE.fullmatch(str(value)) is not None


class IdProofs:
    """All its work raises Stop."""

    def __init__(self, probes: Probes) -> None:
        self._probes, self._flow = probes, probes.flow
        self._places: dict[Hashable, Proof] = {}
        self._tenants: dict[Hashable, bool] = {}
        self._collisions: dict[Hashable, str | None] = {}
        # For each source of numbers, the last that it gave.
        self._last: dict[Hashable, int] = {}
        # The values of resources that stay until the end, since a database may give a deleted row's id out again.
        self.pinned: list[dict[str, Any]] = []

    def places(self, step: Step) -> Iterator[tuple[str, str]]:
        """Gives each variable in its path that names something, the outermost first, with the path up to it."""
        found = [match for match in REFERENCE.finditer(step.path) if not match[1] and self._flow.giver(match[2])]
        for match, following in itertools.zip_longest(found, found[1:]):
            # In /repos/{owner}/{name}, the owner that a resource's answer gives is only a part of its address.
            is_a_part = following and following.start() == match.end() + 1
            if not (is_a_part and self._flow.giver(match[2]) is self._flow.giver(following[2])):
                yield match[2], step.path[: match.end()]

    async def at(self, place: str, variable: str) -> Proof:
        """Says what shows that the variable which ends the path `place` names there what its giver has made."""
        if (key := (shape_of(place), self._source(variable))) not in self._places:
            self._places[key] = await self._at(place, variable)
        return self._places[key]

    async def is_a_tenant(self, step: Step, variable: str) -> bool:
        """Tells whether a read is served with that value in its header, and refused with nobody's."""
        flow, probes = self._flow, self._probes
        if (key := (step.operation, self._source(variable))) not in self._tenants:
            others = [route.path for route in probes.reads if route.has_a_tenant and not route.has_parameters]
            own = step.path.partition("/{")[0]
            paths = [path] if (path := probes.readable(own)) else others[:_MOST_READS]
            reads = [reading(flow, step, path) for path in paths]
            blind = [reading(flow, step, path) for path in paths]
            for read in blind:
                read.request = substituted(read.request, {variable: str(markers.UNLIKELY_IDS[0])})
            run = await probes.send([*reads, *blind])
            pairs = zip(reads, blind, strict=True)
            self._tenants[key] = any(run.serves(read) and not run.serves(other) for read, other in pairs)
        return self._tenants[key] and not await self.collision(variable)

    async def collision(self, variable: str) -> str | None:
        """Names a read under which the id is an older resource's, after trying to get past all such ids."""
        if (key := self._source(variable)) not in self._collisions:
            self._collisions[key] = await self._collision(variable)
        return self._collisions[key]

    def last_number(self, variable: str) -> int | None:
        """Is known once its collisions have been looked for."""
        return self._last.get(self._source(variable))

    async def may_collide_later(self, variable: str) -> bool:
        """Tells whether its ids count up towards those of older resources."""
        last = self.last_number(variable)
        return last is not None and any(number > last for number in await self._older_numbers(variable))

    async def own_resources_with(self, step: Step, number: object) -> dict[str, str]:
        """Gives the text of each of the scan's own resources, of any kind, that has that id."""
        paths = [PARAMETER.sub(str(number), route.path) for route in self._items]
        answers = {path: await self._probes.served(step, path) for path in paths}
        return {path: one.text for path, one in answers.items() if one and markers.PREFIX in one.text.lower()}

    @property
    def _items(self) -> list[Route]:
        return [route for route in self._probes.reads if route.shape.count("{}") == 1 and route.shape.endswith("/{}")]

    def _giver(self, variable: str) -> Step:
        giver = self._flow.giver(variable)
        assert giver
        return giver

    def _source(self, variable: str) -> tuple[str, str]:
        """Is the same for a second resource of the kind, and for another user's."""
        giver = self._giver(variable)
        how = giver.lets[variable].group if variable in giver.lets else REFERENCE.sub("", giver.extract[variable])
        return giver.operation, how

    def _markers(self, variable: str, run: ScriptRun) -> list[str]:
        """Gives the names that were made up for the resource, which for an account are those of its sign-up."""
        flow, giver = self._flow, self._giver(variable)
        makers = [giver, *map(self._giver, names_in(giver.extract.get(variable, "")))]
        makers += flow.users[giver.user].steps if not flow.names_a_resource(variable) else ()
        options = {name: let.options[0] for maker in makers for name, let in maker.lets.items() if name in run.values}
        strong = (name for name, option in options.items() if markers.is_marker(option) and not markers.is_weak(option))
        return [str(run.values[name]).lower() for name in strong]

    async def _at(self, place: str, variable: str) -> Proof:
        probes, giver, collection = self._probes, self._giver(variable), place.rpartition("/")[0]
        items = [place + rest for rest in probes.below(place)[:_MOST_READS]]
        lists = [collection, collection.rpartition("/")[0]]
        lists += (
            [giver.path] if noun(giver.path.rstrip("/").rpartition("/")[2]) == noun(collection.split("/")[-1]) else []
        )
        lists = list(dict.fromkeys(filter(None, map(probes.readable, filter(None, lists)))))
        values: list[Any] = []
        for _ in range(_MOST_TRIES):
            guesses = [substituted(path, {variable: str(key)}) for path in items[:1] for key in _next_ids(values)]
            before = [reading(self._flow, giver, path) for path in (*guesses, *lists)] if values else []
            after = {path: reading(self._flow, giver, path) for path in (*items, *lists)}
            run = await probes.send([*before, *([giver] if values or not any(items) else []), *after.values()])
            if (value := run.values.get(variable)) is None:
                return None
            was = {run.exchanges[read].path: run.response(read) for read in before if read in run.exchanges}
            ours, is_there = self._markers(variable, run), False
            for path, read in ((path, read) for path, read in after.items() if run.serves(read)):
                now, earlier = run.response(read), was.get(run.exchanges[read].path)
                assert now
                is_there |= path not in lists or bool(_rows_with(now, value))
                if (_lists_it if path in lists else _is_it)(now, earlier, ours, value):
                    return "shown"
            if _has_one_of(ours, value) or (values and value != values[-1] and self._is_its_own(variable, value)):
                return "shown" if is_there else "new"
            if not (is_there or is_unguessable(value)):
                return None
            values.append(value)
        return None

    def _is_its_own(self, variable: str, value: Any) -> bool:
        """An id that nobody could guess is no other kind's too, so it is enough that it is the answer's own."""
        giver = self._giver(variable)
        selector = giver.extract.get(variable, "")
        outer, _, name = selector.rpartition(".")
        depths = [path.count(".") for path in giver.answer.identifiers]
        is_nested = bool(outer) and min(depths, default=0) <= outer.count(".")
        about = stems(without_key(name)) or stems(outer.rpartition(".")[2] if is_nested else "")
        is_of_its_kind = selector.startswith(("$", "header:")) or set(about) <= set(stems(giver.operation))
        return is_unguessable(value) and is_of_its_kind

    async def _collision(self, variable: str) -> str | None:
        probes, giver = self._probes, self._giver(variable)
        seconds = sum(probes.runner.seconds.get(step.operation, 0) for step in (giver, *self._flow.slice([giver])))
        most, last, older = min(_MOST_TO_MAKE, int(_SECONDS_TO_MAKE / max(seconds, 1e-3))), None, None
        for count in range(max(most, 1)):
            run = await probes.send([giver])
            if (value := run.values.get(variable)) in (None, last):
                return older or "a kind that could not be checked"
            if (older := await self._older_at(variable, last := value)) is None:
                self.pinned += [run.values] if count else []
                return None
            if not str(value).isdecimal() or await self._past_older_ids(variable, int(value)) - int(value) > most:
                break
        return older

    async def _older_at(self, variable: str, value: Any) -> str | None:
        probes, text = self._probes, str(value)
        if markers.PREFIX in text.lower() or text.lower() in probes.runner.made_up:
            return None
        if text.isdecimal():
            self._last[self._source(variable)] = int(text)
            if await self._past_older_ids(variable, int(text)) > int(text):
                return "a list"
        for route in self._items:
            path = PARAMETER.sub(lambda _: markers.literal(text), route.path)
            if path.rstrip("/") in probes.runner.made_up or (route.takes_only_numbers and not text.isdecimal()):
                continue
            response = await probes.served(self._giver(variable), path)
            if response and response.body and markers.PREFIX not in response.text.lower():
                place = PARAMETER.sub(f"{{{variable}}}", route.path).rstrip("/")
                if not await self.at(place, variable):
                    return route.operation
        return None

    async def _older_numbers(self, variable: str) -> list[int]:
        older = await self._probes.older_rows(self._giver(variable))
        return sorted(int(key) for key in older.ids() if str(key).isdecimal())

    async def _past_older_ids(self, variable: str, number: int) -> int:
        """Gives the first id from that one on after which the lists showed none for a while."""
        for older in await self._older_numbers(variable):
            if number <= older < number + _LEAST_GAP:
                number = older + 1
        return number


def _next_ids(values: list[Any]) -> list[Any]:
    """Gives the ids that the next resource may get, as far as they can be foreseen."""
    if not (values and str(values[-1]).isdecimal()):
        return list(markers.literal(values[-1:]))
    first, last = int(values[0]), int(values[-1])
    return list(dict.fromkeys([*range(last, last + _NEXT_IDS), 2 * last - first]))


def _is_it(now: Response, before: Response | None, ours: list[str], value: Any) -> bool:
    """Tells whether an item's read shows the new resource's marker, or found nothing before it was made."""
    was_absent = before is not None and (before.status in _ABSENT or (before.status < 300 and not before.body))
    return bool(now.body) and (was_absent or _has_one_of(ours, _own_values(now.body, value, is_root=True)))


def _lists_it(now: Response, before: Response | None, ours: list[str], value: Any) -> bool:
    """Tells whether the one row with that id has the new resource's marker, or was not there before it was made."""
    if len(rows := _rows_with(now, value)) != 1:
        return False
    was_absent = before is not None and before.status < 300 and not _rows_with(before, value)
    return was_absent or _has_one_of(ours, _own_values(rows[0], value, is_root=True))


def _rows_with(response: Response, value: Any) -> list[Any]:
    """Gives the rows whose own key that is, and otherwise those that have it under any key."""
    rows = [(row, name) for row in rows_in(response.body) or () for name in row if str(row[name]) == str(value)]
    keyed = [(row, name) for row, name in rows if last_stem(name) in KEYS]
    own = [(row, name) for row, name in keyed if noun(name) in IDS]
    return list({id(row): row for row, _ in own or keyed}.values())


def _own_values(body: Any, value: Any, *, is_root: bool = False) -> list[Any]:
    """Leaves out lists and other resources, since an older resource may well show a new one that lies in it."""
    if not isinstance(body, dict):
        return [] if isinstance(body, list) else [body]
    is_another = any(noun(name) in IDS for name in body) and str(value) not in map(str, body.values())
    return [] if is_another and not is_root else [leaf for item in body.values() for leaf in _own_values(item, value)]


def _has_one_of(ours: list[str], value: Any) -> bool:
    return any(marker in str(value).lower() for marker in ours)
