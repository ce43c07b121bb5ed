"""JSON Schemas for the files that users write, for editors."""

from typing import Any, Literal

from pydantic import BaseModel

from gauntlet.plan.config import Config
from gauntlet.plan.model import Plan
from gauntlet.weapons.model import Weapon

Kind = Literal["plan", "weapon", "config"]
_MODELS: dict[Kind, type[BaseModel]] = {"plan": Plan, "weapon": Weapon, "config": Config}


def schema_of(kind: Kind) -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | _MODELS[kind].model_json_schema()
