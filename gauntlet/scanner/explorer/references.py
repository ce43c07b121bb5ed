"""Values for a field that names a resource or a user."""

from collections.abc import Collection, Hashable, Iterator
from dataclasses import replace

from gauntlet.plan.templates import names_in
from gauntlet.scanner import copies
from gauntlet.scanner.explorer.model import Choice, Effort, Learner, RequestDraft, Width
from gauntlet.scanner.explorer.pool import PooledValue
from gauntlet.scanner.lexicon import IDS, KEYS, NAMES, OWNERS, PARTS, WHO_AM_I
from gauntlet.scanner.markers import literal
from gauntlet.scanner.sources.openapi.document import Operation
from gauntlet.scanner.sources.openapi.schemas import Schema
from gauntlet.scanner.walkthrough import Step
from gauntlet.scanner.words import is_a_person, last_stem, noun, stems, tails, without_key

_MOST_MAKERS, _MOST_GIVERS, _MOST_KEYS, _MOST_READS, _MOST_KINDS = 2, 3, 2, 3, 8
_LOGINS = ("username", "login", "user_name", "handle", "slug", "user", "email")


class References:
    """All its work raises Stop."""

    def __init__(self, learner: Learner) -> None:
        self._learner, self._flow, self._pool, self._routes = learner, learner.track.flow, learner.pool, learner.routes
        self._copies: dict[Hashable, copies.Names] = {}
        self._selves: dict[str, Step | None] = {}
        # The ids as they were when the search began, so that the order of its guesses stays the same.
        self.latest: dict[str, object] = {}

    async def named(
        self, name: str, schema: Schema, draft: RequestDraft, taken: Collection[str], refusal: str
    ) -> list[Choice]:
        """Gives what the field's name, its description, a refusal or a foreign key speaks of."""
        routes, operation = self._routes, draft.operation
        nouns, table = self.nouns_for(name, schema, operation, refusal), self._table_for(name, operation)
        is_a_thing = schema.type == "integer" and any(routes.is_a_noun(one) and not is_a_person(one) for one in nouns)
        is_a_user = is_a_person(name) or "email" in stems(name) or bool(table and is_a_person(table))
        if is_a_user and not is_a_thing and (found := await self._people(name, schema, draft)):
            return found
        makers = [maker for one in nouns for maker in routes.makers_of(one, operation)[:_MOST_MAKERS]]
        makers += routes.offering(name, operation)[:_MOST_MAKERS] if noun(name) not in IDS else []
        at_hand = self.at_hand([*names_in(draft.address.values), *taken])
        givers = [step for step in at_hand if self._offers(step, name, nouns, schema, table)]
        for maker in dict.fromkeys(makers) if not givers else ():
            if givers := (await self._learner.learn(maker))[:1]:
                break
        givers += (steps[0] for steps in self._learner.learnt.values() if steps and not steps[0].only_reads)
        found_in = (self._offers(step, name, nouns, schema, table) for step in dict.fromkeys(givers))
        offers = [offer for some in [some for some in found_in if some][:_MOST_GIVERS] for offer in some]
        choices = [choice for offer in offers for choice in self._versions(offer, draft, taken)]
        # A move needs another container than the one that its resource is in.
        holders = [offer for offer in offers[:1] if offer.step in at_hand and not routes.looks_like_a_create(operation)]
        seconds = (next(self._versions(offer, draft, [offer.variable])) for offer in holders)
        return [*choices, *(choice for choice in seconds if choice not in choices)]

    async def guessed(self, name: str, schema: Schema, draft: RequestDraft, taken: Collection[str]) -> list[Choice]:
        """Gives any kind's key that fits the type.

        The highest number comes first. If its kind is the wrong one, then the right one has no such id yet.
        """
        learner, routes = self._learner, self._routes
        creates = (one for one in routes.operations if not routes.slots[one] and routes.looks_like_a_create(one))
        for operation in list(creates)[:_MOST_KINDS] if learner.effort >= Effort.PATIENT else ():
            await learner.learn(operation)
        at_hand = self.at_hand([*names_in(draft.address.values), *taken])
        makers = [*at_hand, *(steps[0] for steps in learner.learnt.values() if steps)]
        keys = (self._pool.keys_of(step, name, (), schema) for step in dict.fromkeys(makers) if step.creates)
        offers = [offer for some in keys for offer in some[:1] if offer.is_own]
        offers = [offer for offer in offers if last_stem(name) not in NAMES or isinstance(offer.value, str)]
        # A small number may be anybody's in a kind that the field names, and that the scan cannot make.
        about = without_key(name)
        names_a_kind = routes.is_a_noun(about) or is_a_person(name) or (about and last_stem(name) in IDS)
        if names_a_kind and last_stem(about) not in PARTS and not learner.track.permits.may_refer:
            offers = [offer for offer in offers if not str(offer.value).isdecimal()]
        offers.sort(key=lambda offer: -int(last) if (last := str(self.latest.get(offer.variable))).isdecimal() else 0)
        return [replace(next(self._versions(offer, draft, taken)), is_a_guess=True) for offer in offers]

    async def older(self, name: str, schema: Schema | None, operation: Operation, nouns: list[str]) -> list[Choice]:
        """Gives what a list or the database has, where the scan may refer to older resources."""
        learner, routes, found = self._learner, self._routes, list[Choice]()
        if not learner.track.permits.may_refer:
            return []
        lists = (one for one in routes.operations if one.only_reads and not routes.slots[one])
        for read in [one for one in lists if routes.noun_of(one) in nouns][:_MOST_READS]:
            offers = (self._pool.keys_of(step, name, nouns, schema) for step in await learner.learn(read))
            found += [Choice(f"{{{offer.variable}}}") for some in offers for offer in some[:_MOST_KEYS]]
        if guest := learner.track.runner.sender.engine.guest:
            tables = guest.database.tables
            named = [one for one in tables if not set(tails(one)).isdisjoint(nouns)]
            table = self._table_for(name, operation) or min(named, key=len, default="")
            for column in tables[table].key if table in tables and len(tables[table].key) == 1 else ():
                values = await guest.database.first_values(table, column)
                found += [Choice(literal(value)) for value in values if type(value) in (str, int)]
        return found

    def nouns_for(self, name: str, schema: Schema, operation: Operation, refusal: str) -> list[str]:
        routes = self._routes
        nouns = tails(without_key(name)) or tuple(filter(None, map(noun, reversed(routes.shape(operation).split("/")))))
        is_named = any(map(routes.is_a_noun, tails(without_key(name))))
        return [
            *([] if is_named else routes.kinds_named_in(f"{schema.text('description')} {refusal}", operation)),
            *nouns,
        ]

    def at_hand(self, variables: Collection[str]) -> list[Step]:
        """Gives the creates that those variables rest on, the latest first."""
        givers = list(filter(None, map(self._flow.giver, variables)))
        steps = sorted({*givers, *self._flow.slice(givers)}, key=lambda step: -step.number)
        return [step for step in steps if step.creates and step in self._pool.offers]

    async def user(self, name: str, schema: Schema | None, user: str) -> list[Choice]:
        """Gives how the service names a user. It is read where it can be, so that a plan runs on any database."""
        wants_an_id = last_stem(name) in IDS or bool(
            schema and (schema.type == "integer" or "uuid" in schema.text("format"))
        )
        wants_an_address = "email" in stems(name) or bool(schema and schema.text("format") == "email")
        order = ["email"] if wants_an_address else [*sorted(IDS), "user_id"]
        order = order if wants_an_address else [*order, *_LOGINS] if wants_an_id else [*_LOGINS, *order, "name"]
        steps = [*filter(None, [await self._self(user)]), *self._flow.users[user].steps]
        offers = [offer for step in steps for offer in self._pool.offers.get(step, ()) if offer.fits(schema)]
        offers = [
            offer for word in order for offer in sorted(offers, key=lambda one: one.depth) if noun(offer.name) == word
        ]
        offers = [offer for offer in offers if noun(offer.name) == noun(name)][:1] or offers
        values = [f"{{{offer.variable}}}" for offer in offers[:_MOST_KEYS]]
        if not values and not (wants_an_address or self._flow.is_own(user) or (schema and schema.type == "integer")):
            values = [literal(user)]
        return [Choice(value, frozenset({user} - {self._learner.owner})) for value in values]

    async def _people(self, name: str, schema: Schema, draft: RequestDraft) -> list[Choice]:
        users = [await self._learner.other_than(draft.user), draft.user]
        is_its_sender = last_stem(without_key(name)) in OWNERS and stems(name)[0] not in PARTS | {"new"}
        ordered = users[::-1] if is_its_sender and (draft.width is Width.FULL or not draft.address.values) else users
        return [choice for user in ordered if user for choice in await self.user(name, schema, user)]

    async def _self(self, user: str) -> Step | None:
        if user not in self._selves:
            routes, self._selves[user] = self._routes, None
            ends = {one: "".join(routes.tail(one)[-1:]).lower() for one in routes.operations if one.only_reads}
            reads = [one for one, end in ends.items() if end in WHO_AM_I and not routes.slots[one]]
            for read in sorted(reads, key=lambda one: WHO_AM_I.index(ends[one]))[:_MOST_READS]:
                self._selves[user] = self._selves[user] or await self._learner.work(RequestDraft(read, user))
        return self._selves[user]

    def _offers(self, step: Step, name: str, nouns: list[str], schema: Schema, table: str | None) -> list[PooledValue]:
        def is_meant(offer: PooledValue) -> bool:
            if table and offer.variable in self._pool.tables:
                return self._pool.tables[offer.variable] == table
            is_named = noun(offer.name) == noun(name) and noun(name) not in IDS | {"name"} and last_stem(name) in KEYS
            is_made = offer.is_own and (step.creates or offer.depth > 0)
            return (is_made and not offer.kinds.isdisjoint(nouns)) or (is_named and offer.is_own)

        offers = [] if step.signs_in else self._pool.keys_of(step, name, nouns, schema)
        return list(filter(is_meant, offers))[:_MOST_KEYS]

    def _versions(self, offer: PooledValue, draft: RequestDraft, taken: Collection[str]) -> Iterator[Choice]:
        """Gives a second resource if the request has that one already, and the sender's own if it is another's."""
        flow, step = self._flow, offer.step
        is_taken = offer.variable in (*taken, *names_in(draft.address.values[-1:]))
        if is_taken or step.user != draft.user:
            if (key := (step, is_taken, None if is_taken else draft.user)) not in self._copies:
                names = self._copies[key] = {}
                copies.remade(flow, step, user=None if is_taken else draft.user, names=names)
            yield Choice(f"{{{self._copies[key][offer.variable]}}}")
        yield Choice(f"{{{offer.variable}}}")

    def _table_for(self, name: str, operation: Operation) -> str | None:
        """Gives the table that a foreign key of that name leads to. One in the operation's own table counts most."""
        guest, own = self._learner.track.runner.sender.engine.guest, self._routes.noun_of(operation)
        tables = guest.database.tables.items() if guest and without_key(name) else ()
        found = [
            (own not in tails(holder), target)
            for holder, table in tables
            for column, target in table.references.items()
            if without_key(column) == without_key(name)
        ]
        return min(found)[1] if found else None
