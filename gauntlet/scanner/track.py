"""A track: one walkthrough, with all that sends its steps."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator

from gauntlet.database.rewinding import Rewinder
from gauntlet.scanner.dataflow import Dataflow
from gauntlet.scanner.events import Decided, NotReached, NotTested, Reached, Tell
from gauntlet.scanner.literals import values_in
from gauntlet.scanner.model import Miss
from gauntlet.scanner.permits import Permits
from gauntlet.scanner.runner import ScriptRunner
from gauntlet.scanner.safety import Gate
from gauntlet.scanner.sender import Sender
from gauntlet.scanner.site import Site, choices_of
from gauntlet.scanner.state.replay import Replay
from gauntlet.scanner.state.rewind import Rewind
from gauntlet.scanner.variants import made_up_choices, untried_variants
from gauntlet.scanner.walkthrough import Step, Walkthrough
from gauntlet.scanner.witnesses import Witnesses
from gauntlet.trace.rows import net_changes

_MOST_SERVED, _MOST_REFUSED = 4, 2
_NO_SUCH_THING = (404, 405, 410)
_NEVER_A_RULE = (401, 405, 415, 429)


class Track:
    """All its work raises Stop."""

    def __init__(
        self, walkthrough: Walkthrough, sender: Sender, gate: Gate, rewinder: Rewinder | None, tell: Tell
    ) -> None:
        self.flow, self._tell = Dataflow(walkthrough), tell
        self.permits = Permits(gate, self.flow)
        self.runner = ScriptRunner(sender, self.flow, rewinder)
        self.replay, self.witnesses = Replay(self.runner, self.permits, tell), Witnesses(self.flow, self.permits)
        self._rewind = Rewind(self.runner, self.permits, self.replay, rewinder) if rewinder else None
        # The sites whose step is known to work.
        self.open_sites: list[Site] = []
        self._misses: dict[Site, Miss | None] = {}

    def learn(self, step: Step) -> None:
        """Adds a step that the explorer has got to work."""
        self.flow.learn(step)
        self.replay.litter.look_again()
        self.witnesses.look_again()

    async def tidy(self) -> None:
        """Deletes what earlier work has left, even work that was stopped half way, since it may fill a quota."""
        if not self.runner.rewinder:
            await self.replay.sweep()

    def sites(self) -> list[Site]:
        sites = {site.step: site for site in self._examples()}
        for step, refused, example in () if self.flow.walkthrough.is_explored else self._rules():
            more = Site(step, self.flow, self.replay, self.witnesses, self.open_sites, is_an_example=False)
            sites.setdefault(step, more).rules_out.append((refused, example))
        return list(sites.values())

    def other_variants(self, tried: Collection[Step]) -> list[Site]:
        """Gives a site for each variant of a write of which only other variants were tried."""
        examples: dict[str, list[Step]] = defaultdict(list)
        for step in filter(self.permits.is_to_be_raced, self.flow.walkthrough.steps):
            if not (step.answer.is_a_refusal or step.signs_in or step.rows == ()):
                examples[step.operation].append(step)
        return [
            Site(step, self.flow, self.replay, self.witnesses, self.open_sites, rank)
            for steps in examples.values()
            if any(step in tried for step in steps)
            for rank, step in enumerate(untried_variants(self.flow, steps, tried), 1)
        ]

    def made_up_choices(self, tried: Collection[Step]) -> Iterator[tuple[str, str]]:
        """Gives each operation and field in which a tried step had a made-up value for a recorded word."""
        for step in () if self.flow.walkthrough.is_explored else self.flow.walkthrough.steps:
            if step in tried and not step.signs_in:
                sent = self.runner.screen(step, self.flow.request_of(step))
                yield from ((step.operation, name) for name in made_up_choices(self.flow, step, sent))

    def _rules(self) -> Iterator[tuple[Step, Step, Step]]:
        """Gives each write that is followed by a refused one, with that and a served example of its operation."""
        steps = [step for step in self.flow.walkthrough.steps if self.permits.is_to_be_raced(step)]
        served = {step.operation: step for step in reversed(steps) if not step.answer.is_a_refusal}
        seen = Counter[Hashable]()
        for refused in (step for step in steps if step.answer.is_a_refusal and step.operation in served):
            write = self.flow.last_write_before(refused)
            if write is None or refused.answer.status in _NEVER_A_RULE or not self.permits.is_to_be_raced(write):
                continue
            seen[kind := (write.operation, refused.operation, refused.answer.status)] += 1
            if seen[kind] <= _MOST_REFUSED and write not in self.flow.slice([refused], learnt=False):
                yield write, refused, served[refused.operation]

    def _examples(self) -> Iterator[Site]:
        """Gives the examples of each chosen write that differ in their fields, their choices or what came before."""
        examples: dict[str, dict[Hashable, Step]] = defaultdict(dict)
        last_write: dict[str, str] = {}
        for step in filter(self.permits.is_to_be_raced, self.flow.walkthrough.steps):
            place = self.flow.subject(step) or step.user
            examples[step.operation].setdefault(self._likeness(step, last_write.get(place)), step)
            if not step.answer.is_a_refusal:
                last_write[place] = step.operation
        for steps in examples.values():
            # One that changed no row has done nothing, as the second of two requests with one key.
            ranked = sorted(steps.values(), key=lambda step: (step.rows == (), step.names_an_older_resource))
            served = [
                step for step in ranked if not step.answer.is_a_refusal and (step.rows != () or ranked[0].rows == ())
            ]
            refused = [step for step in ranked if step.answer.is_a_refusal and step.rows != ()]
            for rank, step in enumerate(_unlike_ones_first(served)[:_MOST_SERVED]):
                yield Site(step, self.flow, self.replay, self.witnesses, self.open_sites, rank)
            for rank, step in enumerate(
                [one for one in refused if one.answer.status not in _NO_SUCH_THING][:_MOST_REFUSED]
            ):
                yield Site(
                    step, self.flow, self.replay, self.witnesses, self.open_sites, rank + 2 * (step.rows is None)
                )

    def _likeness(self, step: Step, last_write: str | None) -> Hashable:
        if step.answer.is_a_refusal:
            return step.answer.status, step.rows == ()
        fields = frozenset(name for name, _ in values_in(step.request)) | frozenset(step.request.get("headers", ()))
        subject = self.flow.subject(step)
        maker = self.flow.giver(subject) if subject else None
        is_own = maker is not None and maker.user == step.user
        past = tuple(need.root for need in step.needs) if self.flow.walkthrough.is_explored else last_write
        return fields, choices_of(step), is_own, step.rows == (), None if step.signs_in else past

    async def open(self, site: Site) -> Miss | None:
        """Makes sure that its step works, and chooses how it gets its state."""
        if site not in self._misses:
            miss = self._misses[site] = await self._open(site)
            if miss is None and site.is_an_example:
                self.open_sites.append(site)
            if not site.step.answer.is_a_refusal:
                self._tell(NotReached(site.step.operation, miss) if miss else Reached(site.step.operation))
                if miss and not site.rank and self.flow.walkthrough.is_explored:
                    self._tell(NotTested(site.step.operation, miss))
        return self.permits.refusal(site.step) or self._misses[site]

    async def _open(self, site: Site) -> Miss | None:
        step = site.step
        if self._rewind and step.rows != ():
            miss = await self._rewind.reach(step)
            run = None if miss else await self._rewind.probe(step, [step])
            if run and run.serves(step) and (rows := net_changes(run.statements or ())):
                site.state, site.rows, site.writes = self._rewind, rows, len(run.statements or ())
                return None
            if miss and miss.left_alone:
                return miss
            why = miss.reason if miss else "it changes no row"
            self._tell(Decided(f"{step.operation} gets its state by replay, since after rewinding {why}"))
        if (miss := await self.replay.reach(step)) or not self.flow.walkthrough.is_explored:
            return miss
        if not (run := await self.replay.probe(step, [step])).serves(step):
            miss = self.runner.why_not(run, step)
            return miss if miss.left_alone else Miss(f"it worked once, and on fresh state {miss.reason}", miss.hint)
        return None


def _unlike_ones_first(steps: list[Step]) -> list[Step]:
    """Puts an example that makes a new choice before one that differs only in what came before it."""
    first = {(choices_of(step), frozenset(step.request.get("headers", ()))): step for step in reversed(steps)}
    return sorted(steps, key=lambda step: step not in first.values())
