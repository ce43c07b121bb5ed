"""The values under `scan.values` in the config."""

from collections.abc import Mapping
from typing import Any

from gauntlet.plan.selectors import MISSING
from gauntlet.scanner.harm import matches


class Given:
    def __init__(self, values: Mapping[str, Any]) -> None:
        self.by_operation = {key: each for key, each in values.items() if "/" in key and isinstance(each, dict)}
        self._by_name = {key: each for key, each in values.items() if key not in self.by_operation}

    def value(self, operation: str, name: str) -> Any:
        own = (each for key, each in self.by_operation.items() if name in each and matches(key, operation))
        return next(own, self._by_name).get(name, MISSING)


def hint(operation: str, names: list[str]) -> str:
    fields = ", ".join(f"{each}: VALUE" for each in names)
    return f"scan: {{values: {{'{operation}': {{{fields}}}}}}}"
