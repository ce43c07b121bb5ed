"""JSON Schemas for the files that users write, for editors."""

from typing import Any, Literal

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from gauntlet.plan.config import Config
from gauntlet.plan.model import Plan
from gauntlet.plan.recipes import with_use
from gauntlet.weapons.model import WrittenWeapon

Kind = Literal["plan", "weapon", "config"]
_MODELS: dict[Kind, type[BaseModel]] = {"plan": Plan, "weapon": WrittenWeapon, "config": Config}


class _AsWritten(GenerateJsonSchema):
    """Also allows what the loader converts: a number for text, and one item for a list."""

    def function_before_schema(self, schema: Any) -> dict[str, Any]:
        strict = super().function_before_schema(schema)
        convert = schema["function"]["function"]
        if strict.get("type") == "string" and convert(1) == "1":
            return strict | {"type": ["string", "number", "boolean"]}
        if strict.get("type") == "array" and convert(1) == [1]:
            return {"anyOf": [strict, strict["items"]]}
        return strict


def schema_of(kind: Kind) -> dict[str, Any]:
    schema = _MODELS[kind].model_json_schema(schema_generator=_AsWritten)
    schema = with_use(schema) if kind == "plan" else schema
    if kind == "config":  # the file, or any section, may be all comments
        schema["type"] = ["object", "null"]
        schema["properties"] = {
            name: {"description": section.get("description", ""), "anyOf": [section, {"type": "null"}]}
            for name, section in schema["properties"].items()
        }
    return {"$schema": _AsWritten.schema_dialect} | schema
