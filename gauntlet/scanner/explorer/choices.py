"""Learns each operation that works once more for each value of the enums and booleans in its query and its body."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from typing import Any

from gauntlet.plan.jsonvalue import as_text
from gauntlet.plan.selectors import MISSING
from gauntlet.scanner.explorer.drafts import default_of
from gauntlet.scanner.explorer.learning import OperationLearner
from gauntlet.scanner.explorer.model import Place
from gauntlet.scanner.explorer.search import Served
from gauntlet.scanner.literals import values_in
from gauntlet.scanner.markers import literal
from gauntlet.scanner.sources.openapi.document import Operation
from gauntlet.scanner.sources.openapi.schemas import Schema
from gauntlet.scanner.variants import Omission, UntriedVariant
from gauntlet.scanner.walkthrough import Step

# An enum with more values is taken for a table, such as one of countries, and only its first few are tried.
_MOST_VALUES, _FIRST_OF_A_TABLE = 12, 3
_DEEPEST, _MOST_FIELDS, _MOST_TRIES = 4, 400, 8


@dataclass(eq=False)
class _Option:
    """One value of one field."""

    operation: Operation
    place: Place
    value: Any
    # Why it has not been learnt, or None once it has.
    gap: Omission | None = Omission.UNFINISHED

    @property
    def label(self) -> str:
        return f"{'.'.join(self.place[1:])}={as_text(self.value)}"


class ChoiceLearner:
    """All its work raises Stop."""

    def __init__(self, learner: OperationLearner) -> None:
        self._learner, self._track, self._flow = learner, learner.track, learner.track.flow
        self._options: dict[Operation, list[_Option]] = {}
        # The number of the walkthrough's steps that were learnt before it began.
        self.steps_before: int | None = None

    @property
    def untried(self) -> list[UntriedVariant]:
        return [UntriedVariant(one.operation.name, one.label, one.gap) for one in self._all() if one.gap]

    @property
    def is_finished(self) -> bool:
        return all(option.gap is not Omission.UNFINISHED for option in self._all())

    async def learn(self) -> None:
        """Goes on where it was stopped."""
        if self.steps_before is None:
            self.steps_before = len(self._flow.walkthrough.steps)
        for option in (option for option in self._all() if option.gap is Omission.UNFINISHED):
            option.gap = await self._learn(option)
            await self._learner.fixtures.tidy()

    def _all(self) -> list[_Option]:
        """Gives one of each operation before a second of any."""
        for operation, steps in self._learner.learnt.items():
            is_chosen = self._track.permits.gate.policy.chooses(operation.name)
            if operation not in self._options and is_chosen and not steps[0].signs_in:
                self._options[operation] = list(self._options_of(operation, steps))
        return list(filter(None, chain(*zip_longest(*self._options.values()))))

    def _options_of(self, operation: Operation, steps: list[Step]) -> Iterator[_Option]:
        """Leaves out what the user has given, and what a step has chosen already."""
        permits, fields, first = self._track.permits, self._fields_of(operation), steps[0]
        names = [place[-1] for place in fields]
        for place, (schema, is_required) in fields.items():
            name, values = place[-1], schema.choices or [True, False]
            if permits.gate.given.value(operation.name, name) is not MISSING:
                continue
            usual = [] if (implied := _implied(operation, schema)) is None else [as_text(implied)]
            default = default_of(operation, schema, is_required and schema.type != "boolean")
            chosen = {text for step in steps for text in self._sent_as(name, step) or usual}
            # Two fields may have one name, and what a step sent under it then says nothing of either.
            is_clear = names.count(name) == 1 or len(values) == 1
            for index, value in enumerate(one for one in values if not (is_clear and as_text(one) in chosen)):
                option = _Option(operation, place, value)
                if permits.forbids_choice(operation.name, first.user, first.path, name, value, default):
                    option.gap = Omission.UNSAFE
                elif len(values) > _MOST_VALUES and index >= _FIRST_OF_A_TABLE:
                    option.gap = Omission.TOO_MANY
                yield option

    def _fields_of(self, operation: Operation) -> dict[Place, tuple[Schema, bool]]:
        """Gives the schema of each enum and boolean, and whether every request must have it."""
        waiting: list[tuple[Place, Schema, bool]] = [
            (("query", one.name), one.schema, one.required) for one in operation.parameters if one.place == "query"
        ]
        if body := self._learner.routes.body_of(operation):
            plain = self._learner.plain.get(operation)
            waiting.append((("body",), body.on_branch(plain.sketch.draft.branch if plain else 0), True))
        found: dict[Place, tuple[Schema, bool]] = {}
        for place, schema, is_required in waiting:
            if schema.get("readOnly") is True:
                continue
            if place[1:] and (schema.leaf.choices or schema.leaf.type == "boolean"):
                found[place] = schema.leaf, is_required
            elif len(place) < _DEEPEST and len(waiting) < _MOST_FIELDS:
                required = schema.leaf.required if is_required else ()
                waiting.extend(((*place, name), one, name in required) for name, one in schema.leaf.properties.items())
        return found

    def _sent_as(self, name: str, step: Step) -> list[str]:
        """Gives the values of a field as they are sent, which is after the proofs have replaced any."""
        sent = values_in(self._track.runner.screen(step, self._flow.request_of(step)))
        return [as_text(value) for key, value in sent if key == name or key.endswith(f"[{name}]")]

    async def _learn(self, option: _Option) -> Omission | None:
        learner, operation = self._learner, option.operation
        if self._track.permits.gate.stopped(operation.name):
            return Omission.UNSAFE
        if not (plain := learner.plain.get(operation) or await learner.first_success(operation)):
            return Omission.REFUSED
        learner.plain[operation] = plain
        if not (served := await self._served(plain, option)):
            return Omission.UNSAFE if self._track.permits.gate.stopped(operation.name) else Omission.REFUSED
        if as_text(literal(option.value)) not in self._sent_as(option.place[-1], served.step):
            is_withheld = self._track.runner.screen(served.step, served.step.request) != served.step.request
            return Omission.UNSAFE if is_withheld else Omission.REFUSED
        served.step.choice = option.label
        await learner.keep(served)
        return None

    async def _served(self, plain: Served, option: _Option) -> Served | None:
        learner, draft, place = self._learner, plain.sketch.draft, option.place
        draft = replace(
            draft,
            wanted={**draft.wanted, place: True},
            rules={**draft.rules, place: {"enum": [option.value]}},
            fixed=draft.fixed | {place},
        )
        served = await learner.search.run(draft, 0, is_a_variant=True)
        if served or option.operation.only_reads:
            return served
        # The account may have run out of credit, or the choice may need another field or an earlier write.
        learner.search.forget_refusals()
        await learner.fixtures.renew()
        with learner.patiently():
            return await learner.search.run(draft, _MOST_TRIES, is_a_variant=True)


def _implied(operation: Operation, schema: Schema) -> Any:
    """Gives what a request chooses by leaving the field out. A PATCH chooses nothing, nor does a read's filter."""
    if operation.method == "PATCH":
        return None
    is_off = schema.type == "boolean" and schema.get("default") is None and not operation.only_reads
    return False if is_off else schema.get("default")
