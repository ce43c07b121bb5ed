"""What a stranger's write has done to one of the owner's resources, by the owner's reads or by the rows."""

from dataclasses import replace
from typing import Any

from gauntlet.plan.jsonvalue import brief
from gauntlet.plan.templates import names_in
from gauntlet.scanner import copies
from gauntlet.scanner.differences import STATUS, Changes, changed_fields, fields_of
from gauntlet.scanner.harm import is_undoing
from gauntlet.scanner.layout import Script
from gauntlet.scanner.markers import PREFIX, UNLIKELY_IDS
from gauntlet.scanner.model import Miss
from gauntlet.scanner.ownership import evidence
from gauntlet.scanner.ownership.attempts import Attempt
from gauntlet.scanner.ownership.evidence import AFTER, REFUSALS, AccessEvidence
from gauntlet.scanner.ownership.parties import Parties
from gauntlet.scanner.site import is_a_moment, is_an_amount
from gauntlet.scanner.templating import substituted
from gauntlet.scanner.track import Track
from gauntlet.scanner.walkthrough import Step
from gauntlet.trace.forms import UUID
from gauntlet.trace.rows import net_changes

_MOST_READS, _SECONDS_TO_BE_LISTED = 4, 1


def only_adds(found: AccessEvidence) -> bool:
    """Tells whether nothing but sums and lists has changed, and each has grown."""
    return bool(found.moves) and all(_is_more(*pair) for pair in found.moves)


def _is_more(old: Any, new: Any) -> bool:
    if isinstance(old, list) and isinstance(new, list):
        return len(new) > len(old) or (len(new) == len(old) and new[1:] == old[:-1])
    return old is None or (is_an_amount(old) and is_an_amount(new) and float(new) > float(old))


class Effects:
    """All its work raises Stop."""

    def __init__(self, track: Track, parties: Parties) -> None:
        self._track, self._flow, self._parties = track, track.flow, parties

    def served(self, sent: Step, what: str) -> AccessEvidence:
        return evidence.served(sent, what, self._track.runner.sender.envelopes.refusal)

    def _changed(
        self, attempt: Attempt, source: Step, reads: tuple[Step, Step], fields: Changes, what: str
    ) -> AccessEvidence:
        """A list may later have the resource on another page, where it would seem unchanged. Its plan checks that."""
        found, read = evidence.changed(*reads, fields, what, self._track.runner.sender.envelopes.refusal), reads[0]
        listed = None if self._is_of(read, source) else evidence.shown(self._flow, attempt.run, source, read)
        if listed is None or listed.sight is None:
            return found
        keys = found.keys[read] | {"until": listed.sight | {"timeout_s": _SECONDS_TO_BE_LISTED}}
        return replace(found, keys=listed.keys | found.keys | {read: keys})

    def is_in_sight(self, attempt: Attempt, source: Step) -> bool:
        """Tells whether the rows or any of the owner's reads around the request could show a change to the resource."""
        return self._track.runner.rewinder is not None or any(
            self._is_of(read, source) or evidence.shown(self._flow, attempt.run, source, read)
            for read, _ in attempt.changed
        )

    def change(self, attempt: Attempt, variable: str) -> AccessEvidence | None:
        """Gives what a read of that resource shows, or its row in a list."""
        flow, run, source = self._flow, attempt.run, self._parties.source_of(variable)
        own, found = evidence.own_row(run, source), list[AccessEvidence]()
        for reads, fields in (pair for pair in attempt.changed.items() if pair[1]):
            if self._is_of(reads[0], source):
                found.append(self._changed(attempt, source, reads, fields, "changes it"))
            elif own and evidence.shown(flow, run, source, reads[0]):
                old, new = (evidence.row_in(run.response(read), own[1], own[2][own[1]]) for read in reads)
                if moves := changed_fields(old, new or dict.fromkeys(old or ())):
                    listed = self._changed(attempt, source, reads, fields, "changes it")
                    found.append(replace(listed, moves=tuple(moves.values())))
        return min(found, key=only_adds, default=None)

    def _is_of(self, read: Step, source: Step) -> bool:
        """A client may send its own tenant with every read, also with one of another user's resource."""
        flow, sources = self._flow, list(map(self._parties.source_of, self._flow.resources(read)))
        return source in sources and (source.user == sources[0].user or source in flow.slice(sources[:1]))

    def loss(self, attempt: Attempt, variable: str) -> AccessEvidence | None:
        """Gives what shows that something which the owner put there is gone."""
        flow, step, maker = self._flow, attempt.step, self._parties.source_of(variable)
        body = maker.request.get("body")
        given = fields_of(body) if isinstance(body, dict) and step.method in ("PUT", "PATCH") else {}
        writes = [maker, *attempt.contents]
        for (read, later), fields in attempt.changed.items():
            is_its_own = flow.subject(read) == variable and flow.is_a_home(read)
            values = (str(attempt.run.values.get(name)) for write in writes for name in write.lets)
            markers = [value for value in values if PREFIX in value.lower()]
            lost = {
                path: (old, new)
                for path, (old, new) in fields.items()
                if (path == STATUS and old < 300 and new in (*REFUSALS, 410))
                or any(marker in str(old) and marker not in str(new) for marker in markers)
                or (is_its_own and path in given and (step.path == read.path or path in str(step.request)))
                or (is_its_own and is_undoing(step.operation) and isinstance(old, str | bool) and attempt.is_served)
            }
            if lost and (is_its_own or step.method != "POST"):
                what = "overwrites or deletes what the owner put there"
                return self._changed(attempt, maker, (read, later), lost, what)
        return None

    async def changed_row(self, attempt: Attempt, source: Step) -> AccessEvidence | None:
        """Sends it again, and names a row that it changes or deletes, of that resource or of what lies in it."""
        replay, runner, sent = self._track.replay, self._track.runner, attempt.sent
        if (rewinder := runner.rewinder) is None or not attempt.is_served:
            return None
        await replay.go_to_its_start(attempt.step)
        before = await replay.before([*attempt.contents, sent])
        lent = before if isinstance(before, Miss) else await replay.lend(before, new_accounts=False)
        if isinstance(lent, Miss):
            return None
        steps, start, mark = [*lent[0], *attempt.contents], lent[1], await rewinder.mark()
        inserted: set[tuple[str, str]] = set()
        try:
            for step in (*steps, sent):
                run = await runner.watched(Script([step]), start)
                rows, start = net_changes(run.statements or ()), start.after(run.values, run.cookies)
                if step.user != sent.user and source in (step, *self._flow.slice([step], learnt=False)):
                    inserted.update(row.identity for row in rows if row.before is None)
        finally:
            await rewinder.rewind(mark)
        for row in (row for row in rows if row.before is not None and row.identity in inserted):
            after = {name: value for name, value in (row.after or {}).items() if not is_a_moment(value)}
            was = row.before or {}
            # A time is no change by itself, unless there was none before, as with `deleted_at`.
            columns = [
                name
                for name, new in (row.after or {}).items()
                if was.get(name) != new and (name in after or not was.get(name))
            ]
            if columns or row.after is None:
                what = f"changes {', '.join(columns)} in" if columns else "deletes"
                found = self.served(sent, f"{what} the owner's row {brief(row.key)} of the table {row.table}")
                moves = tuple((was.get(name) or 0, (row.after or {})[name]) for name in columns)
                return replace(found, what=runner.sender.redacted(found.what), moves=moves)
        return None

    async def use(self, attempt: Attempt, variable: str) -> AccessEvidence | None:
        """A request that is served with the owner's id, and refused with nobody's, has used the owner's resource."""
        value, sent = str(attempt.run.values.get(variable)), attempt.sent
        if not attempt.is_served or attempt.response.status >= 300 or self._may_be_a_quantity(attempt.step, variable):
            return None
        nobodys = UNLIKELY_IDS[0] if value.isdecimal() else "{$uuid}" if UUID.fullmatch(value) else f"{PREFIX}nobody"
        typed = nobodys if isinstance(attempt.run.values.get(variable), int) else str(nobodys)
        blind = copies.again(self._flow, sent, request=substituted(self._flow.request_of(sent), {variable: typed}))
        homes = [home for name, home in self._track.witnesses.homes(sent).items() if name == variable]
        reads = [copies.as_user(self._flow, home, sent.user) for home in homes]
        run = await self._track.replay.probe(attempt.step, [*reads, blind])
        # The same number may name a resource of the stranger's own.
        source = self._parties.source_of(variable)
        is_another = any(run.serves(read) and not evidence.shown(self._flow, run, source, read) for read in reads)
        if is_another or run.serves(blind) or not run.response(blind):
            return None
        return replace(self.served(sent, "uses it"), is_a_use=True)

    def _may_be_a_quantity(self, step: Step, variable: str) -> bool:
        """A recorded number may equal an id by chance. Nobody's id is then refused only for being too large."""
        options = (let.options for let in step.lets.values() if str(let.options[-1]).isdecimal())
        return variable in names_in(list(map(list, options)))

    async def disclosure(self, attempt: Attempt, source: Step) -> AccessEvidence | None:
        """The stranger's own resource may show the owner's, once it has that one's id."""
        sent, ours = attempt.sent, self._parties.around(attempt.sent, *attempt.sent.gives * attempt.sent.creates)
        placed = (self._parties.placed(model, ours, sent.user) for model in self._track.witnesses.reads)
        theirs = {name for name in ours.values() if self._parties.source_of(name).user == sent.user}
        reads = [read for read in placed if read and self._flow.subject(read) in theirs][:_MOST_READS]
        if not (reads and attempt.is_served):
            return None
        run = await self._track.replay.probe(attempt.step, [sent, *reads])
        for read in reads:
            if found := evidence.shown(self._flow, run, source, read, AFTER, after=sent):
                what = f"has their own {read.operation} show it"
                found = replace(found, what=what, after=(read,), keys=found.keys | {read: {"id": AFTER}})
                # Once the create is refused, there is nothing to read.
                return self.served(sent, what) if sent.creates else found
        return None
