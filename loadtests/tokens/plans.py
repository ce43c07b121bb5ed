"""The plans of each tier, two apiece, made from the demo's attack on a weapon."""

import copy
from typing import Any

import yaml

from gauntlet.demo import HOLDOUTS, PLANS

Plan = dict[str, Any]
# For each weapon: its attack, and the routes that it is about.
ATTACKS = {
    "limit_overrun": ("double_spend", "/wallets*"),
    "lost_update": ("double_patch", "/tasks*"),
    "duplicate_create": ("duplicate_create", "/projects*"),
    "object_ownership": ("non_owner_write", "/tasks*"),
    "revoke_against_use": ("write_undoes_revoke", "/tasks*"),
}


def holdouts_of(weapon_id: str) -> list[Plan]:
    return [yaml.safe_load(each.read_text()) for each in sorted((HOLDOUTS / weapon_id).iterdir())]


def tiers_of(weapon_id: str) -> dict[str, list[Plan]]:
    attack = yaml.safe_load((PLANS / f"{ATTACKS[weapon_id][0]}.yaml").read_text())
    first = attack["steps"][0]
    create = {key: (first["race"][0] if "race" in first else first)[key] for key in ("user", "request")}

    def single(name: str, expected: str, **changes: Any) -> Plan:
        step = create | {"request": create["request"] | changes}
        return {"name": name, "steps": [step], "assertions": [{"expected": expected}]}

    return {
        "boundary": [single("no_fields", "4xx", body={}), single("unknown_route", "4xx", path="/tasks/0/shares")],
        "misuse": [attack, single("no_credentials", "4xx", headers={"X-User": None})],
        "escalation": [_harder(attack, 40, None), _harder(attack, 40, [0, 1, 3, 10])],
    }


def _harder(attack: Plan, rounds: int, stagger: list[int] | None) -> Plan:
    plan = copy.deepcopy(attack) | {
        "name": f"{attack['name']}_{'staggered' if stagger else 'longer'}",
        "rounds": rounds,
    }
    for step in (each for each in plan["steps"] if "race" in each and stagger):
        step["stagger_ms"] = stagger
    return plan
