"""What the syntax of an expression tells before there is any data."""

from collections.abc import Iterator

from gauntlet.plan.cel.syntax import (
    Comprehension,
    FunctionCall,
    Has,
    ListOf,
    Literal,
    Name,
    NodeVisit,
    OperatorCall,
    Select,
    walk,
)
from gauntlet.plan.cel.values import PARTS, TYPES, Uint
from gauntlet.plan.jsonvalue import brief

_ROOTS = ("steps", "vars")
_COUNTED_PARTS = ("status", "user")


def check_names(visits: list[NodeVisit]) -> None:
    """Raises ValueError."""
    for visit in visits:
        if (name := _free_name(visit)) and name not in _ROOTS and name not in TYPES:
            raise ValueError(f"{brief(name)} is not defined. Write steps.ID.status, steps.ID.body or vars.NAME.")
    for step_id, step in _reads("steps", visits):
        if (part := _field_taken(step)) is not None and part not in PARTS:
            raise ValueError(
                f"the step {brief(step_id)} has no {brief(part)}, only status, body, headers and user. "
                "For a field of the response, write steps.ID.body.NAME."
            )


def names_read(root: str, visits: list[NodeVisit]) -> tuple[str, ...]:
    """Raises ValueError."""
    return tuple(dict.fromkeys(name for name, _ in _reads(root, visits)))


def steps_read_as_one(visits: list[NodeVisit]) -> frozenset[str]:
    """The steps from which a part is taken directly, as it cannot be from a list of exchanges."""
    return frozenset(step_id for step_id, step in _reads("steps", visits) if _field_taken(step))


def steps_indexed(visits: list[NodeVisit]) -> frozenset[str]:
    """The steps of which one exchange is taken by its number."""
    found = set()
    for step_id, step in _reads("steps", visits):
        match step.parent and step.parent.node:
            case OperatorCall("[]", (container, Literal(int()))) if container is step.node:
                found.add(step_id)
    return frozenset(found)


def compared_integers(visits: list[NodeVisit]) -> frozenset[int]:
    found: set[int] = set()
    for visit in visits:
        match visit.node:
            case OperatorCall("==", nodes) | OperatorCall("in", (_, ListOf(nodes))):
                values = [node.value for node in nodes if isinstance(node, Literal)]
                found.update(int(value) for value in values if type(value) in (int, Uint))
    return frozenset(found)


def signing_keys(visits: list[NodeVisit]) -> tuple[bool, frozenset[str], frozenset[str]]:
    """Whether anything is signed, and the literals and the variables in the keys."""
    calls = [
        each.node for each in visits if isinstance(each.node, FunctionCall) and each.node.function == "hmac_sha256"
    ]
    inside = [visit for call in calls for visit in walk(call.arguments[0])]
    names = frozenset(filter(None, (_field_taken(each) for each in inside if _free_name(each) == "vars")))
    texts = {each.node.value for each in inside if isinstance(each.node, Literal) and type(each.node.value) is str}
    return bool(calls), frozenset(texts - names), names


def steps_needed_whole(visits: list[NodeVisit]) -> frozenset[str]:
    """The steps of which more is asked than how often each status and user came."""
    # By identity, since two macros that are written alike are equal.
    prying = {
        id(visit.bound[visit.node.name])
        for visit in visits
        if isinstance(visit.node, Name) and visit.node.name in visit.bound and not _needs_only_counted_parts(visit)
    }
    return frozenset(step_id for step_id, step in _reads("steps", visits) if not _is_only_counted(step, prying))


def _is_only_counted(exchanges: NodeVisit, prying: set[int]) -> bool:
    if isinstance(exchanges.node, Has):
        return True
    if exchanges.parent is None:
        return False
    match user := exchanges.parent.node:
        case FunctionCall("size"):
            return True
        case Comprehension(macro, source) if source is exchanges.node and macro != "map" and id(user) not in prying:
            return macro != "filter" or _is_only_counted(exchanges.parent, prying)
    return False


def _needs_only_counted_parts(exchange: NodeVisit) -> bool:
    # Every exchange has the same keys, so to ask about those reads no part.
    match exchange.parent and exchange.parent.node:
        case Has() | FunctionCall("size"):
            return True
        case OperatorCall("in", (_, container)):
            return container is exchange.node
    return _field_taken(exchange) in _COUNTED_PARTS


def _reads(root: str, visits: list[NodeVisit]) -> Iterator[tuple[str, NodeVisit]]:
    """Each NAME in `root.NAME`, with the place of that whole selection."""
    for visit in visits:
        if _free_name(visit) == root:
            name = _field_taken(visit)
            if not name or visit.parent is None:
                raise ValueError(f"name what is read from `{root}`, as in {root}.NAME.")
            yield name, visit.parent


def _free_name(visit: NodeVisit) -> str | None:
    return visit.node.name if isinstance(visit.node, Name) and visit.node.name not in visit.bound else None


def _field_taken(visit: NodeVisit) -> str | None:
    """The f of `node.f`, `has(node.f)` or `node["f"]`."""
    match visit.parent and visit.parent.node:
        case Select(_, field) | Has(_, field) | OperatorCall("[]", (_, Literal(str(field)))):
            return field
    return None
