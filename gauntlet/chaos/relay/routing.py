"""Gives the tools of many servers one set of names."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from gauntlet.chaos.config import Strategy
from gauntlet.chaos.relay.wire import Json, as_object
from gauntlet.chaos.schemas import conforms

LONGEST_NAME = 64


@dataclass(frozen=True, slots=True)
class ServerOffer:
    """A tool or a prompt, as one server lists it."""

    server: str
    priority: int
    definition: Json

    @property
    def name(self) -> str:
        return str(self.definition.get("name"))

    @property
    def full_name(self) -> str:
        return f"{self.server}_{self.name}"

    @property
    def hints(self) -> Json:
        return as_object(self.definition.get("annotations"))


Routes = dict[str, list[ServerOffer]]


def route(offers: Sequence[ServerOffer], strategy: Strategy) -> Routes:
    """For each public name, the offers that can serve it, best first. `offers` stand in the config's order."""
    routes: Routes = {}
    if strategy not in ("namespace", "keep_names"):
        for offer in sorted(offers, key=lambda each: -each.priority if strategy == "priority" else 0):
            routes.setdefault(offer.name, []).append(offer)
        return routes
    if strategy == "keep_names":
        times = Counter(offer.name for offer in offers)
        routes = {offer.name: [offer] for offer in offers if times[offer.name] == 1}
        offers = [offer for offer in offers if times[offer.name] > 1]
    for offer in offers:
        name = re.sub(r"[^A-Za-z0-9_-]", "_", offer.full_name)
        if len(name) > LONGEST_NAME or name in routes:
            digest = hashlib.sha256(ascii((offer.server, offer.name)).encode()).hexdigest()[:8]
            name = f"{name[: LONGEST_NAME - len(digest) - 1]}_{digest}"
        routes[name] = [offer]
    return routes


def renaming(names: Iterable[tuple[str, str]], strategy: Strategy) -> str | None:
    """A warning, given each tool's own name and its public one."""
    if not (renamed := [f"{own} is {public}" for own, public in names if own != public]):
        return None
    more = f" and {len(renamed) - 3} more" if len(renamed) > 3 else ""
    mend = "Use --route keep_names" if strategy == "namespace" else "They collide, so list their new names there"
    return (
        f"Tools are renamed: {', '.join(renamed[:3])}{more}. An agent's own rules that go by a tool's name, such as "
        f"which need approval and which are blocked, no longer apply to them. {mend}."
    )


def collisions(offers: Sequence[ServerOffer]) -> dict[str, list[str]]:
    shared = {name: found for name, found in route(offers, "first_match").items() if len(found) > 1}
    return {name: [offer.server for offer in found] for name, found in shared.items()}


def advertise(name: str, offers: list[ServerOffer], strategy: Strategy) -> Json:
    definition = offers[0].definition | {"name": name}
    if strategy != "capability" or len(offers) == 1:
        return definition
    # One flat object, since model APIs refuse a top-level anyOf.
    schemas = [as_object(offer.definition.get("inputSchema")) for offer in offers]
    merged: Json = {"type": "object"}
    for key in ("properties", "$defs"):
        variants: dict[str, list[Json]] = {}
        for field, schema in (pair for each in schemas for pair in as_object(each.get(key)).items()):
            if schema not in variants.setdefault(field, []):
                variants[field].append(schema)
        if variants:
            merged[key] = {field: each[0] if len(each) == 1 else {"anyOf": each} for field, each in variants.items()}
    merged["required"] = sorted(set.intersection(*(set(each.get("required") or ()) for each in schemas)))
    for key in ("outputSchema", "annotations"):
        if any(offer.definition.get(key) != definition.get(key) for offer in offers):
            definition.pop(key, None)
    return definition | {"inputSchema": merged}


def choose(offers: list[ServerOffer], arguments: Json, strategy: Strategy) -> ServerOffer:
    if strategy != "capability" or len(offers) == 1:
        return offers[0]
    return max(offers, key=lambda offer: _fit(as_object(offer.definition.get("inputSchema")), arguments))


def _fit(schema: Json, arguments: Json) -> tuple[bool, int]:
    """Most schemas allow extra keys, so one that knows more of the arguments is the better fit."""
    accepts = conforms(arguments, schema, if_broken=False)
    return accepts, len(arguments.keys() & as_object(schema.get("properties")).keys())
