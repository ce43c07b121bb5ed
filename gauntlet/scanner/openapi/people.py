"""How the service names the given users."""

from gauntlet.scanner.differences import fields_of
from gauntlet.scanner.markers import literal
from gauntlet.scanner.openapi.lab import Lab
from gauntlet.scanner.openapi.recipes import Recipe
from gauntlet.scanner.openapi.schemas import Schema
from gauntlet.scanner.openapi.scripts import Script, Send
from gauntlet.scanner.openapi.values import Choice
from gauntlet.scanner.words import IDS, last_stem, noun, stems

_MYSELF = ("me", "whoami", "myself", "self", "current", "user", "profile", "account")
_LOGINS = ("username", "login", "user_name", "handle", "slug", "user", "name", "email")
_MOST_READS = 3


class People:
    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._known: dict[str, tuple[Recipe, dict[str, str]] | None] = {}

    async def choices(self, name: str, schema: Schema | None, user: str) -> list[Choice]:
        """Read from the service where it can be, so that a plan also runs on another database."""
        named = frozenset({user} - {self._lab.owner})
        wants_an_id = last_stem(name) in IDS or (
            schema is not None and (schema.type == "integer" or schema.text("format") == "uuid")
        )
        if user not in self._known:
            self._known[user] = await self._ask(user)
        if (known := self._known[user]) is None:
            return [] if schema and schema.type == "integer" else [Choice(literal(user), names_users=named)]
        read, selectors = known
        ids = [*sorted(IDS), "user_id"]
        order = (
            ["email"]
            if "email" in stems(name)
            else [*ids, *_LOGINS]
            if wants_an_id
            else [*_LOGINS[:-2], "email", *ids, "name"]
        )
        return [Choice(read.answered(selectors[each]), [read], named) for each in order if each in selectors][:2]

    async def _ask(self, user: str) -> tuple[Recipe, dict[str, str]] | None:
        lab, routes = self._lab, self._lab.routes
        ends = {each: "".join(routes.tail(each)[-1:]).lower() for each in routes.operations if each.only_reads}
        reads = [each for each, end in ends.items() if end in _MYSELF and not routes.slots[each]]
        for operation in sorted(reads, key=lambda each: _MYSELF.index(ends[each]))[:_MOST_READS]:
            if lab.gate.refusal(operation.name):
                continue
            request = {"method": "GET", "path": operation.base + routes.paths[operation]}
            read = Recipe(
                operation.name, lab.bench.new_name("myself" if user == lab.owner else "peer")[0], user, request
            )
            send = (script := Script()).add(Send(read))
            outcome = await lab.bench.probe(script)
            if send in outcome.made and (response := outcome.response(send)):
                found = sorted(fields_of(response.body).items(), key=lambda pair: -pair[0].count("."))
                return read, {
                    noun(path.rpartition(".")[2]): path
                    for path, value in found
                    if type(value) in (str, int) and value != ""
                }
        return None
