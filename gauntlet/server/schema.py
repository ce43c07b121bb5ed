"""A tool's arguments as JSON Schema. Every subagent reads it, so it is kept short. It refuses no valid call."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from gauntlet.plan.recipes import with_use

Schema = dict[str, Any]
# A bound past this only keeps out absurd values, and the error for one names it.
_NOTABLE_BOUND = 1_000
_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength")
_OBVIOUS = {"additionalProperties": True, "default": False, "minimum": 0, "minItems": 1, "minLength": 1}
# They differ from a RequestStep by a key or two.
_FOLDED = {"LaneStep": "RequestStep", "RequestLane": "RequestStep"}
# These name files, which a plan from a tool call may not.
_REFUSED_STEP, _REFUSED_KEY = {"$ref": "#/$defs/IncludeStep"}, "file"


class _Compact(GenerateJsonSchema):
    """Leaves out titles and empty defaults."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> Schema:
        return {key: value for key, value in super().model_schema(schema).items() if key != "title"}

    def default_schema(self, schema: Any) -> Schema:
        found = super().default_schema(schema)
        if found.get("default") in (None, [], {}, ""):
            found.pop("default", None)
        return found

    def nullable_schema(self, schema: Any) -> Schema:
        inner = self.generate_inner(schema["schema"])
        if isinstance(inner.get("type"), str) and inner.keys().isdisjoint(("enum", "const")):
            return inner | {"type": [inner["type"], "null"]}
        return super().nullable_schema(schema)

    def tagged_union_schema(self, schema: Any) -> Schema:
        return {"anyOf": [self.generate_inner(choice) for choice in schema["choices"].values()]}


def schema_of(model: type[BaseModel]) -> Schema:
    schema = with_use(model.model_json_schema(schema_generator=_Compact))
    shared = schema.get("$defs", {})
    shared.pop("IncludeStep", None)
    for name in shared.keys() & _FOLDED.keys():
        shared[_FOLDED[name]]["properties"] |= shared.pop(name)["properties"]
    if "RequestStep" in shared:
        phases = [schema["properties"]["plan"]["properties"][name] for name in ("setup", "steps", "cleanup")]
        shared["Step"] = phases[0]["items"]
        for each in phases:
            each["items"] = {"$ref": "#/$defs/Step"}
    return _trimmed(schema)


def _trimmed(schema: Schema) -> Schema:
    kept: Schema = {}
    for key, value in schema.items():
        if key in ("properties", "$defs"):
            kept[key] = {name: _trimmed(each) for name, each in value.items() if name != _REFUSED_KEY}
        elif key == "anyOf":
            kept[key] = [_trimmed(each) for each in value if each != _REFUSED_STEP]
        elif key == "$ref":
            folder, _, target = value.rpartition("/")
            kept[key] = f"{folder}/{_FOLDED.get(target, target)}"
        elif key in ("items", "additionalProperties") and isinstance(value, dict):
            kept[key] = _trimmed(value)
        elif not _tells_nothing(key, value):
            kept[key] = value
    return kept


def _tells_nothing(key: str, value: Any) -> bool:
    if key in _BOUNDS:
        return bool(value > _NOTABLE_BOUND)
    return key in _OBVIOUS and repr(value) == repr(_OBVIOUS[key])
