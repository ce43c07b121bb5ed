"""What a stranger was seen to read or to do, as the assertions by which a plan tells it again."""

from dataclasses import dataclass, field
from typing import Any

from gauntlet.plan.steps import Written
from gauntlet.plan.templates import names_in
from gauntlet.scanner.dataflow import Dataflow
from gauntlet.scanner.differences import STATUS, WHOLE, Changes, fields_of, json_path
from gauntlet.scanner.envelopes import payload_in, unwrapped
from gauntlet.scanner.lexicon import IDS
from gauntlet.scanner.markers import PREFIX, is_marker, is_weak
from gauntlet.scanner.runner import ScriptRun
from gauntlet.scanner.walkthrough import Step
from gauntlet.scanner.words import noun
from gauntlet.trace.response import Response

REFUSALS = (401, 403, 404)
# The ids of a plan's steps.
STRANGER, BEFORE, AFTER = "stranger", "before", "after"
_MOST_FIELDS, _LEAST_IN_A_ROW = 3, 3


@dataclass(frozen=True, slots=True)
class AccessEvidence:
    # The end of a sentence about the stranger's request.
    what: str
    assertions: list[Written]
    # The reads that come before that request and after it, and the keys that any step needs in the plan.
    before: tuple[Step, ...] = ()
    after: tuple[Step, ...] = ()
    keys: dict[Step, Written] = field(default_factory=dict)
    # The old and the new value of each field that changed.
    moves: tuple[tuple[Any, Any], ...] = ()
    # Whether the resource was only seen to be used, and not to be changed.
    is_a_use: bool = False
    # For what an answer shows, the condition that it does.
    sight: Written | None = None


def is_refused(run: ScriptRun, step: Step) -> bool:
    """Tells whether it got a refusal that is about rights, which a page or GraphQL may give with any status."""
    response = run.response(step)
    return response is not None and not run.serves(step) and (response.status in REFUSALS or response.status < 400)


def shown(
    flow: Dataflow, run: ScriptRun, source: Step, sent: Step, step_id: str = STRANGER, after: Step | None = None
) -> AccessEvidence | None:
    """Looks in any answer to `sent` for what `source` has made: for a name that it made up, or else for its row.

    A name that was in that request, or in the write `after` which it came, shows nothing.
    """
    if (response := run.response(sent)) is None:
        return None
    echo = " ".join(f"{one.path} {one.request_body}" for step, one in run.exchanges.items() if step in (sent, after))
    check: Written = {"kind": "body", "step": step_id}
    names: list[Written] = []
    for name, let in source.lets.items() if not source.signs_in else ():
        marker, option = str(run.values.get(name)), flow.option(source, let)
        if (
            name in run.values
            and is_marker(option)
            and not is_weak(option)
            # A free day is nobody's words, and a calendar rightly shows that it is taken.
            and "$unique_month" not in names_in(option)
            and marker not in echo
            and marker in response.text
        ):
            names.append({"contains": f"{{{name}}}"})
    if names:
        assertions = [check | {"expected": {"not": name}} for name in names[:_MOST_FIELDS]]
        return AccessEvidence("shows what the owner wrote there", assertions, sight={"expected": names[0]})
    if (own := own_row(run, source)) is None:
        return None
    selector, key, row = own
    for path, other in _rows(response):
        shared = other.keys() & row.keys()
        is_telling = len(shared) >= min(_LEAST_IN_A_ROW, len(row)) > 1 or any(PREFIX in str(row[one]) for one in shared)
        if key in shared and is_telling and all(other[one] == row[one] for one in shared):
            check |= {"path": f"{path}['{key}']", "expected": [{"exists": False}, {"not": "{its_id}"}]}
            sight = {"path": check["path"], "expected": {"contains": "{its_id}"} if "[*]" in path else "{its_id}"}
            return AccessEvidence("shows it", [check], keys={source: {"extract": {"its_id": selector}}}, sight=sight)
    return None


def own_row(run: ScriptRun, source: Step) -> tuple[str, str, dict[str, Any]] | None:
    """Gives the selector and the name of the id of what a step has made or listed first, and its fields."""
    if (response := run.response(source)) is None or source.signs_in:
        return None
    listed = ((path.replace("[*]", "[0]"), row) for path, row in _rows(response) if "[*]" in path)
    path, row = next(listed if source.only_reads else iter(_rows(response)), ("", {}))
    key = _key_of(row)
    return (f"{path}['{key}']", key, row) if key else None


def row_in(response: Response | None, key: str, value: Any) -> dict[str, Any] | None:
    return next((row for _, row in _rows(response) if row.get(key) == value), None) if response else None


def shares_a_row(made: Response, answer: Response) -> bool:
    """Tells whether an answer has what a create gave: its id, and most of its other fields."""
    row = next(iter(_rows(made)), ("", {}))[1]
    key = _key_of(row)
    other = row_in(answer, key, row[key]) if key else None
    return other is not None and 2 * sum(name in other and other[name] == row[name] for name in row) > len(row)


def _key_of(row: dict[str, Any]) -> str | None:
    return next((key for key in row if noun(key) in IDS and key.isidentifier()), None)


def _rows(response: Response) -> list[tuple[str, dict[str, Any]]]:
    """Gives the object that an answer is about and the rows of its lists, each with its JSONPath."""
    body, lists = response.body, fields_of(response.body).items()
    rows = [(f"{json_path(path)}[*]", row) for path, rows in lists if isinstance(rows, list) for row in rows]
    return [pair for pair in [(json_path(payload_in(body) or ""), unwrapped(body)), *rows] if isinstance(pair[1], dict)]


def served(sent: Step, what: str, refusal: Written | None, step_id: str = STRANGER) -> AccessEvidence:
    """`refusal` is the condition by which the service refuses with a 200, if it does."""
    check: Written = {"expected": {"not": sent.answer.required[0]}}
    if sent.is_graphql and sent.answer.fields:
        deepest = max(sorted(sent.answer.fields), key=lambda path: path.count("."))
        check = {"kind": "body", "path": deepest, "expected": {"exists": False}}
    elif refusal:
        check = {"kind": "body"} | refusal
    return AccessEvidence(what, [{"step": step_id} | check])


def changed(before: Step, after: Step, fields: Changes, what: str, refusal: Written | None) -> AccessEvidence:
    """`before` and `after` are the owner's two sendings of the read that showed those changes."""
    assertions: list[Written] = [{"step": AFTER, "expected": "2xx"}]
    known = [path for path, (old, _) in fields.items() if old is not None and path != STATUS][:_MOST_FIELDS]
    extract = {f"was_{number}": path or "$" for number, path in enumerate(known, 1)}
    assertions += [
        {"kind": "body", "step": AFTER, "path": path, "expected": {"equals": f"{{{name}}}"}}
        for name, path in extract.items()
    ]
    if not known and (STATUS not in fields or before.is_graphql):
        assertions.append({"kind": "expression", "expr": f"steps.{AFTER} == steps.{BEFORE}"})
    if refusal:
        assertions.append({"kind": "body", "step": AFTER} | refusal | {"expected": {"not": refusal["expected"]}})
    named = ", ".join(path for path in list(fields)[:_MOST_FIELDS] if path not in (STATUS, WHOLE))
    keys: dict[Step, Written] = {before: {"id": BEFORE, "require": "2xx", "extract": extract}, after: {"id": AFTER}}
    moves = tuple(pair for path, pair in fields.items() if path != STATUS)
    return AccessEvidence(f"{what} ({named})" if named else what, assertions, (before,), (after,), keys, moves)


def texts_in(value: Any) -> set[str]:
    """Gives the values in a body that are neither empty, zero nor a flag."""
    if isinstance(value, dict | list):
        return {text for item in (value.values() if isinstance(value, dict) else value) for text in texts_in(item)}
    return {str(value)} if value and value is not True and str(value).strip("0.") else set()
