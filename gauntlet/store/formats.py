"""Converts each stored record to the present form as it is read, so that no other code knows of older formats.

trace/codec.py does the same within a trace, and migrations.py for the tables.
"""

from collections.abc import Callable
from typing import Any

from gauntlet.engine.digest import Digest
from gauntlet.engine.given_headers import sent_steps
from gauntlet.plan.model import Plan
from gauntlet.plan.request import escape_path
from gauntlet.plan.templates import REFERENCE
from gauntlet.trace import codec
from gauntlet.trace.model import Exchange, Trace

Fields = dict[str, Any]
_SEVERITIES = {"findings": "high", "accepted": "high", "leads": "lead"}


def digest(fields: Fields) -> Digest:
    """In place of `pressure`, formats 1 to 3 said only whether a plan had any race, interleaving or load."""
    is_concurrent = fields.pop("concurrent", False)
    if fields.get("pressure") is None:
        needs = {"race": is_concurrent, "two_users": len(fields["users"]) > 1, "load": is_concurrent}
        fields["pressure"] = [need for need, is_met in needs.items() if is_met]
    return Digest(**fields)


def result(fields: Fields) -> Fields:
    """Formats 1 to 4 did not name a violation's anomaly. They show the gravest, which `serial` has first."""
    for assertion in fields["assertions"]:
        if assertion["kind"] == "serializable" and assertion["rounds_violated"]:
            assertion["detail"].setdefault(
                "anomaly", next(iter((fields.get("serial") or {}).get("anomalies", ())), None)
            )
    return fields


def iteration(fields: Fields) -> Fields:
    """Formats 1 to 3 had no dismissals."""
    return {"dismissed": []} | fields


def scan(fields: Fields) -> Fields:
    """Formats 3 and 4 had no severities, and any finding failed the scan."""
    return fields | {
        kind: [each | {"severity": each.get("severity") or severity} for each in fields[kind]]
        for kind, severity in _SEVERITIES.items()
    }


def trace(outline: Fields, exchanges: list[Exchange], read_plan: Callable[[], Fields]) -> Trace:
    """Formats 1 to 3 lack the base URL's path."""
    decoded = codec.trace_from(outline, exchanges)
    if outline.get("base_path") is None:
        decoded.base_path = _base_path(decoded, Plan.model_validate(read_plan()))
    return decoded


def _base_path(trace: Trace, plan: Plan) -> str:
    """It is what a sent path has before the part that the plan wrote."""
    for exchange, step in sent_steps(trace, plan, {}):
        if step.request.path.startswith("/"):
            written = escape_path(REFERENCE.sub("x", step.request.path)).partition("?")[0]
            return exchange.path.partition("?")[0].rsplit("/", written.count("/"))[0]
    return ""
