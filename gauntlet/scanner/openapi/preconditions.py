"""Values that a write must first read from its thing: an ETag, or a version."""

from dataclasses import replace

from gauntlet.scanner.differences import fields_of
from gauntlet.scanner.openapi.addresses import Address
from gauntlet.scanner.openapi.lab import Lab
from gauntlet.scanner.openapi.recipes import Recipe
from gauntlet.scanner.openapi.values import Choice
from gauntlet.scanner.words import last_stem, noun


class Preconditions:
    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._reads: dict[Recipe, Recipe] = {}

    async def etag(self, address: Address) -> Choice | None:
        for thing in reversed(address.things):
            reader = await self._reader(thing)
            response = reader and self._lab.samples[reader].made.exchange.response
            if reader and response and response.header_values("etag"):
                return self._choice(reader, "header:ETag")
        return None

    async def current(self, name: str, address: Address) -> list[Choice]:
        if not (reader := await self._reader(address.things[-1])):
            return []
        response = self._lab.samples[reader].made.exchange.response
        fields = fields_of(response and response.body)
        paths = [each for each, value in fields.items() if last_stem(each) == last_stem(name) and value is not None]
        paths.sort(key=lambda each: (noun(each) != noun(name), each.count(".")))
        return [self._choice(reader, each) for each in paths[:1]]

    async def _reader(self, thing: Recipe) -> Recipe | None:
        await self._lab.find_reader(thing)
        return thing.read

    def _choice(self, reader: Recipe, selector: str) -> Choice:
        """From a read of its own, so that a later one leaves the variable alone."""
        if reader not in self._reads:
            name = self._lab.bench.new_name(f"current_{reader.parents[-1].name}")[0]
            self._reads[reader] = replace(reader, name=name, extract={}, lets={})
        return Choice(self._reads[reader].answered(selector), [self._reads[reader]])
