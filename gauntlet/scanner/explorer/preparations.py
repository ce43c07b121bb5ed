"""Finds the earlier writes without which a request may be refused, such as a deposit before a withdrawal."""

from collections.abc import AsyncIterator, Hashable
from dataclasses import replace
from decimal import Decimal
from typing import Any

from gauntlet.scanner import copies, literals
from gauntlet.scanner.explorer.model import Learner, RequestDraft
from gauntlet.scanner.harm import is_undoing
from gauntlet.scanner.lexicon import COUNTS, IDS
from gauntlet.scanner.site import is_an_amount
from gauntlet.scanner.sources.openapi.document import Operation
from gauntlet.scanner.walkthrough import Step
from gauntlet.scanner.words import stems

_MOST_IN_A_ROW, _MOST_NEAR, _MOST_TO_LEARN, _MOST_AT_ONCE = 3, 8, 8, 12
# Much is put in, so that a second request is not refused for lack of funds.
_FACTORS = (1000, 100)
_ELSEWHERE = 4


class Preparations:
    """All its work raises Stop."""

    def __init__(self, learner: Learner) -> None:
        self._learner, self._flow = learner, learner.track.flow
        self._copies: dict[Hashable, Step] = {}
        # The writes that have been another's preparation.
        self.helpful: set[Step] = set()

    async def drafts(self, draft: RequestDraft, step: Step, refusal: str) -> AsyncIterator[RequestDraft]:
        """Gives the draft after each likely write, and then after all that put something into its resources."""
        near = await self.near(step, refusal) if len(draft.before) < _MOST_IN_A_ROW else []
        for write in near[:_MOST_NEAR]:
            user = write.user if self.distance(step, write) == _ELSEWHERE - 1 else draft.user
            for factor in (*(_FACTORS if self._amount_in(write) else ()), 1):
                yield replace(self.after(draft, write, factor), user=user)
            # It may need two of a kind, as a match does two teams.
            if write.creates and self.distance(step, write) == 0 and self._flow.made_by(write):
                yield self.after(self.after(draft, write), write)
        contents = [write for write in near if write.creates and self.distance(step, write) == 0][:_MOST_AT_ONCE]
        for write in contents:
            draft = self.after(draft, write, is_optional=True)
        if len(contents) > 1:
            yield draft

    def after(self, draft: RequestDraft, write: Step, factor: int = 1, *, is_optional: bool = False) -> RequestDraft:
        """Gives the draft with a copy of the write, which comes after all else that it needs."""
        if (key := (write, draft.before, factor, is_optional)) not in self._copies:
            request = write.request
            if factor > 1 and (amount := self._amount_in(write)):
                request = literals.with_field(request, amount[0], type(amount[1])(Decimal(str(amount[1])) * factor))
            self._copies[key] = copies.again(self._flow, write, request=request, is_optional=is_optional)
        return replace(draft, before=(*draft.before, self._copies[key]))

    async def near(self, step: Step, refusal: str) -> list[Step]:
        """Gives the writes that have to do with its resources or with its user's own state, the likeliest first."""
        await self._learn_the_unchosen(step)
        done, said = {one.root for one in self._flow.slice([step])}, {*stems(refusal), *stems(step.operation)}
        writes = [
            one
            for steps in self._learner.learnt.values()
            for one in steps
            if not (one.only_reads or (one in done and not one.creates))
        ]
        writes = [one for one in writes if one.method != "DELETE" and not (one.signs_in or one.spends_its_account)]
        elsewhere = set(stems(refusal)).difference(stems(step.operation))
        distances = {write: self.distance(step, write) for write in writes}

        def rank(write: Step) -> tuple[object, ...]:
            is_spoken_of = not said.isdisjoint(stems(write.operation.rstrip("/").rpartition("/")[2]))
            # "The cart is empty" points to whatever lies under /cart, unless the step does so too.
            is_pointed_to = not elsewhere.isdisjoint(stems(write.operation.partition("{")[0]))
            is_a_variant = write is not self._learner.learnt[self._learner.routes.by_name[write.operation]][0]
            is_an_edit = write.method == "PATCH" and not is_a_variant
            unlikely = is_undoing(write.operation) + is_an_edit + 2 * is_a_variant + bool(write.needs)
            # A user whom the step names may first have to be let in.
            is_theirs = not step.names_users.isdisjoint({write.user, *write.names_users})
            unlikely += write in done
            likely = 2 * (write in self.helpful) + is_spoken_of + 3 * (is_theirs or is_pointed_to)
            return distances[write] + unlikely - likely, write.number

        return sorted((write for write in writes if distances[write] < _ELSEWHERE), key=rank)

    def distance(self, step: Step, write: Step) -> int:
        """Is 0 for a write on the step's own resources, and grows for one on what those rest on, or the other way."""
        ours, theirs = self._makers(step), self._makers(write)
        is_on_them = bool(theirs) and theirs[0] in ours
        is_around = not set(theirs[:1]).isdisjoint(self._flow.slice([step]))
        is_about_its_account = not self._flow.containers(write) and not (write.creates and self._flow.made_by(write))
        tests = (is_on_them, is_around, not set(ours).isdisjoint(self._flow.slice([write])), is_about_its_account, True)
        return tests.index(True)

    def _makers(self, step: Step) -> list[Step]:
        flow = self._flow
        return [giver for name in flow.resources(step) if flow.names_a_resource(name) and (giver := flow.giver(name))]

    def _amount_in(self, write: Step) -> tuple[str, Any] | None:
        """Gives the one number of a write that may add to a supply."""
        amounts = [(name, value) for name, value in literals.values_in(write.request) if is_an_amount(value)]
        is_plain = len(amounts) == 1 and len(self._flow.own_fields(write)) <= (not write.creates)
        return amounts[0] if is_plain and not COUNTS.isdisjoint(stems(amounts[0][0])) else None

    async def _learn_the_unchosen(self, step: Step) -> None:
        """With --only, other writes are learnt only once a chosen one may need them."""
        learner, routes = self._learner, self._learner.routes
        shapes = [routes.shape(routes.by_name[maker.operation]) for maker in self._flow.slice([step]) if maker.creates]
        unchosen = [one for one in routes.operations if not learner.track.permits.gate.policy.chooses(one.name)]
        writes = [one for one in unchosen if one.method in ("POST", "PUT")]
        near = [one for one in writes if routes.shape(one).startswith(tuple(f"{shape}/{{}}" for shape in shapes))]
        near += (one for one in writes if not (routes.slots[one] or routes.at(f"{routes.shape(one)}/{{}}").get("GET")))
        near = [one for one in near if routes.slots[one] or self._may_fill_an_account(one)]
        for operation in near[:_MOST_TO_LEARN]:
            await learner.learn(operation)

    def _may_fill_an_account(self, operation: Operation) -> bool:
        route = self._learner.track.permits.gate.routes[operation.name]
        return any(not (COUNTS | IDS).isdisjoint(stems(name)) for name in route.required)
