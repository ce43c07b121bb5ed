"""Finds where an answer shows a stranger a resource that the service otherwise keeps from them."""

from collections.abc import AsyncIterator

from gauntlet.engine.runner import ANONYMOUS
from gauntlet.plan.steps import Written
from gauntlet.scanner.differences import changes, fields_of
from gauntlet.scanner.envelopes import unwrapped
from gauntlet.scanner.lexicon import IDS, NAMES
from gauntlet.scanner.ownership import evidence
from gauntlet.scanner.ownership.attempts import Attempt, Attempts
from gauntlet.scanner.ownership.effects import Effects
from gauntlet.scanner.ownership.evidence import BEFORE, STRANGER, AccessEvidence
from gauntlet.scanner.ownership.judging import Judge
from gauntlet.scanner.ownership.parties import Parties
from gauntlet.scanner.ownership.proving import Suspicion
from gauntlet.scanner.track import Track
from gauntlet.scanner.walkthrough import Step
from gauntlet.scanner.words import last_stem

_EMPTY = "a stranger is served, but the owner's answer is empty too, which proves nothing: record a write that fills it"


class Reads:
    """All its work raises Stop."""

    def __init__(self, track: Track, parties: Parties, judge: Judge) -> None:
        self._flow, self._parties, self._judge, self._effects = track.flow, parties, judge, Effects(track, parties)

    async def suspicions(self, attempt: Attempt, attempts: Attempts) -> AsyncIterator[Suspicion]:
        ours = self._judge.guarded(attempt)
        if (ours or not attempt.swapped) and (found := await self._of_an_answer(attempt, attempts, ours)):
            yield found

    async def _of_an_answer(self, attempt: Attempt, attempts: Attempts, ours: list[str]) -> Suspicion | None:
        flow, run = self._flow, attempt.run
        named = [*map(self._parties.source_of, ours), *attempt.contents]
        sources = sorted(
            {*named, *flow.slice(named, learnt=False)}, key=lambda one: (one not in attempt.contents, -one.number)
        )
        seen = [(one, found) for one in sources if (found := evidence.shown(flow, run, one, attempt.sent))]
        seen = [(one, found) for one, found in seen if one.user != attempt.sent.user]
        anybodys = attempts.whole(ANONYMOUS)
        for index, (source, found) in enumerate(seen):
            if privacy := await self._judge.privacy(source, attempts):
                body = attempt.response.body
                is_a_name_card = _has_only_names(body) and len(fields_of(body)) < len(source.answer.fields)
                # What is public may well show the name of the private resource around it.
                may_be_meant = (
                    index > 0
                    or (is_a_name_card and privacy.is_sure)
                    or await self._wants_only_a_login(source, attempts)
                )
                # A plain list may be a catalogue, unless the resource's own read is refused.
                may_be_meant |= not privacy.is_sure and (
                    bool(anybodys and anybodys.is_served) or not (attempt.swapped or attempt.tenant)
                )
                made = run.response(source)
                texts = evidence.texts_in(unwrapped(made and made.body))
                is_whole = len(texts) > 1 and texts <= evidence.texts_in(attempt.response.body)
                return await self._judge.suspicion(
                    attempt, "foreign_read", privacy, found, may_be_meant, source, is_whole=is_whole
                )
        return None if seen else await self._of_the_same_answer(attempt, attempts, ours)

    async def _of_the_same_answer(self, attempt: Attempt, attempts: Attempts, ours: list[str]) -> Suspicion | None:
        """An answer with nothing that the owner made up still shows their data if it is just what the owner gets."""
        flow, run, anybodys = self._flow, attempt.run, attempts.whole(ANONYMOUS)
        owners = run.response(attempt.owners) if attempt.owners and run.serves(attempt.owners) else None
        if not (ours and owners and attempt.owners) or changes(owners, attempt.response):
            return None
        source = self._parties.source_of(ours[0])
        privacy, is_a_user = await self._judge.privacy(source, attempts), self._parties.user_named_by(ours[0])
        echo = {str(run.values.get(name)) for name in flow.uses(attempt.sent)}
        texts = evidence.texts_in(_payload(owners.body)) - echo
        if not texts:
            attempts.failures += [_EMPTY] if (privacy or is_a_user) and attempt.sent.user != ANONYMOUS else []
            return None
        theirs = attempts.own_run.response(attempts.own) if attempts.own else None
        is_telling = theirs is None or bool(texts - evidence.texts_in(theirs.body))
        # Where it also names what is for others, the answer may be about that alone.
        is_telling &= ours == attempt.swapped
        if not (privacy or (is_a_user and is_telling and not _has_only_names(owners.body))):
            return None
        # An answer that is just like the stranger's own may not depend on that id at all.
        if not (is_telling or await self._effects.use(attempt, ours[0])):
            return None
        check = {"kind": "expression", "expr": f"steps.{STRANGER} != steps.{BEFORE}"}
        keys: dict[Step, Written] = {attempt.owners: {"id": BEFORE, "require": "2xx"}}
        found = AccessEvidence("answers as it does to the owner", [check], (attempt.owners,), keys=keys)
        may_be_meant = not privacy or (not privacy.is_sure and bool(anybodys and anybodys.is_served))
        may_be_meant |= not is_telling and isinstance(owners.body, dict | list)
        return await self._judge.suspicion(attempt, "foreign_read", privacy, found, may_be_meant, source)

    async def _wants_only_a_login(self, source: Step, attempts: Attempts) -> bool:
        """With no second user, what lies in a public resource is hardly secret since one route wants a login."""
        outer = self._flow.holders(source)[:1] if attempts.stranger == ANONYMOUS else []
        return bool(outer) and not await self._judge.privacy(self._parties.source_of(outer[0]), attempts)


def _has_only_names(body: object) -> bool:
    return all(last_stem(path) in NAMES | IDS for path in fields_of(unwrapped(body)))


def _payload(body: object) -> object:
    """Leaves out what stands beside a page's rows, such as its size."""
    lists = [value for value in fields_of(body).values() if isinstance(value, list)]
    is_a_page = len(lists) == 1 and not any(isinstance(value, str) for value in fields_of(unwrapped(body)).values())
    return lists[0] if is_a_page else unwrapped(body)
