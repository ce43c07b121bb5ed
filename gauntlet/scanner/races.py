"""Which writes to race, and what to read afterwards."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from gauntlet.plan.assertions import CLEAN_REFUSALS
from gauntlet.plan.steps import Written
from gauntlet.scanner import markers
from gauntlet.scanner.differences import STATUS, is_number
from gauntlet.scanner.footprints import is_an_item, is_own_state, witnesses
from gauntlet.scanner.recipes import Recipe, closure
from gauntlet.scanner.scripts import Script, Send
from gauntlet.scanner.trials import Shape, Trial

COPIES = 3
_MOST_READS, _MOST_PARTNERS = 4, 6
# Writes are paired within groups of this size, so that the work grows in step with the service.
_MOST_IN_A_GROUP = 40


@dataclass(frozen=True)
class Race:
    shape: Shape
    lanes: list[Send]
    story: str
    worth: float
    reads: list[Recipe]
    # In the place of some needs' own.
    requests: Mapping[Recipe, Written] = field(default_factory=dict)
    # Sent one at a time before the race.
    before: list[Send] = field(default_factory=list)
    # Sent at the start of each round, and in its cleanup.
    first: list[Send] = field(default_factory=list)
    last: list[Send] = field(default_factory=list)

    @property
    def tested(self) -> list[Recipe]:
        return list(dict.fromkeys(each.recipe for each in self.lanes))

    @property
    def needs(self) -> list[Recipe]:
        return closure(need for each in self.tested for need in each.needs)

    @property
    def lasting(self) -> list[Recipe]:
        """What all rounds can share."""
        own = {one for each in self.tested for one in set(closure(each.needs)).difference(each.surroundings)}
        return [each for each in self.needs if own.isdisjoint(closure([each]))]

    def prepare(self, script: Script) -> None:
        for each in self.first:
            script.prepare_with(each)
        script.prepare(self.needs, self.requests)

    def clean_up(self, script: Script) -> None:
        script.clean_up(self.tested)
        for each in self.last:
            script.add_to_cleanup(each)

    def trial(self, *, shares: bool = True) -> Trial:
        """Unless it `shares`, each round makes all its things anew."""
        renews = self._wants_new_accounts
        lasting = set(self.lasting if shares and not renews else ())
        script = Script(once=lasting)
        script.wants_new_accounts = renews
        self.prepare(script)
        for send in self.before:
            script.add(replace(send, keys={"require": "2xx"}))
        reads = list(dict.fromkeys(self.reads))[:_MOST_READS]
        # What carries over from round to round is judged by its change.
        for each in (each for each in reads if lasting.issuperset(each.needs)):
            script.add(Send(each))
        script.race([replace(each) for each in self.lanes])
        ids = {f"after_{number}" if number > 1 else "after": each for number, each in enumerate(reads, 1)}
        for name, each in ids.items():
            script.add(Send(each, keys={"id": name} | self._if_it_was_made(each)))
        self.clean_up(script)
        # A service may answer every copy with 200, and then only the ids tell one thing from two.
        own = self.tested[0].identifiers if self.shape != "pair" else []
        identifiers = [
            each for each in own if each.count(".") == min(one.count(".") for one in own) and ":" not in each
        ]
        assertion: Written = {"kind": "serializable"} | ({"observe": identifiers} if identifiers else {})
        if all(each.manner == "form" for each in self.tested):
            assertion["aborts"] = [*CLEAN_REFUSALS, 200]
        name = " and ".join(dict.fromkeys(each.operation for each in self.tested))
        plan = script.plan(f"{name} ({self.shape})", goal=f"{self.story}.", assertions=[assertion])
        operations = {name: each.operation for name, each in ids.items()}
        trial = Trial(self.shape, self.tested, script, plan, self.story, self.worth, self._shares_state, operations)
        seen = [write for write in self.tested if identifiers or not {*write.footprint, write.reader}.isdisjoint(reads)]
        trial.visible = frozenset(write for write in seen if self.shape == "fields" or not write.is_an_empty_update)
        if any(each.creates for each in lasting):
            trial.unshared = lambda: self.trial(shares=False)
        return trial

    def _if_it_was_made(self, read: Recipe) -> Written:
        made = (name for each in self.tested if each in read.needs for name in each.extract)
        name = next((each for each in made if f"{{{each}}}" in read.path), None)
        return {"when": f"has(vars.{name})"} if name else {}

    @property
    def _wants_new_accounts(self) -> bool:
        """Where the scan can sign up, a user's own state is as fresh in each round as its things are."""
        own = [each for each in self.tested if each.has_own_account]
        return bool(own) and (self._shares_state or any(each.needs_a_new_account for each in own))

    @property
    def _shares_state(self) -> bool:
        writes = [each for each in (*self.needs, *self.tested) if not each.only_reads]
        return (
            any(not each.things for each in self.reads)
            or any(is_own_state(each, read) for each in writes for read in each.footprint)
            or any(not each.parents and (each.preparations or not each.creates) for each in writes)
        )


def against_itself(write: Recipe, other: str | None, open_to_them: set[Recipe]) -> Iterator[Race]:
    """`open_to_them` has the recipes that the service serves to the other user, on the owner's things."""
    reads, name, counts = witnesses(write), write.operation, _moves_a_number(write)
    is_guarded = write.is_conditional or "{$round_uuid}" in json.dumps(write.request)
    worth: float = (
        2 if write.method == "DELETE" and not counts else 9 if is_guarded or not write.repeats else 8 if counts else 3
    )
    yield Race(
        "twice", [Send(write, keys={"copies": COPIES})], f"The same {name} is sent {COPIES} times at once", worth, reads
    )
    if markers.varied(write.request, 1) != write.request and (write.things or is_guarded or len(write.identifiers) > 1):
        lanes = [Send(write, variant=each) for each in range(2)]
        worth = 6 if is_guarded or (write.creates and not write.repeats) else 2
        yield Race("variants", lanes, f"Two {name} with different values are sent at once", worth, reads)
    if write.halves:
        lanes = [Send(write, request=each) for each in write.halves]
        reader = write.parents[-1].reader if write.parents else None
        story = f"Two {name} of different fields are sent at once"
        yield Race("fields", lanes, story, 25, [reader] if reader else reads)
    if other and (theirs := _as_the_other(write, other, open_to_them)):
        lanes = [Send(write), theirs]
        yield Race("two users", lanes, f"Two users send {name} at once", 6 if counts or not write.repeats else 2, reads)
    subject = write.subject
    if subject and not subject.original and (outer := [each for each in reads if subject not in closure([each])]):
        second = write.for_twin(subject.twin())
        lanes = [Send(write), Send(second, variant=1)]
        # A second thing that it already uses, as a transfer does, cannot stand in for the first.
        if subject.twin() not in closure([write]):
            worth = 7 if _moves_a_number(write, outer) else 1.5
            yield Race("two things", lanes, f"{name} is sent for two things at once", worth, outer)


def _as_the_other(write: Recipe, other: str, open_to_them: set[Recipe]) -> Send | None:
    """With what anybody may use in common, such as a product, and the rest their own, such as a cart."""
    steps = closure([write])
    if write.method == "DELETE" or any(
        each.names_users or (each.user == other and not each.only_reads) for each in steps
    ):
        return None
    common = [
        thing
        for each in steps
        for thing in each.things
        if (each in open_to_them and not each.only_reads) or each.is_a_capability_for(thing)
    ]
    return Send(write.for_user(other, frozenset(closure(common)))) if common else None


def pairs(writes: list[Recipe]) -> Iterator[Race]:
    """Those whose footprints meet, and each delete against the writes under it."""
    groups: dict[Recipe, list[Recipe]] = defaultdict(list)
    for each in writes:
        for shared in dict.fromkeys([*witnesses(each), *each.things]):
            groups[shared].append(each)
    met = dict.fromkeys(
        (one, other)
        for group in groups.values()
        for index, one in enumerate(group[:_MOST_IN_A_GROUP])
        for other in group[index + 1 : _MOST_IN_A_GROUP]
    )
    found = sorted(filter(None, (_pair(*each) for each in met)), key=lambda each: -each.worth)
    partners: dict[Recipe, int] = defaultdict(int)
    for race in found:
        if any(partners[each] < _MOST_PARTNERS for each in race.tested):
            yield race
            for each in race.tested:
                partners[each] += 1


def _pair(one: Recipe, other: Recipe) -> Race | None:
    if one.operation == other.operation or one in closure([other]) or other in closure([one]):
        return None
    if _deletes_what_it_needs(other, one):
        one, other = other, one
    story, lanes = f"{one.operation} and {other.operation} are sent at once", [Send(one), Send(other)]
    shared = [each for each in witnesses(one) if each in witnesses(other)]
    reads = [*shared, *witnesses(one), *witnesses(other)]
    if _deletes_what_it_needs(one, other):
        # What was made in a thing as it went may outlive it.
        orphan = other.reader if other.creates and not other.finder else None
        is_elsewhere = orphan and not orphan.path.startswith(f"{one.path}/")
        return Race("pair", lanes, story, 2.5, [orphan, *reads] if orphan and is_elsewhere else reads)
    fields = [(read, path) for read in shared for path in one.footprint[read] if path in other.footprint[read]]
    if any(is_number(one.footprint[read][path][1]) for read, path in fields):
        return Race("pair", lanes, story, 5, reads)
    if any(map(is_an_item, shared)):
        is_either_or = not (one.repeats or other.repeats)
        return Race("pair", lanes, story, 6 if fields and is_either_or else 3, reads)
    return Race("pair", lanes, story, 1.5, reads) if fields else None


def _deletes_what_it_needs(write: Recipe, other: Recipe) -> bool:
    return any(map(write.removes, other.things))


def _moves_a_number(write: Recipe, reads: list[Recipe] | None = None) -> bool:
    changed = (each for read in reads or witnesses(write) for each in write.footprint[read].items())
    return any(is_number(old) and is_number(new) and path != STATUS for path, (old, new) in changed)
