"""A document, with all that can be told from it before anything is sent."""

from functools import partial

from gauntlet.engine.runner import ANONYMOUS
from gauntlet.plan.selectors import MISSING
from gauntlet.scanner.given import Given
from gauntlet.scanner.model import Route
from gauntlet.scanner.sources.openapi.describing import route_of
from gauntlet.scanner.sources.openapi.document import OpenApiDocument, Operation
from gauntlet.scanner.sources.openapi.routes import Routes
from gauntlet.scanner.walkthrough import Actor, Walkthrough


class OpenApiSource:
    def __init__(self, document: OpenApiDocument, given: Given) -> None:
        self.routes, self.keys = Routes(document.operations, partial(_in_a_path, given)), document.keys
        self.operations = document.operations
        self.warnings = list(document.warnings)
        values = ((name, given.value("", name)) for place, name in document.keys if place == "query")
        # A given API key that goes into the query is the owner's credential.
        self.query = {name: value for name, value in values if value is not MISSING}

    @property
    def described(self) -> list[Route]:
        """An operation's base changes if the explorer finds it under another."""
        return [route_of(operation, self.routes) for operation in self.operations]

    def empty_walkthrough(self, names: list[str]) -> Walkthrough:
        """The first of the users is the owner."""
        users = {name: Actor(name, role="given", identity=name, query=self.query) for name in names[:1]}
        users |= {name: Actor(name, role="given", identity=name) for name in names[1:]}
        return Walkthrough("the document", [], users | {ANONYMOUS: Actor(ANONYMOUS)}, is_explored=True)


def _in_a_path(given: Given, operation: Operation, name: str) -> str | None:
    """Gives the text for a parameter that is given, or that is a choice among a few words."""
    if (value := given.value(operation.name, name)) is MISSING:
        declared = (one for one in operation.parameters if (one.place, one.name) == ("path", name))
        value = next((choice for parameter in declared for choice in parameter.schema.choices), None)
    return None if value is None else given.in_a_path(value)
