"""The experiments that prove an id to be the scan's own."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import quote

from gauntlet.plan.templates import names_in
from gauntlet.scanner import markers
from gauntlet.scanner.differences import fields_of
from gauntlet.scanner.listings import rows_in
from gauntlet.scanner.model import PARAMETER, Miss, Route, is_a_read, shape_of
from gauntlet.scanner.older import OlderRows
from gauntlet.scanner.openapi.bench import Bench, Outcome
from gauntlet.scanner.openapi.recipes import FOUND, Recipe, closure
from gauntlet.scanner.openapi.scripts import Made, Script, Send
from gauntlet.scanner.safety import Gate
from gauntlet.scanner.words import IDS, KEYS, last_stem, noun, stems, without_key
from gauntlet.trace.response import Response

_ABSENT = (401, 403, 404, 410)
_UNGUESSABLE = re.compile(r"(?=.*[0-9])(?=.*[A-Za-z])\S{16,}|\S{32,}|\d{15,}")
_SECONDS_FOR_A_READ = 5
_MOST_READS, _MOST_TRIES, _NEXT_IDS = 3, 3, 3
# So many resources are made, in about that time, to get past the ids of older ones. None may lie within the gap ahead.
_MOST_TO_MAKE, _SECONDS_TO_MAKE, _LEAST_GAP = 200, 5, 50


@dataclass(frozen=True, slots=True)
class Flow:
    """A value that one recipe's answer gives to another's request."""

    giver: Recipe
    variable: str

    @property
    def selector(self) -> str:
        return str(markers.varied(self.giver.extract[self.variable], -self.giver.variant))

    @property
    def key(self) -> tuple[str, str]:
        """Is the same for a second resource of the kind, and for another user's."""
        return self.giver.operation, self.selector


class NotServed(Exception):
    """What an experiment had to make could not be made, so it shows nothing."""

    def __init__(self, miss: Miss) -> None:
        self.miss = miss


class Proofs:
    """All its work raises Stop, and NotServed."""

    def __init__(self, bench: Bench, gate: Gate, older: OlderRows) -> None:
        self._bench, self._gate, self._older = bench, gate, older
        self._places: dict[tuple[str, tuple[str, str]], bool] = {}
        # For each flow of numbers, the last that was seen to name nothing older.
        self._counting: dict[tuple[str, str], int] = {}

    @cached_property
    def _reads(self) -> list[Route]:
        gate = self._gate
        return [route for name, route in gate.routes.items() if is_a_read(name) and not gate.refusal(name)]

    async def read(self, user: str, path: str) -> Response | None:
        """Gives the answer if it was served."""
        response = await self.answer(user, path)
        return response if response and response.status < 300 else None

    def may_read(self, path: str) -> bool:
        """Only the document's own reads are sent."""
        return any(_rest_after(path, route) in ("", "/") for route in self._reads)

    async def owns(self, place: str, flow: Flow, needs: Sequence[Recipe]) -> bool:
        """Tells whether the id that ends the path `place` names there what the flow's giver has just made."""
        if (key := (shape_of(place), flow.key)) not in self._places:
            self._places[key] = await self._owns(place, flow, needs)
        return self._places[key]

    async def collision(self, flow: Flow) -> str | None:
        """Names a read under which the flow's id is an older resource's, after trying to get past all such ids."""
        bench = self._bench
        kinds = [route for route in self._reads if route.shape.count("{}") == 1 and route.shape.endswith("/{}")]
        most = min(_MOST_TO_MAKE, int(_SECONDS_TO_MAKE / max(bench.cost_of(flow.giver), 1e-3)))
        for count in range(max(most, 1)):
            script = await self._script_with(_lasting_needs(flow.giver))
            script.prepare([flow.giver])
            made = self._made_by(flow.giver, await bench.probe(script))
            value = made.values.get(flow.variable)
            self._counting |= {flow.key: int(str(value))} if str(value).isdecimal() else {}
            if (older := await self._older_at(value, flow, kinds)) is None:
                # A database may give a deleted row's id out again, so the last one stays until the end.
                bench.kept.update([made] if count else [])
                return None
            if not str(value).isdecimal() or self._past_older_ids(int(str(value))) - int(str(value)) > most:
                break
            kinds.sort(key=lambda route: route.operation != older)
        return older

    def may_collide_later(self, flow: Flow) -> bool:
        """Tells whether its ids count up towards those of older resources."""
        last = self._counting.get(flow.key)
        return last is not None and any(int(key) > last for key in self._older.ids() if str(key).isdecimal())

    async def _owns(self, place: str, flow: Flow, needs: Sequence[Recipe]) -> bool:
        collection = place.rpartition("/")[0]
        rests = sorted({rest for route in self._reads if (rest := _rest_after(place, route)) is not None}, key=len)
        items = [place + rest for rest in rests[:_MOST_READS]]
        items += [place] if not {"", "/"} & {*rests} and self.may_read(place) else []
        lists = [path for path in (collection, collection.rpartition("/")[0]) if path and self.may_read(path)]
        lists = [self._as_declared(path) for path in lists]
        earlier: list[Made] = []
        for _ in range(_MOST_TRIES):
            script = await self._script_with(_lasting_needs(flow.giver) if earlier else needs)
            script.prepare(flow.giver.needs)
            guesses = _next_addresses(items[:1] + lists, flow, earlier)
            before = [script.add(_reading(flow.giver.user, path)) for path in guesses]
            script.prepare([flow.giver, *needs])
            after = {path: script.add(_reading(flow.giver.user, path)) for path in (*items, *lists)}
            outcome = await self._bench.probe(script)
            made = script.given.get(flow.giver) or self._made_by(flow.giver, outcome)
            value = made.values.get(flow.variable)
            if value is None or value in self._older.ids(collection):
                return False
            was = {outcome.exchanges[send].path: outcome.response(send) for send in before if send in outcome.exchanges}
            for path, send in after.items():
                now = outcome.response(send)
                earlier_answer = was.get(outcome.exchanges[send].path) if now else None
                shows = _lists_it if path in lists else _is_it
                if now and now.status < 300 and shows(now, earlier_answer, made, value):
                    return True
            if _has_a_marker(value, made) or (earlier and _is_its_new_id(flow, made, earlier[-1], collection)):
                return True
            earlier.append(made)
        return False

    async def _older_at(self, value: Any, flow: Flow, kinds: list[Route]) -> str | None:
        text = str(value)
        if markers.PREFIX in text.lower():
            return None
        if text.isdecimal() and self._past_older_ids(int(text)) > int(text):
            return "a list"
        for route in (route for route in kinds if text.isdecimal() or not route.takes_only_numbers):
            response = await self.read(flow.giver.user, PARAMETER.sub(lambda _: quote(text, safe=""), route.path))
            if response and response.body and markers.PREFIX not in response.text.lower():
                place = PARAMETER.sub(f"{{{flow.variable}}}", route.path).rstrip("/")
                if not await self.owns(place, flow, [flow.giver]):
                    return route.operation
        return None

    def _past_older_ids(self, number: int) -> int:
        """Gives the first id from that one on after which the lists showed none for a while."""
        for older in sorted(int(key) for key in self._older.ids() if str(key).isdecimal()):
            if number <= older < number + _LEAST_GAP:
                number = older + 1
        return number

    def _made_by(self, recipe: Recipe, outcome: Outcome) -> Made:
        if made := next((made for made in outcome.made.values() if made.recipe is recipe), None):
            return made
        raise NotServed(self._bench.miss(outcome, Send(recipe)))

    def _as_declared(self, path: str) -> str:
        has_a_slash = any(_rest_after(path, route) == "/" for route in self._reads)
        return f"{path}/" if has_a_slash else path

    async def _script_with(self, needs: Sequence[Recipe]) -> Script:
        lent = await self._bench.lend(needs)
        return Script({} if isinstance(lent, Outcome) else lent)

    async def answer(self, user: str, path: str, method: str = "GET") -> Response | None:
        send = (script := Script()).add(_reading(user, markers.literal(path), method))
        return (await self._bench.probe(script)).response(send)


def _lasting_needs(recipe: Recipe) -> list[Recipe]:
    """Leaves out what it may use up, as a checkout does a cart."""
    return [thing for thing in recipe.things if thing not in recipe.preparations]


def _reading(user: str, path: str, method: str = "GET") -> Send:
    request = {"method": method, "path": path, "timeout_s": _SECONDS_FOR_A_READ}
    return Send(Recipe(f"{method} {path}", "proof", user, request, is_cleared=True))


def _rest_after(place: str, route: Route) -> str | None:
    """Gives what follows the place in a read's path, if it starts there and takes no further id."""
    ours, theirs = place.rstrip("/").split("/"), route.path.split("/")
    if len(theirs) < len(ours):
        return None
    for segment, declared in zip(ours, theirs, strict=False):
        if segment != declared and not PARAMETER.fullmatch(declared):
            return None
    rest = "/".join(["", *theirs[len(ours) :]])
    return None if "{" in rest else rest


def _next_addresses(paths: list[str], flow: Flow, earlier: list[Made]) -> list[str]:
    """Gives the paths under which the next resource will be seen, as far as its number can be foreseen."""
    if not earlier:
        return []
    known = {name: value for made in earlier[-1].lineage.values() for name, value in made.values.items()}
    numbers = [int(text) for made in earlier if (text := str(made.values.get(flow.variable))).isdecimal()]
    ids: list[Any] = [known.get(flow.variable)]
    if numbers:
        reach = _NEXT_IDS + len(closure([flow.giver]))
        ids = [*range(numbers[-1] + 1, numbers[-1] + reach), 2 * numbers[-1] - numbers[0]]
    filled = (_filled(path, known | {flow.variable: key}) for path in paths for key in ids)
    return list(dict.fromkeys(filter(None, filled)))


def _filled(path: str, values: dict[str, Any]) -> str | None:
    if not values.keys() >= {*names_in(path)}:
        return None
    return PARAMETER.sub(lambda found: quote(str(values.get(found[1], "")), safe=""), path)


def _is_it(now: Response, before: Response | None, made: Made, value: Any) -> bool:
    """Tells whether an item's read shows the new resource's marker, or found nothing before it was made."""
    was_absent = before is not None and (before.status in _ABSENT or (before.status < 300 and not before.body))
    return bool(now.body) and (was_absent or _has_a_marker(_own_values(now.body, value, is_root=True), made))


def _lists_it(now: Response, before: Response | None, made: Made, value: Any) -> bool:
    """Tells whether the one row with that id has the new resource's marker, or was not there before it was made."""

    def with_the_id(response: Response) -> list[Any]:
        rows = rows_in(response.body) or []
        return [row for row in rows if any(last_stem(name) in KEYS and str(row[name]) == str(value) for name in row)]

    rows = with_the_id(now)
    if len(rows) != 1:
        return False
    was_absent = before is not None and before.status < 300 and not with_the_id(before)
    return was_absent or _has_a_marker(_own_values(rows[0], value, is_root=True), made)


def _own_values(body: Any, value: Any, *, is_root: bool = False) -> list[Any]:
    """Leaves out lists and other resources, since an older resource may well show a new one that lies in it."""
    if not isinstance(body, dict):
        return [] if isinstance(body, list) else [body]
    is_another = any(noun(name) in IDS for name in body) and str(value) not in map(str, body.values())
    return [] if is_another and not is_root else [leaf for item in body.values() for leaf in _own_values(item, value)]


def _has_a_marker(value: Any, made: Made) -> bool:
    return any(marker.lower() in str(value).lower() for marker in made.markers)


def _is_its_new_id(flow: Flow, made: Made, earlier: Made, collection: str) -> bool:
    """An id that nobody could guess is no other kind's too, so it is enough that it is the create's own, and new."""
    value, last = made.values[flow.variable], earlier.values.get(flow.variable)
    if value == last or not _UNGUESSABLE.fullmatch(str(value)) or made.exchange.response is None:
        return False
    outer, _, name = flow.selector.rpartition(".")
    about = stems(without_key(name)) or stems(outer.rpartition(".")[2] if _is_inside_another(made, outer) else "")
    is_of_its_kind = flow.selector.startswith((FOUND, "header:")) or set(about) <= set(stems(flow.giver.operation))
    return is_of_its_kind or flow.giver.path == collection


def _is_inside_another(made: Made, outer: str) -> bool:
    paths = fields_of(made.exchange.response and made.exchange.response.body)
    depths = [path.count(".") for path in paths if noun(path.rpartition(".")[2]) in IDS]
    return bool(outer) and min(depths, default=0) <= outer.count(".")
