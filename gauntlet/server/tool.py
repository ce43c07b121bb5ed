"""What a tool is: a name, arguments that refuse unknown keys, and a function."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, get_type_hints

from gauntlet.drone.budget import Progress
from gauntlet.plan.problems import Strict
from gauntlet.scanner.request import ScanProgress
from gauntlet.server.schema import schema_of
from gauntlet.store.project import Project


@dataclass(slots=True)
class Context:
    project: Project
    progress: Progress
    # A scan keeps its own progress, which is then reported instead.
    scanning: ScanProgress | None = None


@dataclass(frozen=True, slots=True)
class Tool:
    """The function's docstring is the description, and the type of its `arguments` is the schema."""

    function: Callable[[Any, Context], Any]
    read_only: bool = False

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def description(self) -> str:
        return " ".join((inspect.getdoc(self.function) or "").split())

    @property
    def arguments(self) -> type[Strict]:
        model: type[Strict] = get_type_hints(self.function)["arguments"]
        return model

    def input_schema(self) -> dict[str, Any]:
        return schema_of(self.arguments)
