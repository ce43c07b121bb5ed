"""Writes a sketch as a step, with each part of its request in the form that the document gives."""

import itertools
import json
import re
from typing import Any

from gauntlet.plan.freshness import NEW_EACH_ROUND
from gauntlet.plan.jsonvalue import as_text
from gauntlet.plan.steps import Written
from gauntlet.plan.templates import names_in
from gauntlet.scanner import markers
from gauntlet.scanner.explorer.addresses import Addresses
from gauntlet.scanner.explorer.drafts import is_about_credentials
from gauntlet.scanner.explorer.model import Address, Learner, Sketch
from gauntlet.scanner.lexicon import ONESELF
from gauntlet.scanner.sources.openapi.document import RequestBody
from gauntlet.scanner.sources.openapi.resolver import Raw, mapping
from gauntlet.scanner.success import KnownAnswer
from gauntlet.scanner.templating import retagged
from gauntlet.scanner.walkthrough import OpenValue, Step
from gauntlet.trace.logins import is_a_password_name

_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|"}
# The tags of a step's copies start after these.
_TAGS, _SECONDS_FOR_A_READ = 4_000, 5


class Encoder:
    def __init__(self, learner: Learner, addresses: Addresses) -> None:
        self._learner, self._flow, self._addresses = learner, learner.track.flow, addresses
        self._tags = itertools.cycle(range(1, _TAGS))

    def step(self, sketch: Sketch) -> Step:
        draft, routes, lets = sketch.draft, self._learner.routes, dict[str, OpenValue]()
        operation, user = draft.operation, self._flow.users[draft.user]
        own_noun, names = routes.noun_of(operation), routes.parameters(operation)
        values = tuple(self._with_lets(*pair, own_noun, lets) for pair in zip(draft.address.values, names, strict=True))
        is_chosen, parts = bool(lets), self._with_lets(sketch.parts, "", own_noun, lets)
        encodings = {(one.place, one.name): one.encoding for one in operation.parameters}
        query = user.query | _flat(
            parts.get("query", {}), {name: encodings.get(("query", name), {}) for name in parts.get("query", ())}
        )
        headers = {"Accept": operation.accept} | {
            name: _joined(value, ",") for name, value in parts.get("header", {}).items()
        }
        if cookies := parts.get("cookie"):
            headers["Cookie"] = "; ".join(f"{name}={_joined(value, ',')}" for name, value in cookies.items())
        request: Written = {"method": operation.method, "path": self._addresses.filled(operation, Address(values))}
        request |= {"query": query} if query else {}
        content, media_type = _body(operation.body, parts["body"]) if "body" in parts else ({}, None)
        request |= {"headers": headers | user.headers | ({"Content-Type": media_type} if media_type else {})} | content
        is_own = self._flow.is_own(draft.user) and not (draft.signs_in or operation.only_reads)
        ends_it = operation.method == "DELETE" and routes.shape(operation).rpartition("/")[2] in ONESELF
        step = Step(
            operation.name,
            draft.user,
            request | ({"timeout_s": _SECONDS_FOR_A_READ} if operation.only_reads else {}),
            operation.method,
            KnownAnswer(302 if operation.redirects else 200),
            next(self._flow.numbers),
            lets,
            signs_in=draft.signs_in,
            spends_its_account=is_own and (ends_it or is_about_credentials(operation)),
            names_an_older_resource=draft.address.may_be_older,
            names_users=draft.address.names_users.union(*(choice.names_users for choice in sketch.used)),
            guesses=frozenset(names_in([choice.value for choice in sketch.used if choice.is_a_guess])),
            needs=draft.before,
        )
        self._flow.add(step)
        step.creates = is_chosen or routes.looks_like_a_create(operation, bool(self._flow.resources(step)))
        return step

    def _with_lets(self, value: Any, name: str, own_noun: str, lets: dict[str, OpenValue]) -> Any:
        """Gives each made-up value a variable. A password and its confirmation share one."""
        if isinstance(value, dict):
            return {key: self._with_lets(item, key, own_noun, lets) for key, item in value.items()}
        if isinstance(value, list):
            return [self._with_lets(item, name, own_noun, lets) for item in value]
        if NEW_EACH_ROUND.isdisjoint(names_in(value)):
            return value
        is_a_password = is_a_password_name(name)
        same = (variable for variable, let in lets.items() if is_a_password and let.options[0] == value)
        variable = next(same, None) or self._learner.pool.new_variable(f"new {own_noun} {name}", lets)
        lets.setdefault(
            variable, OpenValue((value if is_a_password else retagged(value, next(self._tags)),), name, True)
        )
        self._flow.walkthrough.incidental.update([variable] if is_a_password else [])
        return f"{{{variable}}}"


def _body(body: RequestBody | None, value: Any) -> tuple[Written, str | None]:
    """Gives the keys of a plan's request, and the media type if it is not their usual one."""
    if body is None:
        return {"body": value}, None
    if body.kind in ("text", "base64") or body.schema.is_file:
        content = {"text": as_text(value or markers.FORMS[0])} if body.kind == "text" else {"base64": markers.PNG}
        return content, "application/octet-stream" if "*" in body.media_type else body.media_type
    if body.kind == "patch":
        pointers = ((name.replace("~", "~0").replace("/", "~1"), item) for name, item in mapping(value).items())
        return {
            "body": [{"op": "replace", "path": f"/{name}", "value": item} for name, item in pointers]
        }, body.media_type
    if body.kind == "body":
        return {"body": value}, body.media_type if "+json" in body.media_type and "*" not in body.media_type else None
    if body.kind == "form":
        # Unlike a query, a form has an object as JSON unless its encoding gives a style.
        encodings = {name: mapping(body.encodings.get(name)) for name in mapping(value)}
        styles = {
            name: one if one.keys() & {"style", "explode"} else {"objects": "json"} for name, one in encodings.items()
        }
        fields = _flat(mapping(value), styles)
    else:
        fields = {name: _part(item) for name, item in mapping(value).items()}
    return {body.kind: fields} if fields else {}, None


def _part(value: Any) -> Any:
    is_a_file = (
        isinstance(first := value[0] if value and isinstance(value, list) else value, dict) and "filename" in first
    )
    if is_a_file or not isinstance(first, dict):
        return first if is_a_file else as_text(first)
    return {"content": json.dumps(value), "content_type": "application/json"}


def _flat(fields: Raw, encodings: dict[str, Raw]) -> Written:
    """Spells the fields of a query or a form by their `style` and `explode`."""
    flat: Written = {}
    for name, value in fields.items():
        encoding = encodings.get(name, {})
        style = str(encoding.get("style", encoding.get("objects", "form") if isinstance(value, dict) else "form"))
        if style == "json" or not isinstance(value, dict | list):
            flat[name] = json.dumps(value) if style == "json" else as_text(value)
        elif style == "deepObject":
            inner = value.items() if isinstance(value, dict) else enumerate(value)
            deeper = {f"{name}[{key}]": item for key, item in inner}
            flat |= _flat(deeper, dict.fromkeys(deeper, encoding))
        elif not encoding.get("explode", style == "form"):
            flat[name] = _joined(value, _DELIMITERS.get(style, ","))
        else:
            flat |= _flat(value, {}) if isinstance(value, dict) else {name: list(map(as_text, value))}
    return flat


def _joined(value: Any, delimiter: str) -> str:
    items = (
        itertools.chain(*value.items()) if isinstance(value, dict) else value if isinstance(value, list) else [value]
    )
    return re.sub(r"[\r\n]", " ", delimiter.join(map(as_text, items)))
