"""Learns a write again in the other forms in which it may break: with all that is optional, and in other states."""

from collections.abc import AsyncIterator
from dataclasses import replace

from gauntlet.scanner.explorer.model import Learner, Width
from gauntlet.scanner.explorer.preparations import Preparations
from gauntlet.scanner.explorer.search import Search, Served
from gauntlet.scanner.literals import values_in
from gauntlet.scanner.markers import is_marker
from gauntlet.scanner.walkthrough import Step
from gauntlet.scanner.words import stems

_MOST_TRIES, _MOST_CHOICES, _MOST_EARLIER = 8, 4, 6


class Variants:
    """All its work raises Stop."""

    def __init__(self, learner: Learner, search: Search, preparations: Preparations) -> None:
        self._learner, self._flow, self._search, self._preparations = learner, learner.track.flow, search, preparations

    async def with_other_values(self, plain: Served) -> AsyncIterator[Served | None]:
        """Gives it with every optional field, with a real user's address, and with each choice of an action."""
        draft, sent = plain.sketch.draft, {place: one for place, one in plain.sketch.fields.items() if one.choices}
        drafts = [replace(draft, width=Width.FULL)]
        if self._flow.resources(plain.step) and (emails := [place for place in sent if "email" in stems(place[-1])]):
            drafts.append(replace(draft, pointing={**draft.pointing, emails[0]: ""}, fixed=frozenset(emails[:1])))
        for variant in drafts:
            yield (served := await self._search.run(variant, _MOST_TRIES, is_a_variant=True))
            if served and variant.width is Width.FULL and not any(one.schema.choices for one in sent.values()):
                draft, sent = (
                    served.sketch.draft,
                    {place: one for place, one in served.sketch.fields.items() if one.choices},
                )
        enums = [place for place, field in sent.items() if field.schema.choices and field.choices > 1]
        for place in enums[:1] if not plain.step.creates else ():
            for pick in range(min(sent[place].choices, _MOST_CHOICES)):
                variant = replace(draft, picks={**draft.picks, place: pick}, fixed=frozenset([place]))
                yield await self._search.run(variant, _MOST_TRIES, is_a_variant=True)

    async def with_each_filter(self, plain: Served) -> AsyncIterator[Served]:
        """Gives a read with each optional parameter that names a user or a resource, as `?user_id=7` does."""
        draft, known = replace(plain.sketch.draft, width=Width.FULL), set(self._flow.resources(plain.step))
        places = [place for place, field in plain.sketch.fields.items() if field.is_a_reference and not field.is_sent]
        for place in places[:_MOST_CHOICES]:
            served = await self._search.run(replace(draft, wanted={**draft.wanted, place: True}), 0, is_a_variant=True)
            if served and (
                set(self._flow.resources(served.step)) - known
                or draft.user in served.step.request.get("query", {}).values()
            ):
                yield served

    async def after_other_writes(self, plain: Served) -> Served | None:
        """Gives it after every write on its resources that it can follow, as a checkout can a voucher."""
        step, best, done = plain.step, plain, set[str]()
        if _only_rewords(step) or (step.method == "DELETE" and not step.names_users):
            return None
        near = [write for write in await self._preparations.near(step, "") if not _only_rewords(write)]
        near = [write for write in near if self._preparations.distance(step, write) == 0]
        near = [write for write in near if write.operation != step.operation or step.names_users]
        # An operation's last variant has the most in it.
        for write in sorted(near, key=lambda write: (write.creates, -write.number))[:_MOST_EARLIER]:
            if write.operation not in done:
                served = await self._search.run(self._preparations.after(best.sketch.draft, write), 0)
                if served and not served.again:
                    best = served
                    done.add(write.operation)
        return best


def _only_rewords(step: Step) -> bool:
    """Tells whether it is an edit of names and texts, which changes no state that another write could depend on."""
    options = {f"{{{name}}}": let.options[0] for name, let in step.lets.items()}
    has_a_text = any(is_marker(options.get(value)) for _, value in values_in(step.request))
    return step.method in ("PUT", "PATCH") and has_a_text
