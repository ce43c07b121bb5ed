"""What a scan hands on to those who write plans: the steps that it has seen work."""

import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from gauntlet.plan.jsonvalue import as_text
from gauntlet.plan.steps import Written, names_read
from gauntlet.scanner import copies
from gauntlet.scanner.layout import Layout, Script, Start
from gauntlet.scanner.literals import values_in
from gauntlet.scanner.sources.openapi.document import Operation
from gauntlet.scanner.sources.openapi.schemas import Schema
from gauntlet.scanner.sources.openapi.source import OpenApiSource
from gauntlet.scanner.track import Track
from gauntlet.scanner.walkthrough import Step

_FIELD_NAME = re.compile(r"[A-Za-z_@$][\w-]{0,39}")
_MOST_FIELDS, _LONGEST_TEXT = 40, 160


def handout_of(tracks: Sequence[Track], document: OpenApiSource | None) -> dict[str, Any]:
    """Gives each operation's plainest step, after those that it needs. It is stored with the scan."""
    recipes: list[dict[str, Any]] = []
    for track in tracks:
        recipes += _recipes(track, {recipe["operation"] for recipe in recipes}, len(recipes))
    operations = {operation.name: operation for operation in document.operations} if document else {}
    for recipe in (recipe for recipe in recipes if recipe["operation"] in operations):
        recipe |= _from_the_document(operations[recipe["operation"]], recipe["steps"])
    return {"setup": [], "recipes": recipes}


def _recipes(track: Track, known: set[str], first: int) -> Iterator[dict[str, Any]]:
    flow, answers = track.flow, track.runner.first_answers
    working = [step for step in flow.walkthrough.steps if flow.walkthrough.is_explored or step in flow.preconditions]
    plainest = {step.operation: step for step in reversed(working) if not step.answer.is_a_refusal}
    wanted = [
        step for name, step in reversed(plainest.items()) if name not in known and not track.permits.refusal(step)
    ]
    users = [flow.users[name] for name in dict.fromkeys(step.user for step in (*wanted, *flow.slice(wanted)))]
    # A plan often needs a second user who has no part in anything.
    own = [user for user in users if flow.is_own(user.name)][:1]
    users += [flow.users[copies.new_account(flow, user)] for user in own]
    logins = {user.steps[-1]: user for user in users if user.steps}
    steps = sorted({*wanted, *logins, *flow.slice([*wanted, *logins])}, key=lambda step: step.number)
    names = {step: f"{_topic(step)}_{first + index + 1}" for index, step in enumerate(steps)}
    keys: dict[Step, Written] = {
        step: {"session_headers": user.headers} for step, user in logins.items() if user.headers
    }
    layout = Layout(flow, Script(steps, required=steps, keys=keys), Start(), track.runner.screen)
    used = names_read([one for step in steps for one in layout.steps_of[step]])
    for step in steps:
        for written in layout.steps_of[step]:
            kept = {name: selector for name, selector in written.pop("extract", {}).items() if name in used}
            written |= {"extract": kept} if kept else {}
            _leave_to_the_session(written.get("request", {}), {} if step.signs_in else flow.users[step.user].headers)
        user = flow.users[step.user]
        needs = {*flow.slice([step, *(() if step.signs_in else user.steps)]), *(() if step.signs_in else user.steps)}
        yield {
            "name": names[step],
            "operation": step.operation,
            "use": f"sign in {step.user}" if step in logins else step.operation,
            "needs": [names[need] for need in sorted(needs, key=lambda one: one.number) if need.number < step.number],
            "steps": layout.steps_of[step],
            "gives": _gives(track, step) if step.operation in answers else "",
        }


def _leave_to_the_session(request: Written, session: Mapping[str, Any]) -> None:
    """Otherwise a plan that gives the step to another user would still send its first user's token."""
    if headers := {
        name: value for name, value in request.pop("headers", {}).items() if session.get(name, ...) != value
    }:
        request["headers"] = headers


def _from_the_document(operation: Operation, steps: list[Written]) -> dict[str, Any]:
    """Gives what it is for, and the fields that it takes and that those steps do not send."""
    sent = {name for step in steps for name, _ in values_in(step.get("request", {}))}
    fields = {f"{one.place}.{one.name}": one.schema for one in operation.parameters if one.place in ("query", "header")}
    fields |= operation.body.schema.properties if operation.body else {}
    unsent = [
        name for name, schema in fields.items() if name.rpartition(".")[2] not in sent and not schema.get("readOnly")
    ]
    about = textwrap.shorten(operation.description or operation.summary, _LONGEST_TEXT, placeholder=" …")
    optional = {name[:_LONGEST_TEXT]: _in_words(fields[name]) for name in unsent[:_MOST_FIELDS]}
    return {key: value for key, value in (("about", about), ("optional", optional)) if value}


def _in_words(schema: Schema) -> str:
    kind = " | ".join(map(as_text, schema.choices)) or schema.text("format") or schema.type
    return textwrap.shorten(
        ": ".join(filter(None, [kind, schema.text("description")])), _LONGEST_TEXT, placeholder=" …"
    )


def _topic(step: Step) -> str:
    return "_".join([step.method, *re.findall(r"[A-Za-z]+", re.sub(r"\{.*?\}", "", step.operation))[-1:]]).lower()


def _gives(track: Track, step: Step) -> str:
    """Gives the status, and the names of the answer's fields."""
    response = track.runner.first_answers[step.operation]
    body, is_a_list = response.body, isinstance(response.body, list)
    thing = next(iter(body), None) if is_a_list else body
    names = [name for name in thing if _FIELD_NAME.fullmatch(name)] if isinstance(thing, dict) else []
    fields = ", ".join(names[:_MOST_FIELDS]) + ", …" * (len(names) > _MOST_FIELDS)
    return track.runner.sender.redacted(f"{response.status} {f'[{fields}]' if is_a_list else fields}".strip())


def plan_for(track: Track, step: Step, reads: Sequence[Step], goal: str) -> Written:
    """Gives a plan that runs by itself: all that the step needs, the step, and reads of what it is about."""
    steps = [*track.flow.slice([step, *reads]), step, *reads]
    script = Script(steps, required=steps)
    plan = Layout(track.flow, script, Start(), track.runner.screen, {"rounds": 1}).plan(step.operation, goal)
    # A plan that asserts nothing is inconclusive, however well it works.
    last = next(one for one in reversed(plan["steps"]) if "request" in one)
    return plan | {"assertions": [{"step": last.setdefault("id", "last"), "expected": last.get("require", "2xx")}]}
