"""Names the features of the plan language: all that there are, and those that a plan uses."""

import json
import re
from pathlib import Path

from jsonschema import Draft202012Validator

from gauntlet.plan.templates import BUILT_IN
from gauntlet.reports.schemas import schema_of

_SCHEMA = schema_of("plan")
_VALIDATOR = Draft202012Validator(_SCHEMA)
_REFERENCE = Path(__file__).parents[2] / "docs" / "plans.md"


def all_features():
    features = {*BUILT_IN, *(f"operator {name}" for name in _operators())}
    for owner, definition in {"Plan": _SCHEMA, **_SCHEMA["$defs"]}.items():
        features |= {f"{owner}={value}" for value in _choices(definition)}
        for key, schema in definition.get("properties", {}).items():
            features |= {f"{owner}.{key}", *(f"{owner}.{key}={value}" for value in _choices(schema))}
    return features


def features_of(plan):
    templates = {name for name in BUILT_IN if f"{{{name}}}" in json.dumps(plan)}
    matchers = [each["expected"] for each in plan["assertions"] if isinstance(each.get("expected"), dict)]
    return templates | {f"operator {name}" for each in matchers for name in each} | set(_used(plan, _SCHEMA, "Plan"))


def _operators():
    """The schema lets a matcher be any value, so these come from the reference."""
    table = _REFERENCE.read_text().split("| Operator |")[1].split("\n\n")[0]
    return [name for row in table.splitlines()[2:] for name in re.findall(r"`(\w+)`", row.split("|")[1])]


def _branches(schema):
    return [*schema.get("anyOf", ()), *schema.get("oneOf", ())]


def _choices(schema):
    yield from [schema["const"]] if "const" in schema else schema.get("enum", ())
    for inner in [*_branches(schema), schema.get("items"), schema.get("additionalProperties")]:
        if isinstance(inner, dict):
            yield from _choices(inner)


def _used(value, schema, place):
    """Follows the schema, so that a key in a request's body is not taken for a key of the language."""
    if not isinstance(schema, dict):
        return
    if "$ref" in schema:
        owner = schema["$ref"].rpartition("/")[2]
        yield from _used(value, _SCHEMA["$defs"][owner], owner)
    if "enum" in schema or "const" in schema:
        yield f"{place}={value}"
    for branch in _branches(schema):
        if _VALIDATOR.evolve(schema=branch).is_valid(value):
            yield from _used(value, branch, place)
    if isinstance(value, list):
        for item in value:
            yield from _used(item, schema.get("items"), place)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key in schema.get("properties", {}):
                yield f"{place}.{key}"
                yield from _used(item, schema["properties"][key], f"{place}.{key}")
            else:
                yield from _used(item, schema.get("additionalProperties"), place)
