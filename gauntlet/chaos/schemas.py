"""Servers' JSON Schemas, which may be broken or point anywhere."""

from typing import Any


def conforms(value: Any, schema: dict[str, Any], if_broken: bool = True) -> bool:
    if not schema:
        return True
    from jsonschema import Draft202012Validator, validators  # slow to import
    from referencing import Registry

    try:
        validator = validators.validator_for(schema, Draft202012Validator)
        # An empty registry, so that a $ref fetches nothing.
        return bool(validator(schema, registry=Registry(), format_checker=validator.FORMAT_CHECKER).is_valid(value))
    except Exception:  # a broken schema can raise anything
        return if_broken
