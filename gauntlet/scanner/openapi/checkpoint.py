"""Takes every request of a script through the gate, and gets the proofs that the gate asks for."""

import dataclasses
import itertools
from collections.abc import Awaitable, Callable, Iterator
from functools import partial

from gauntlet.plan.selectors import MISSING
from gauntlet.plan.steps import Written
from gauntlet.plan.templates import REFERENCE, names_in
from gauntlet.scanner import given, literals, markers
from gauntlet.scanner.differences import fields_of
from gauntlet.scanner.envelopes import unwrapped
from gauntlet.scanner.listings import Row, id_of, leaves_of, read_listing, rows_in
from gauntlet.scanner.literals import Screen
from gauntlet.scanner.model import Miss, Route, is_a_read
from gauntlet.scanner.older import OlderRows
from gauntlet.scanner.openapi.bench import Bench, Outcome
from gauntlet.scanner.openapi.proofs import Flow, NotServed, Proofs
from gauntlet.scanner.openapi.recipes import Recipe, closure
from gauntlet.scanner.openapi.scripts import Script, Send
from gauntlet.scanner.openapi.watch import Watch
from gauntlet.scanner.safety import DISPOSABLE, Gate
from gauntlet.scanner.words import is_a_version, last_stem, noun, stems, words

Run = Callable[[Script], Awaitable[Outcome]]
_MOST_RESENDS = 4


class Checkpoint:
    """All its work raises Stop."""

    def __init__(self, bench: Bench, gate: Gate, users: list[str]) -> None:
        self._bench, self._gate, self._users = bench, gate, users
        self._older = OlderRows(
            lambda user, path: self._proofs.answer(user, path),
            users,
            lambda value: bench.engine.redactor().answered(value),
        )
        self._proofs: Proofs = Proofs(bench, gate, self._older)
        self._has_read_older_rows = False
        self._screens: dict[str, Screen] = {}
        self._route_words = {word for route in gate.routes.values() for word in route.shape.split("/")}
        # What the experiments found, for each flow of an id and for each operation without an own path.
        self._collisions: dict[tuple[str, str], str | None] = {}
        self._overwrites: dict[tuple[str, bool], Miss | None] = {}
        self.watch = Watch(bench, gate, self._proofs, self._older)

    async def clear(self, script: Script) -> Miss | None:
        """Says why the script may not be sent. If it may, its writes have lost the values that could do harm."""
        for send in script.every_send():
            if send.recipe.is_cleared:
                continue
            miss = self._gate.refusal(send.recipe.operation)
            if not (miss or send.recipe.only_reads):
                try:
                    miss = await self._refusal_of(send, script)
                except NotServed as failure:
                    miss = failure.miss
            if miss:
                return miss
        return None

    async def send(self, script: Script, run: Run) -> Outcome:
        if miss := await self.clear(script):
            return Outcome(halt=miss.reason, refusal=miss)
        writes = [send for send in script.every_send() if not (send.recipe.only_reads or send.recipe.is_cleared)]
        if self._gate.disposable or not writes:
            return await run(script)
        new = [send for send in writes if send.recipe.operation not in self.watch.known]
        resend = partial(self._resend, writes, script, run)
        outcome = await (self._first_time(new, resend) if new else resend())
        await self.watch.look_for_evictions({send.recipe.operation for send in writes})
        for send in (send for send in writes if send in outcome.exchanges and send not in outcome.made):
            outcome.doubts[send] = self._doubt_about(send)
        return outcome

    async def _resend(self, writes: list[Send], script: Script, run: Run) -> Outcome:
        """Runs it again for as long as a refusal shows a withheld value to be a constant."""
        for _ in range(_MOST_RESENDS):
            outcome = await run(script)
            if any(send in outcome.made for send in writes):
                self._older.note_a_write()
            refusals = ((send, outcome.response(send)) for send in writes if send not in outcome.made)
            learnt = [self._screen(send).learn_from(send.wanted, refusal) for send, refusal in refusals if refusal]
            if not any(learnt):
                break
            if miss := await self.clear(script):
                return Outcome(halt=miss.reason, refusal=miss)
        return outcome

    def _doubt_about(self, send: Send) -> Miss | None:
        if not (names := list(self._screen(send).withheld(send.wanted))[:4]):
            return None
        reason = f"A made-up {', '.join(names)} was sent, since the real one may name an older thing"
        return Miss(reason, f"{given.hint(send.recipe.operation, names)}, or {DISPOSABLE}")

    async def _first_time(self, new: list[Send], run: Callable[[], Awaitable[Outcome]]) -> Outcome:
        outcome, send = await self.watch.first_time(new, run), new[-1]
        if send in outcome.made and not self._gate.refusal(send.recipe.operation):
            await self._check_that_ids_are_looked_up(send)
        miss = self._gate.refusal(send.recipe.operation)
        return Outcome(halt=miss.reason, refusal=miss) if miss else outcome

    async def _check_that_ids_are_looked_up(self, send: Send) -> None:
        """A write that is served with nobody's id says nothing of which kind it takes, and the ids count up."""
        for name, flow in self._flows_in_the_body(send):
            if not self._proofs.may_collide_later(flow):
                continue
            script = Script()
            script.prepare(send.recipe.needs)
            request = literals.rewritten(send.written, partial(_with_nobodys_id, name))
            blind = script.add(Send(dataclasses.replace(send.recipe, is_cleared=True), request=request))
            if blind in (await self._bench.probe(script)).made:
                self._gate.stop(
                    send.recipe.operation, f"it takes any {name}, so that could come to name an older thing"
                )

    async def _refusal_of(self, send: Send, script: Script) -> Miss | None:
        gate, recipe, route = self._gate, send.recipe, self._route(send)
        if not gate.disposable:
            await self._read_older_rows()
            recipe.screen = self._screen(send).apply
        has_an_own_path = await self._has_an_own_path(send, script)
        if isinstance(has_an_own_path, Miss):
            return has_an_own_path
        flows = self._flows_in_the_body(send)
        if not has_an_own_path:
            own = [name for name, value in literals.values_in(send.wanted) if _names_a_resource(value, recipe)]
            if miss := gate.refusal_without_an_own_path(route, own):
                return miss
        if gate.disposable:
            return None
        for name, flow in flows:
            if miss := await self._collision(send, name, flow, script):
                return miss
        if miss := await self._exclusive_flag(send, route):
            return miss
        self._notice_own_words(send, has_an_own_path)
        return None if has_an_own_path else await self._overwrite(send, route)

    async def _read_older_rows(self) -> None:
        if not self._has_read_older_rows:
            routes = [route for route in self._gate.routes.values() if not route.has_parameters]
            lists = (route for route in routes if not (is_a_read(route.operation) and route.required))
            await self._older.read(list(dict.fromkeys(one.path for one in lists if self._proofs.may_read(one.path))))
            self._has_read_older_rows = True

    async def _has_an_own_path(self, send: Send, script: Script) -> bool | Miss:
        """Proves each id in the path, and tells whether any names a resource of the scan's."""
        gate, recipe, route = self._gate, send.recipe, self._route(send)
        is_own = gate.is_given_its_id(route)
        for variable, place in _places(str(send.wanted["path"]), recipe):
            flow = _flow_of(variable, recipe)
            if variable.startswith("$") or (_flow_of(variable, recipe, lets=True) and (gate.disposable or not flow)):
                is_own = True
            elif flow:
                is_proved = await self._proofs.owns(place, flow, recipe.needs)
                # Inside a resource of the scan's own, an id that no read shows there is as good as one in a body.
                if not is_proved and (not is_own or await self._collision(send, "id", flow, script)):
                    return gate.refusal_of_an_id(route.operation, flow.giver.operation)
                is_own = True
        return is_own

    def _flows_in_the_body(self, send: Send) -> list[tuple[str, Flow]]:
        pairs = ((name, variable) for name, value in literals.values_in(send.wanted) for variable in names_in(value))
        flows = ((name, _flow_of(variable, send.recipe)) for name, variable in pairs if not is_a_version(name))
        return [(name, flow) for name, flow in flows if flow]

    async def _collision(self, send: Send, name: str, flow: Flow, script: Script) -> Miss | None:
        if flow.key not in self._collisions:
            self._collisions[flow.key] = await self._proofs.collision(flow)
            # What was made before may have a lower id.
            stale = [
                recipe for recipe in (*self._bench.shelf, *script.given) if recipe.operation == flow.giver.operation
            ]
            self._bench.spoil(stale)
            script.renew(stale)
        if (where := self._collisions[flow.key]) is None:
            return None
        why = f"the {name} that {flow.giver.operation} gives is also that of an older thing in {where}"
        return self._gate.unproved(send.recipe.operation, why)

    async def _exclusive_flag(self, send: Send, route: Route) -> Miss | None:
        """A flag that only one older row has, such as `is_default`, may be taken from it for the scan's own."""
        flags = await self._older.exclusive_flags(route.operation)
        self._screen(send).exclusive_flags = flags
        action = set(stems(route.shape.rpartition("/")[2]))
        flag = next((flag for flag in sorted(flags) if last_stem(flag) in action), None)
        why = f"it may take {flag} from the one older thing that has it"
        return self._gate.unproved(route.operation, why, may_be_named=True) if flag else None

    def _notice_own_words(self, send: Send, changes_its_own: bool) -> None:
        """What the scan's own resources came with names nothing older, such as a first branch or a status."""
        screen = self._screen(send)
        for thing in send.recipe.things:
            answer = self._bench.first_answers.get(thing.operation)
            fields = fields_of(unwrapped(answer and answer.body))
            shallowest = min(path.count(".") for path in fields)
            for path, value in fields.items():
                if isinstance(value, str) and value and path.count(".") <= shallowest:
                    screen.known_words.update([value] if value.lower() not in self._older.keys else [])
                    if changes_its_own and not send.recipe.creates and words(value) == (value.lower(),):
                        screen.constant_fields.add(path.rpartition(".")[2])

    async def _overwrite(self, send: Send, route: Route) -> Miss | None:
        """Makes sure that a write without an own path updates no singleton, and sets no older row by a key."""
        operation, screen = route.operation, self._screen(send)
        is_marked = literals.has_a_strong_marker(send.wanted) or bool(send.recipe.things)
        if (operation, is_marked) not in self._overwrites:
            self._overwrites[operation, is_marked] = await self._look_before(send, route, is_marked)
        if miss := self._overwrites[operation, is_marked]:
            return miss
        key = screen.key_at_risk(send.wanted)
        why = f"it may write over an older thing with that {key}"
        return self._gate.unproved(operation, why, may_be_named=True) if key else None

    async def _look_before(self, send: Send, route: Route, is_marked: bool) -> Miss | None:
        unproved, path = partial(self._gate.unproved, route.operation, may_be_named=True), str(send.wanted["path"])
        is_a_create = self._gate.is_a_create(route)
        if self._gate.policy.names(route.operation):
            return None
        sent, place = dict(literals.values_in(send.wanted)), self._list_for(route, path)
        response = await self._proofs.read(send.sender, place) if place else None
        if response and place == path and self._is_a_singleton(response.body, sent, route):
            return unproved("it updates what is there already, as a read of its path shows")
        if not is_a_create:
            return None
        is_whole, lists = bool(response), list[list[Row]]()
        for user in self._users if place and response else ():
            parameters = self._gate.routes.get(f"GET {route.operation.partition(' ')[2]}", route).fields - route.fields
            listing = await read_listing(partial(self._proofs.read, user), str(place), sorted(parameters))
            is_whole &= listing.is_whole if listing else user != send.sender
            lists += [listing.rows] if listing else []
        self._screen(send).older_lists = [
            [leaves for leaves in map(leaves_of, rows) if markers.PREFIX not in str(leaves)] for rows in lists
        ]
        plain, withheld = self._screen(send).plain_values(send.wanted), self._screen(send).withheld(send.wanted)
        keys = [name for name, value in plain.items() if isinstance(value, str) and name not in withheld]
        if keys and not (is_marked or is_whole):
            return unproved(f"no list shows, on every page, that no older thing has its {keys[0]}")
        weak = [name for name, value in sent.items() if markers.is_weak(value)]
        if weak and (any(lists) or not is_whole) and await self._sets_by_a_key(send):
            return unproved(f"it sets a thing by its {weak[0]}, which is too short to be surely new")
        return None

    async def _sets_by_a_key(self, send: Send) -> bool:
        """Sends one request twice, with a short key that no older row has, and tells whether both gave one resource."""
        taken = {value for rows in self._screen(send).older_lists for row in rows for value in row.values()}

        def pinned(_: str, value: object) -> object:
            return markers.absent_from(taken, value) if isinstance(value, str) and markers.is_weak(value) else value

        script, recipe = Script(), send.recipe
        script.prepare(recipe.needs)
        request = literals.rewritten(send.written, pinned)
        sends = [script.add(Send(recipe, request=request, variant=variant)) for variant in (0, 1)]
        outcome = await self._bench.run(script)
        answers = [
            unwrapped(response.body) for one in sends if one in outcome.made and (response := outcome.response(one))
        ]
        ids = [id_of(answer) if isinstance(answer, dict) else None for answer in answers]
        return len(ids) == 2 and ids[0] == ids[1]

    def _list_for(self, route: Route, path: str) -> str | None:
        """Finds where what a create makes is listed: at its own path, or else under the same noun, as below /me."""
        last = noun(route.shape.rpartition("/")[2])
        reads = (one for one in self._gate.routes.values() if is_a_read(one.operation) and not one.has_parameters)
        elsewhere = [one.path for one in reads if noun(one.shape.rpartition("/")[2]) == last]
        places = [path, *elsewhere] if not elsewhere or path in elsewhere else [*elsewhere, path]
        return next((place for place in places if not names_in(place) and self._proofs.may_read(place)), None)

    def _is_a_singleton(self, body: object, sent: Written, route: Route) -> bool:
        if not isinstance(body, dict) or not body:
            return False
        shown = {path.rpartition(".")[2] for path, value in fields_of(body).items() if not isinstance(value, list)}
        if rows_in(body) is None:
            return not (self._gate.has_items(route) and shown.isdisjoint(sent))
        return not self._gate.has_items(route) and not shown.isdisjoint(sent)

    def _route(self, send: Send) -> Route:
        return self._gate.routes[send.recipe.operation]

    def _is_given(self, send: Send, name: str) -> bool:
        return self._gate.given.value(send.recipe.operation, name) is not MISSING

    def _screen(self, send: Send) -> Screen:
        if (operation := send.recipe.operation) not in self._screens:
            screen = self._screens[operation] = Screen(
                self._route(send), partial(self._is_given, send), self._older.keys, self._bench.engine.config.vars
            )
            screen.known_words.update(self._users, self._route_words)
        return self._screens[operation]


def _places(path: str, recipe: Recipe) -> Iterator[tuple[str, str]]:
    """Gives each variable that names something, with the path up to it."""
    found = [match for match in REFERENCE.finditer(path) if not match[1]]
    for match, following in itertools.zip_longest(found, found[1:]):
        ours, theirs = (one and _flow_of(one[2], recipe, lets=True) for one in (match, following))
        # In /repos/{owner}/{name}, the owner that a resource's answer gives is only a part of its address.
        if not (ours and theirs and ours.giver is theirs.giver and following.start() == match.end() + 1):
            yield match[2], path[: match.end()]


def _flow_of(variable: str, recipe: Recipe, *, lets: bool = False) -> Flow | None:
    """Gives None for a variable that is no answer about a resource, such as a user's id or a marker."""
    for need in closure(recipe.needs):
        if (variable in need.extract and (need.needs or not need.only_reads)) or (lets and variable in need.lets):
            return Flow(need, variable)
    return None


def _names_a_resource(value: object, recipe: Recipe) -> bool:
    flows = (_flow_of(variable, recipe, lets=True) for variable in names_in(value))
    return any(flows)


def _with_nobodys_id(field: str, name: str, value: object) -> object:
    return markers.UNLIKELY_IDS[0] if name == field else value
