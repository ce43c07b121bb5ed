"""The gate's experiments for a recording that is replayed without consent: a step may touch only what the scan made."""

import re
from collections.abc import Awaitable, Callable, Collection, Hashable, Sequence
from functools import partial
from typing import Any

from gauntlet.plan.jsonvalue import brief
from gauntlet.plan.selectors import MISSING
from gauntlet.plan.steps import Written
from gauntlet.plan.templates import REFERENCE, names_in
from gauntlet.scanner import copies, given, literals, markers
from gauntlet.scanner.differences import changes, fields_of
from gauntlet.scanner.envelopes import unwrapped
from gauntlet.scanner.harmless import CHOICES
from gauntlet.scanner.listings import leaves_of, read_listing, rows_in
from gauntlet.scanner.model import Miss, Route
from gauntlet.scanner.older import OlderRows
from gauntlet.scanner.permits import WHAT_ALLOWS_IT, Permits
from gauntlet.scanner.runner import Run, Runner
from gauntlet.scanner.walkthrough import Step
from gauntlet.scanner.witnesses import reading
from gauntlet.scanner.words import last_stem
from gauntlet.trace.response import Response

# Sends steps after all that they rest on, without asking for these proofs about the last of them.
Send = Callable[[Sequence[Step]], Awaitable[Run]]
_BASE = re.compile(r"(?i)api|rest|v\d[\w.]{0,9}")
_MOST_KINDS, _TRIES = 8, 3


class StepProofs:
    """All its work raises Stop."""

    def __init__(self, runner: Runner, permits: Permits, send: Send) -> None:
        self._runner, self._flow, self._permits, self._send = runner, runner.flow, permits, send
        self._screens: dict[str, literals.Screen] = {}
        self._older: dict[Hashable, OlderRows] = {}
        self._keys: set[str] = set()
        # For each kind of variable, whether it is new each time.
        self._is_fresh: dict[Hashable, bool] = {}
        self._refusals: dict[str, Miss | None] = {}
        self._watched: set[str] = set()
        self._sentinels: dict[str, tuple[OlderRows, dict[str, Any]]] = {}
        runner.screen = self._screened

    async def refusal(self, step: Step) -> Miss | None:
        if step.only_reads or step.signs_in:
            return None
        await self._older_rows(step)
        inside = False
        for variable in reversed(self._flow.containers(step)):
            inside = inside or await self._is_own(variable, step)
        if self._flow.containers(step) and not inside:
            return self._names_an_older_one()
        for variable in set(self._flow.resources(step)).difference(self._flow.containers(step)):
            if not await self._is_own(variable, step):
                return self._names_an_older_one()
            if variable in self._flow.walkthrough.guessed and (kind := await self._other_kind_with(variable, step)):
                return self._permits.unproved(step, f"an id that it sends is also that of an older thing in {kind}")
        if step.operation not in self._refusals:
            self._refusals[step.operation] = None if inside or step.is_graphql else await self._without_an_id(step)
        return self._refusals[step.operation]

    async def watch(self, step: Step, send: Callable[[], Awaitable[Run]]) -> Run:
        """Reads the older rows nearby around a write, until its operation has been served once."""
        if step.only_reads or step.signs_in or step.operation in self._watched:
            return await send()
        older = await self._older_rows(step)
        # Races and cleaning have written since the last watch, and that must not be laid to this write.
        older.note_a_write()
        before, shared = await older.near(step.operation), await self._as_another_account(step)
        if step.creates and not names_in(step.path):
            self._sentinels.setdefault(step.operation, (older, await older.sentinels(step.path, self._may_read)))
        run = await send()
        if (response := run.response(step)) is None or (300 <= response.status < 500 and not run.serves(step)):
            return run
        older.note_a_write()
        change = await older.change_since(before) or (shared and await self._put_back(step, *shared))
        if change:
            self._permits.gate.stop_after(step.operation, self._runner.sender.redacted(change))
        self._watched.update([step.operation] if run.serves(step) else [])
        return run

    async def look_for_evictions(self, operations: Collection[str]) -> None:
        for operation in self._sentinels.keys() & set(operations):
            older, sentinels = self._sentinels[operation]
            if loss := await older.loss_among(sentinels):
                del self._sentinels[operation]
                self._permits.gate.stop_after(operation, self._runner.sender.redacted(loss))

    def learns_from(self, step: Step, run: Run) -> bool:
        """Tells whether the refusal shows a withheld value to be one of a fixed set."""
        response = run.response(step)
        return bool(
            response
            and self._is_screened(step)
            and self._screen(step).learn_from(self._flow.request_of(step), response)
        )

    def with_its_doubt(self, step: Step, miss: Miss) -> Miss:
        names = list(self._screen(step).withheld(self._flow.request_of(step)))[:4] if self._is_screened(step) else []
        if not names or miss.status is None:
            return miss
        reason = f"{miss.reason}. A made-up {', '.join(names)} was sent, since the real one may name an older thing"
        return Miss(reason, f"{given.hint(step.operation, names)}, or {WHAT_ALLOWS_IT}", miss.status)

    def _is_screened(self, step: Step) -> bool:
        return not (step.only_reads or step.signs_in)

    def _screened(self, step: Step, request: Written) -> Written:
        return self._screen(step).apply(request) if self._is_screened(step) else request

    def _screen(self, step: Step) -> literals.Screen:
        if (operation := step.operation) not in self._screens:
            route = Route(operation, step.method, step.path, promises_a_create=step.answer.status == 201)
            values, secrets = self._permits.gate.given, self._flow.walkthrough.secrets
            screen = literals.Screen(
                route, lambda name: values.value(operation, name) is not MISSING, self._keys, secrets
            )
            screen.constant_fields.update(
                name for name, _ in literals.values_in(step.request) if last_stem(name) in CHOICES
            )
            self._screens[operation] = screen
        return self._screens[operation]

    def _names_an_older_one(self) -> Miss:
        return Miss("left alone: it names a thing that the recording did not make", WHAT_ALLOWS_IT, left_alone=True)

    async def _is_own(self, variable: str, step: Step) -> bool:
        """A variable is the scan's own if it has another value each time, and a write or an own resource gave it."""
        flow, giver = self._flow, self._flow.giver(variable)
        assert giver
        if variable in giver.lets:
            return markers.is_marker(option := flow.option(giver, giver.lets[variable])) or "{$uuid}" in str(option)
        if (kind := (giver.operation, giver.extract[variable])) not in self._is_fresh:
            values = [
                (await self._send([copy])).values.get(name)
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
            run = await self._send(reads)
            shown = (read for read in reads if run.serves(read) and (answer := run.response(read)) and answer.body)
            if (found := next((read for read in shown if self._is_older(run, read)), None)) is None:
                return None
        return found.operation if found else None

    def _is_older(self, run: Run, read: Step) -> bool:
        """What an account of the scan's own may read and another may not is its own too, but that is not known here."""
        answer = run.response(read)
        return answer is not None and markers.PREFIX not in answer.text.lower() and not self._flow.is_own(read.user)

    async def _without_an_id(self, step: Step) -> Miss | None:
        unproved, path = partial(self._permits.unproved, step), step.path
        if word := await self._doubtful_word(step):
            return unproved(f"nothing shows that {brief(word)} in its path is not the name of an older thing")
        is_own, request = self._flow.is_own(step.user), self._flow.request_of(step)
        listing = await read_listing(partial(self._served, step), path, ()) if self._may_read(path) else None
        rows = [row for row in map(leaves_of, listing.rows if listing else ()) if markers.PREFIX not in str(row)]
        if not step.creates:
            return unproved("it may change the older rows that its path lists") if rows and is_own else None
        screen = self._screen(step)
        screen.older_lists = [rows]
        screen.exclusive_flags = (
            set() if is_own else await (await self._older_rows(step)).exclusive_flags(step.operation)
        )
        if key := screen.key_at_risk(request):
            return unproved(f"it may write over an older thing with that {key}")
        is_marked = literals.has_a_strong_marker(request) or bool(self._flow.resources(step))
        keys = [name for name, value in screen.plain_values(request).items() if isinstance(value, str)]
        keys = [name for name in keys if name not in screen.withheld(request)]
        if keys and not (is_marked or (listing and listing.is_whole) or (is_own and step.answer.status in (201, 202))):
            return unproved(f"no list shows, on every page, that no older thing has its {keys[0]}")
        return None

    async def _doubtful_word(self, step: Step) -> str | None:
        """Gives a word of the path that may be the name of an older resource, as `acme` is in /acme/issues."""
        segments = step.path.rstrip("/").split("/")
        words = [index for index, word in enumerate(segments) if word and not _BASE.fullmatch(word)]
        # A new account has no rights to an older resource, but to those that anybody may use.
        if len(words) < 2 or (self._flow.is_own(step.user) and step.method != "PUT"):
            return None
        for index in words[:-1] if step.creates else words:
            if await self._router_knows(step, index) or self._is_shared_by_routes(segments[: index + 1]):
                continue
            start = "/".join(segments[: index + 1])
            answer = await self._served(step, start) if self._may_read(start) else None
            body = unwrapped(answer and answer.body)
            if not (isinstance(body, dict) and body and segments[index] not in fields_of(body).values()):
                return segments[index]
            break
        return None

    def _is_shared_by_routes(self, start: list[str]) -> bool:
        """A prefix under which somebody logs in, or which is a page with a form, belongs to the service."""
        prefix = "/".join(start) + "/"
        steps = self._flow.walkthrough.steps
        return any(step.signs_in and f"{step.path}/".startswith(prefix) for step in steps)

    async def _router_knows(self, step: Step, index: int) -> bool:
        """A router answers OPTIONS before any lookup, so it misses another word only where that is no parameter."""
        segments = step.path.split("/")
        real = await self._answer(step, "/".join(segments), "OPTIONS")
        segments[index] = markers.PREFIX + "nobody"
        other = await self._answer(step, "/".join(segments), "OPTIONS") if real and real.status != 404 else None
        return other is not None and other.status == 404

    async def _as_another_account(self, step: Step) -> tuple[Step, Response] | None:
        flow = self._flow
        if step.creates or flow.resources(step) or step.is_graphql or step.spends_its_account:
            return None
        if not (flow.is_own(step.user) and self._may_read(step.path)):
            return None
        read = copies.as_user(flow, reading(flow, step, step.path), next(copies.other_users(flow, step)))
        answer = (run := await self._send([read])).response(read)
        return (read, answer) if answer and run.serves(read) and rows_in(answer.body) is None else None

    async def _put_back(self, step: Step, read: Step, old: Response) -> str | None:
        """What seemed to be an account's own is shared, so it gets the values that it had."""
        changed, written = (
            changes(old, (await self._send([read])).response(read)),
            dict(literals.values_in(step.request)),
        )
        names = {
            path.rpartition(".")[2]: was for path, (was, _) in changed.items() if path.rpartition(".")[2] in written
        }
        if not names:
            return None
        request = literals.rewritten(
            step.request, lambda name, value: markers.literal(names[name]) if name in names else value
        )
        again = copies.again(self._flow, step, request=request)
        self._screen(step).known_words.update(value for value in names.values() if isinstance(value, str))
        self._screen(step).constant_fields.update(names)
        is_back = (await self._send([again])).serves(again)
        return f"another account saw another {', '.join(names)}, which {'was' if is_back else 'could not be'} put back"

    async def _older_rows(self, step: Step) -> OlderRows:
        if (role := self._flow.users[step.user].role if self._flow.is_own(step.user) else step.user) not in self._older:
            older = self._older[role] = OlderRows(
                lambda _, path: self._answer(step, markers.literal(path)),
                [step.user],
                self._runner.sender.engine.redactor().answered,
                self._runner.made_up,
            )
            steps = (one for one in self._flow.walkthrough.steps if not (one.is_graphql or one.signs_in))
            lists = (
                one
                for one in steps
                if (one.only_reads or one.creates) and not (REFERENCE.search(one.path) or one.names_an_older_resource)
            )
            await older.read([path for path in dict.fromkeys(one.path for one in lists) if self._may_read(path)])
            self._keys |= older.keys
        return self._older[role]

    def _may_read(self, path: str) -> bool:
        return self._permits.gate.policy.forbids(f"GET {path.rstrip('/')}") is None

    async def _served(self, step: Step, path: str) -> Response | None:
        answer = await self._answer(step, path)
        return answer if answer and answer.status < 300 else None

    async def _answer(self, step: Step, path: str, method: str = "GET") -> Response | None:
        read = reading(self._flow, step, path, method, with_its_tenant=False)
        return (await self._send([read])).response(read)
