"""Learns whether a kind of resource is private, by reading one as its owner and as a stranger."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

from gauntlet.engine.runner import ANONYMOUS
from gauntlet.plan.templates import names_in
from gauntlet.scanner import copies
from gauntlet.scanner.lexicon import CHOICES
from gauntlet.scanner.listings import id_of, rows_in
from gauntlet.scanner.markers import PREFIX, is_marker
from gauntlet.scanner.ownership import evidence
from gauntlet.scanner.ownership.declarations import collection_of, declared_kind
from gauntlet.scanner.ownership.parties import Parties
from gauntlet.scanner.runner import ScriptRun
from gauntlet.scanner.track import Track
from gauntlet.scanner.walkthrough import Step
from gauntlet.scanner.words import last_stem, stems

_MOST_READS = 16


@dataclass(frozen=True, slots=True)
class View:
    """A read that shows a resource to its owner."""

    # The walkthrough's example, and its copies on the resource.
    model: Step
    owners: Step
    strangers: Step
    # Whether it is the resource's own read, and whether it shows the resource to the stranger too.
    is_its_home: bool
    is_open: bool


@dataclass(frozen=True, slots=True)
class Exposure:
    source: Step
    run: ScriptRun
    views: list[View] = field(default_factory=list)
    # Whether its own read serves a request with no credentials, and whether a list of its kind is the same for both.
    serves_anybody: bool = False
    has_a_common_list: bool = False
    # A list of its kind that has none of the owner's rows for the stranger, but has the resource on a later page.
    separate_list: str | None = None

    @property
    def home(self) -> View | None:
        return next((view for view in self.views if view.is_its_home), None)


@dataclass(frozen=True, slots=True)
class Privacy:
    # What shows it, as the predicate of a sentence about the stranger.
    reason: str
    # Whether its own read or the config says so. Otherwise a list or a parent does.
    is_sure: bool = False
    # Whether there is a sign that it is public all the same.
    is_in_doubt: bool = False
    # Whether its own read serves the stranger. That is then the finding, and what else they may do follows from it.
    is_readable: bool = False
    # The operation of its own read, if that refuses the stranger.
    refused_read: str | None = None


BY_THE_CONFIG = Privacy("has no right, by the config, to the owner's thing", is_sure=True)


class Privacies:
    """All its work raises Stop."""

    def __init__(self, track: Track, parties: Parties) -> None:
        self._track, self._flow, self._parties = track, track.flow, parties
        self._exposures: dict[tuple[str, str], Exposure] = {}
        # For each step, the variables by which others name what it has made or listed, and the first that does.
        self._keys: dict[Step, dict[str, Step]] = defaultdict(dict)
        self._further_reads: list[Step] = []

    def take_in(self, steps: list[Step]) -> None:
        for step in steps:
            for variable in self._flow.resources(step):
                self._keys[self._parties.source_of(variable).root].setdefault(variable, step)
        # New reads may show what none did before.
        self._exposures = {key: known for key, known in self._exposures.items() if known.home or not steps}

    def also_read(self, reads: list[Step]) -> None:
        """From now on, each kind is looked for in those reads too."""
        self._further_reads, self._exposures = reads, {}

    def keys_of(self, source: Step) -> list[str]:
        """A copy of a step has its own names for the original's keys."""
        names = dict(zip(source.root.gives, source.gives, strict=False))
        return [names.get(key, key) for key in self._keys.get(source.root, ())]

    def changes_to(self, maker: Step) -> list[Step]:
        """Gives the steps by which a user updates or deletes what they have made with that operation."""
        flow = self._flow
        steps = (one for one in flow.walkthrough.steps if one.method in ("PATCH", "PUT", "DELETE"))
        allowed = (one for one in steps if not (one.answer.is_a_refusal or self._track.permits.refusal(one)))
        subjects = ((one, self._parties.source_of(name)) for one in allowed if (name := flow.subject(one)))
        return [one for one, source in subjects if source.operation == maker.operation and source.user == one.user]

    async def of(self, source: Step, stranger: str, route: str = "") -> Privacy | None:
        """Gives None for what is public, or not known to be private. `route` is under test, and so shows nothing."""
        declared = declared_kind(self._track.runner.sender.engine.config.scan, source.operation)
        if declared is not None:
            return BY_THE_CONFIG if declared else None
        exposure = await self.exposure(source, stranger)
        home, lists = exposure.home, [view for view in exposure.views if not view.is_its_home]
        if home and not home.is_open:
            reason = f"is refused {home.model.operation} on the owner's thing"
            return Privacy(reason, is_sure=True, refused_read=home.model.operation)
        others = [view for view in lists if view.model.operation != route]
        is_open = any(view.is_open for view in others) or exposure.has_a_common_list
        is_open |= bool(home) and len(others) < len(lists)
        closed = [*(view.model.operation for view in others), *{exposure.separate_list} - {None, route}]
        if closed and not is_open:
            is_readable = home is not None and home.model.operation != route
            reason = f"cannot see the owner's thing in {closed[0]}"
            return Privacy(reason, False, exposure.serves_anybody, is_readable)
        if is_open and not all(self._flow.resources(view.owners) for view in lists if view.is_open):
            return None
        for variable in self._flow.holders(source)[:1] or self._flow.resources(source)[:1]:
            if outer := await self.of(self._parties.source_of(variable), stranger, route):
                is_in_doubt = is_open or bool(home and home.model.operation != route) or outer.is_in_doubt
                is_in_doubt |= self._is_for_others(source)
                return Privacy(outer.reason, False, is_in_doubt, outer.is_readable)
        return None

    def _is_for_others(self, source: Step) -> bool:
        """Tells whether the walkthrough has a user act on another's resource of that kind, without being let in."""
        flow, parties = self._flow, self._parties
        subjects = ((step, flow.subject(step)) for step in flow.walkthrough.steps if not step.only_reads)
        return any(
            name and parties.source_of(name).operation == source.operation and parties.is_for_others(step, name)
            for step, name in subjects
        )

    async def exposure(self, source: Step, stranger: str) -> Exposure:
        if (key := (source.operation, stranger)) not in self._exposures:
            alike = (step for step in self._keys if step.operation == source.operation)
            free = (step for step in alike if stranger not in self._parties.involved(step))
            # The stranger's own resource says nothing of what they may see of another's.
            otherwise = source if source.root.user == stranger else source.root
            example = max(free, key=lambda step: len(self._keys[step]), default=otherwise)
            self._exposures[key] = await self._read(example, stranger)
        return self._exposures[key]

    async def _read(self, source: Step, stranger: str) -> Exposure:
        flow, keys = self._flow, self.keys_of(source)
        await self.mark(source)
        # Another user's copy of the step has keys too, which name that user's resource.
        own = [key for key in keys if self._parties.source_of(key).user == source.user]
        ours = self._parties.around(source, *(own or keys))
        placed = ((model, self._parties.placed(model, ours, source.user)) for model in self._reads(source))
        reads = dict([(read, model) for model, read in placed if read][:_MOST_READS])
        further = ((model, self._parties.placed(model, ours, source.user)) for model in self._further_reads)
        reads |= {read: model for model, read in further if read and not self._parties.carries_a_token(model)}
        reads |= {search: model for read, model in reads.items() if (search := self._search_for(source, read))}
        theirs = {read: copies.as_user(flow, read, stranger) for read in reads}
        home = next((read for read in reads if self._is_its_home(read, keys)), None)
        anybodys = [copies.as_user(flow, home, ANONYMOUS)] if home else []
        first = [] if source.signs_in or flow.givers_for(home or source).count(source) else [source]
        run = await self._track.replay.probe(source, [*first, *reads, *theirs.values(), *anybodys])
        exposure = Exposure(source, run, serves_anybody=bool(anybodys) and self._has_a_body(run, anybodys[0]))
        for read, model in reads.items():
            sent = theirs[read]
            if read is home and self._has_a_body(run, read):
                if self._has_a_body(run, sent) or run.serves(sent) or evidence.is_refused(run, sent):
                    exposure.views.append(View(model, read, sent, True, self._has_a_body(run, sent)))
            elif evidence.shown(flow, run, source, read):
                if run.serves(sent) or evidence.is_refused(run, sent):
                    exposure.views.append(View(model, read, sent, False, bool(evidence.shown(flow, run, source, sent))))
            elif collection_of(read.operation) == collection_of(source.operation) and run.serves(read, sent):
                # The new resource may lie on a later page, and the first then tells whose the list is.
                rows = [rows_in(answer.body) for one in (read, sent) if (answer := run.response(one))]
                if rows[0] and rows[0] == rows[1]:
                    exposure = replace(exposure, has_a_common_list=True)
                elif (
                    rows[0] and rows[1] is not None and {*map(id_of, rows[0])}.isdisjoint([None, *map(id_of, rows[1])])
                ):
                    exposure = replace(exposure, separate_list=model.operation)
        return exposure

    def _reads(self, source: Step) -> list[Step]:
        """Gives an example of each read and of each set of its parameters, the likeliest to show that kind first."""
        flow, witnesses, users = self._flow, self._track.witnesses, list(self._keys.get(source, {}).values())
        steps = (step for step in flow.walkthrough.steps if step.only_reads and not step.answer.is_a_refusal)
        allowed = (step for step in steps if not (step.signs_in or self._track.permits.refusal(step)))
        derived = (read for step in (source, *users[:1]) if not step.signs_in for read in witnesses.derived(step))
        forms = {(read.operation, *sorted(read.request.get("query", ()))): read for read in [*allowed, *derived][::-1]}
        kinds, said = {*map(flow.kind_of, self.keys_of(source))}, set(stems(collection_of(source.operation)))

        def distance(read: Step) -> tuple[bool, bool, int]:
            is_on_it = not kinds.isdisjoint(map(flow.kind_of, flow.resources(read)))
            return said.isdisjoint(stems(collection_of(read.operation))), not is_on_it, len(read.operation)

        return sorted((read for read in forms.values() if not self._parties.carries_a_token(read)), key=distance)

    def _search_for(self, source: Step, read: Step) -> Step | None:
        """Gives the read with the resource's made-up name as the text in its query, if it has any."""
        flow, query = self._flow, read.request.get("query", {})
        markers = [name for name, let in source.lets.items() if is_marker(flow.option(source, let))]
        texts = [name for name, value in query.items() if isinstance(value, str) and last_stem(name) not in CHOICES]
        texts = [name for name in texts if not query[name].isdecimal() and set(names_in(query[name])) <= set(read.lets)]
        if not (markers and texts) or source.signs_in:
            return None
        return copies.again(flow, read, request=read.request | {"query": query | {texts[0]: f"{{{markers[0]}}}"}})

    def _is_its_home(self, read: Step, keys: list[str]) -> bool:
        flow, subject = self._flow, self._flow.subject(read)
        return subject is not None and flow.is_a_home(read) and flow.kind_of(subject) in map(flow.kind_of, keys)

    def _has_a_body(self, run: ScriptRun, read: Step) -> bool:
        answer = run.response(read)
        return run.serves(read) and answer is not None and bool(answer.body)

    async def mark(self, maker: Step) -> None:
        """A resource with only recorded text looks like the stranger's own, so its free text is made up from now on."""
        flow, lets = self._flow, () if maker.signs_in else maker.lets.values()
        if any(PREFIX in str(flow.option(maker, let)).lower() for let in lets):
            return
        for let in (let for let in lets if PREFIX in str(let.options[1:2])):
            was, flow.choices = flow.choices, flow.choices | {(maker.operation, let.group): 1}
            if not (await self._track.replay.probe(maker, [copy := copies.again(flow, maker)])).serves(copy):
                flow.choices = was
