"""The values under `scan.values` in the config."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from gauntlet.plan.jsonvalue import as_text
from gauntlet.plan.selectors import MISSING
from gauntlet.scanner.harm import matches
from gauntlet.scanner.openapi.document import Operation


class Given:
    def __init__(self, values: Mapping[str, Any]) -> None:
        self.by_operation = {key: each for key, each in values.items() if "/" in key and isinstance(each, dict)}
        self._by_name = {key: each for key, each in values.items() if key not in self.by_operation}

    def value(self, operation: Operation, name: str) -> Any:
        own = (each for key, each in self.by_operation.items() if name in each and matches(key, operation.name))
        return next(own, self._by_name).get(name, MISSING)

    def in_a_path(self, operation: Operation, name: str) -> str | None:
        """The text for a parameter that is given, or that is a choice among a few words."""
        if (value := self.value(operation, name)) is MISSING:
            declared = (each for each in operation.parameters if (each.place, each.name) == ("path", name))
            value = next((choice for each in declared for choice in each.schema.choices), None)
        return None if value is None else quote(as_text(value), errors="replace")


def hint(operation: Operation, names: list[str]) -> str:
    fields = ", ".join(f"{each}: VALUE" for each in names)
    return f"scan: {{values: {{'{operation.name}': {{{fields}}}}}}}"
