"""What a tool is: a name, arguments that refuse unknown keys, and a function."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, get_type_hints

from pydantic.json_schema import GenerateJsonSchema

from gauntlet.drone.budget import Progress
from gauntlet.plan.problems import Strict
from gauntlet.scanner.request import ScanProgress
from gauntlet.store.project import Project


@dataclass(slots=True)
class Context:
    project: Project
    progress: Progress
    # A scan keeps its own progress, which is then reported instead.
    scanning: ScanProgress | None = None


class CompactSchema(GenerateJsonSchema):
    """Leaves out what tells a model nothing: titles and empty defaults."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> dict[str, Any]:
        return {key: value for key, value in super().model_schema(schema).items() if key != "title"}

    def default_schema(self, schema: Any) -> dict[str, Any]:
        found = super().default_schema(schema)
        if found.get("default") in (None, [], {}):
            found.pop("default", None)
        return found

    def tagged_union_schema(self, schema: Any) -> dict[str, Any]:
        return {"anyOf": [self.generate_inner(choice) for choice in schema["choices"].values()]}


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
        return self.arguments.model_json_schema(schema_generator=CompactSchema)
