"""Takes one step through all the proofs that it needs."""

import re
from collections.abc import Awaitable, Callable, Hashable

from gauntlet.plan.selectors import MISSING
from gauntlet.plan.steps import Written
from gauntlet.plan.templates import names_in
from gauntlet.scanner import copies, given, literals, markers
from gauntlet.scanner.differences import fields_of
from gauntlet.scanner.envelopes import unwrapped
from gauntlet.scanner.lexicon import CHOICES
from gauntlet.scanner.model import Miss, Route
from gauntlet.scanner.permits import Permits, unproved_id
from gauntlet.scanner.proofs.ids import IdProofs
from gauntlet.scanner.proofs.keys import KeyProofs
from gauntlet.scanner.proofs.probes import Probes
from gauntlet.scanner.proofs.watch import OlderDataWatch
from gauntlet.scanner.reading import reading
from gauntlet.scanner.runner import ScriptRun
from gauntlet.scanner.safety import WHAT_ALLOWS_IT
from gauntlet.scanner.templating import substituted
from gauntlet.scanner.variants import made_up_choices
from gauntlet.scanner.walkthrough import Step
from gauntlet.scanner.words import last_stem, stems, words

_MOST_KINDS, _TRIES, _MOST_RESENDS = 8, 3, 4
_AN_OLDER_ONE = Miss.leaving_alone("it names a thing that the recording did not make", WHAT_ALLOWS_IT)


class StepProofs:
    """All its work raises Stop."""

    def __init__(self, probes: Probes, ids: IdProofs, permits: Permits) -> None:
        self._probes, self._flow, self._ids, self._permits = probes, probes.flow, ids, permits
        self._keys, self.watch = KeyProofs(probes, self._screen), OlderDataWatch(probes, self._screen)
        self._screens: dict[str, literals.Screen] = {}
        # For each kind of variable, whether it is new each time.
        self._is_fresh: dict[Hashable, bool] = {}
        self._looked_up: set[Hashable] = set()
        probes.runner.screen = self._screened

    async def refusal(self, step: Step) -> Miss | None:
        if step.only_reads or step.signs_in:
            return None
        older, is_explored = await self._probes.older_rows(step), self._flow.walkthrough.is_explored
        inside = await (self._is_inside_by_a_guess(step) if is_explored else self._is_inside_as_recorded(step))
        if isinstance(inside, Miss):
            return inside
        if not self._flow.is_own(step.user) and (is_explored or step.creates):
            flags = self._screen(step).exclusive_flags = await older.exclusive_flags(step.operation)
            action = stems(step.operation.rstrip("/").rpartition("/")[2])
            taken = (flag for flag in sorted(flags) if last_stem(flag) in action and not step.creates)
            if (flag := next(taken, None)) and (miss := self._permits.unproved(step, f"it may take {flag} from a row")):
                return miss
        if inside or step.is_graphql or self._permits.gate.policy.names(step.operation):
            return None
        doubt = await self._keys.doubt(step)
        return self._permits.unproved(step, doubt) if doubt else None

    async def send(self, step: Step, send: Callable[[], Awaitable[ScriptRun]]) -> ScriptRun:
        """Sends it under watch, and again for as long as a refusal shows a withheld value to be one of a fixed set."""
        for _ in range(_MOST_RESENDS):
            run = await self.watch.around(step, send)
            refusal = None if run.serves(step) or not self._is_screened(step) else run.response(step)
            if not (refusal and self._screen(step).learn_from(self._flow.request_of(step), refusal)):
                break
        if self._flow.walkthrough.is_explored and run.serves(step) and not self._permits.refusal(step):
            await self._check_that_ids_are_looked_up(step)
        return run

    def allow(self, step: Step, *words: str) -> None:
        """Lets it send words that are known to name no resource."""
        self._screen(step).known_words.update(word for word in words if isinstance(word, str))

    def with_its_doubt(self, step: Step, miss: Miss) -> Miss:
        request = self._flow.request_of(step)
        withheld = [*self._screen(step).withheld(request), *made_up_choices(self._flow, step, request)]
        names = list(dict.fromkeys(withheld))[:4] if self._is_screened(step) else []
        if not names or miss.status is None:
            return miss
        reason = f"{miss.reason}. A made-up {', '.join(names)} was sent, since the real one may name an older thing"
        return Miss(reason, f"{given.hint(step.operation, names)}, or {WHAT_ALLOWS_IT}", miss.status)

    async def _is_inside_as_recorded(self, step: Step) -> bool | Miss:
        """Tells whether it acts in a resource of the scan's own."""
        containers, inside = self._flow.containers(step), False
        for variable in reversed(containers):
            inside = inside or await self._is_own(variable, step)
        if containers and not inside:
            return _AN_OLDER_ONE
        for variable in set(self._flow.resources(step)).difference(containers):
            if not await self._is_own(variable, step):
                return _AN_OLDER_ONE
            if variable in self._flow.walkthrough.guessed and (kind := await self._other_kind_with(variable, step)):
                why = f"an id that it sends is also that of an older thing in {kind}"
                return self._permits.unproved(step, why) or inside
        return inside

    async def _is_inside_by_a_guess(self, step: Step) -> bool | Miss:
        """Proves each id that the explorer has guessed, and tells whether it acts in a resource of the scan's own."""
        flow, ids, gate = self._flow, self._ids, self._permits.gate
        inside = gate.is_given_its_id(gate.routes[step.operation]) or not step.lets.keys().isdisjoint(
            names_in(step.path)
        )
        in_the_path, own = names_in(step.path), list(filter(flow.is_the_scans, flow.resources(step)))
        for variable in (name for name in flow.containers(step) if name in own and name not in in_the_path):
            inside = inside or await ids.is_a_tenant(step, variable)
        for variable, place in ((name, place) for name, place in ids.places(step) if name in own):
            # Inside a resource of the scan's own, an id that no read shows there is as good as one in a body.
            if not await ids.at(place, variable) and (not inside or await ids.collision(variable)):
                return Miss.leaving_alone(unproved_id(self._giver(variable)), WHAT_ALLOWS_IT)
            inside = True
        if not inside and (miss := self._permits.refusal_without_an_own_place(step)):
            return miss
        for variable in (name for name in own if name not in in_the_path and flow.names_a_resource(name)):
            if where := await ids.collision(variable):
                why = f"the id that {self._giver(variable)} gives is also that of an older thing in {where}"
                return Miss.leaving_alone(why, WHAT_ALLOWS_IT)
        self._notice_own_words(step, inside)
        await self._send_the_next_ids(step)
        return gate.stopped(step.operation) or inside

    async def _send_the_next_ids(self, step: Step) -> None:
        """Makes sure that a guessed kind's next id is refused before it is made, so that no other kind has it."""
        ids, operation = self._ids, step.operation
        last = {name: number for name in step.guesses if (number := ids.last_number(name)) is not None}
        if not last or (key := (operation, frozenset(map(self._giver, last)))) in self._looked_up:
            return
        self._looked_up.add(key)
        givers = list(filter(None, map(self._flow.giver, last)))
        made = (await self._probes.send(givers)).values
        ahead = {name: type(made[name])(int(made[name]) + len(last)) for name in last if name in made}
        early = copies.again(self._flow, step, request=substituted(step.request, ahead))
        screen, ours = self._screen(step), [await ids.own_resources_with(step, one) for one in ahead.values()]
        usual, screen.known_words = screen.known_words, screen.known_words.union(ahead.values())
        try:
            is_served = (await self._probes.send([early])).serves(early)
        finally:
            screen.known_words = usual
        if is_served and ours != [await ids.own_resources_with(step, one) for one in ahead.values()]:
            self._permits.gate.stop(operation, "it takes the id of a kind that the scan cannot prove to be its own")
        elif is_served:
            told = ", ".join(map(str, ahead.values()))
            self._permits.gate.stop_after(operation, f"it had taken the id {told}, which may be an older thing's")
        await self._probes.send(givers)

    def _giver(self, variable: str) -> str:
        giver = self._flow.giver(variable)
        return giver.operation if giver else "an answer"

    async def _check_that_ids_are_looked_up(self, step: Step) -> None:
        """A write that is served with nobody's id says nothing of which kind it takes, and the ids count up."""
        for name, value in literals.values_in(step.request) if not step.only_reads else ():
            for variable in set(names_in(value)).intersection(self._flow.resources(step)):
                if (step.operation, name) in self._looked_up or not await self._ids.may_collide_later(variable):
                    continue
                self._looked_up.add((step.operation, name))
                other = substituted(value, {variable: markers.UNLIKELY_IDS[0]})
                blind = copies.again(self._flow, step, request=literals.with_field(step.request, name, other))
                if (await self._probes.send([blind])).serves(blind):
                    self._permits.gate.stop(
                        step.operation, f"it takes any {name}, which may come to name an older thing"
                    )

    def _notice_own_words(self, step: Step, changes_its_own: bool) -> None:
        """What the scan's own resources came with names nothing older, such as a first branch or a status."""
        screen = self._screen(step)
        for variable in filter(self._flow.names_a_resource, self._flow.resources(step)):
            answer = self._probes.runner.first_answers.get(self._giver(variable))
            fields = fields_of(unwrapped(answer and answer.body))
            shallowest = min((path.count(".") for path in fields), default=0)
            for path, value in fields.items():
                if isinstance(value, str) and value and path.count(".") <= shallowest:
                    screen.known_words.update([value] if value.lower() not in self._probes.older_keys else [])
                    if changes_its_own and not step.creates and words(value) == (value.lower(),):
                        screen.constant_fields.add(path.rpartition(".")[2])

    def _is_screened(self, step: Step) -> bool:
        return not step.only_reads and (self._flow.walkthrough.is_explored or not step.signs_in)

    def _screened(self, step: Step, request: Written) -> Written:
        return self._screen(step).apply(request) if self._is_screened(step) else request

    def _screen(self, step: Step) -> literals.Screen:
        if (operation := step.operation) not in self._screens:
            gate, walkthrough = self._permits.gate, self._flow.walkthrough
            route = Route(operation, step.method, step.path, promises_a_create=step.answer.status == 201)
            screen = self._screens[operation] = literals.Screen(
                gate.routes[operation] if walkthrough.is_explored else route,
                lambda name: gate.given.value(operation, name) is not MISSING,
                self._probes.older_keys,
                walkthrough.secrets,
            )
            if walkthrough.is_explored:
                screen.known_words.update(walkthrough.users, *(one.shape.split("/") for one in gate.routes.values()))
            else:
                names = (name for name, _ in literals.values_in(step.request))
                screen.constant_fields.update(name for name in names if last_stem(name) in CHOICES)
        return self._screens[operation]

    async def _is_own(self, variable: str, step: Step) -> bool:
        """A variable is the scan's own if it has another value each time, and a write or an own resource gave it."""
        flow, giver = self._flow, self._flow.giver(variable)
        assert giver
        if variable in giver.lets:
            return markers.is_marker(option := flow.option(giver, giver.lets[variable])) or "{$uuid}" in str(option)
        if (kind := (giver.operation, giver.extract[variable])) not in self._is_fresh:
            values = [
                (await self._probes.send([copy])).values.get(name)
                for copy, name in (self._anew(giver, variable) for _ in "ab")
            ]
            self._is_fresh[kind] = None not in values and values[0] != values[1]
        is_inside = not flow.containers(step) and bool(flow.containers(giver)) and "." not in giver.extract[variable]
        return self._is_fresh[kind] or is_inside

    def _anew(self, giver: Step, variable: str) -> tuple[Step, str]:
        """Gives the step as a new account sends it if it may be about that, and its name for the variable."""
        flow, names = self._flow, copies.Names()
        is_personal = (giver.only_reads or giver.signs_in or not giver.creates) and flow.is_own(giver.user)
        if giver.signs_in and is_personal:
            user = copies.new_account(flow, flow.users[giver.user])
            name = copies.account_names(flow, giver.user, user).get(variable, variable)
            return flow.giver(name) or giver, name
        if is_personal and not flow.resources(giver) and not names_in(giver.extract[variable]):
            copy = copies.remade(flow, giver, user=copies.new_account(flow, flow.users[giver.user]), names=names)
            return copy, names[variable]
        return giver, variable

    async def _other_kind_with(self, variable: str, step: Step) -> str | None:
        """Looks for an older resource with that id under each recorded read of another kind."""
        flow = self._flow
        items = {
            one.operation: one for one in flow.walkthrough.steps if one.only_reads and one.operation.count("{") == 1
        }
        others = [
            one
            for one in items.values()
            if (name := flow.subject(one)) is None or flow.kind_of(name) != flow.kind_of(variable)
        ]
        paths = [re.sub(r"\{.*\}", f"{{{variable}}}", one.operation.partition(" ")[2]) for one in others[:_MOST_KINDS]]
        reads, found = [reading(flow, step, path) for path in paths], None
        for _ in range(_TRIES if reads else 0):
            run = await self._probes.send(reads)
            shown = (read for read in reads if run.serves(read) and (answer := run.response(read)) and answer.body)
            if (found := next((read for read in shown if self._is_older(run, read)), None)) is None:
                return None
        return found.operation if found else None

    def _is_older(self, run: ScriptRun, read: Step) -> bool:
        """What an account of the scan's own may read and another may not is its own too, but that is not known here."""
        answer = run.response(read)
        return answer is not None and markers.PREFIX not in answer.text.lower() and not self._flow.is_own(read.user)
