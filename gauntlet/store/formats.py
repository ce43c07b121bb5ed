"""Converts each stored record to the present form as it is read, so that no other code knows of older formats.

migrations.py does the same for the tables.
"""

from collections import Counter
from collections.abc import Callable
from typing import Any

from gauntlet.engine.digest import Digest
from gauntlet.engine.given_headers import sent_steps
from gauntlet.engine.summary import cut_short_caveat, idle_caveat
from gauntlet.errors import InputError
from gauntlet.plan import jsonvalue
from gauntlet.plan.config import Config
from gauntlet.plan.model import Plan
from gauntlet.plan.request import escape_path
from gauntlet.plan.templates import REFERENCE
from gauntlet.trace import codec
from gauntlet.trace.history import ERROR, History, Tick, class_of
from gauntlet.trace.model import Exchange, Trace

Fields = dict[str, Any]
_SEVERITIES = {"findings": "high", "accepted": "high", "leads": "lead"}
_OF_AN_EXCHANGE = (
    *("round", "phase", "step_index", "lane", "copy", "lane_step", "step", "user", "method", "path"),
    *("request_headers", "request_body", "sent_ns", "first_byte_ns", "finished_ns", "ending", "note", "response"),
    *("extracted", "redirects", "answered_early", "control"),
)
_OF_A_RESPONSE = ("status", "headers", "content", "size", "cut")
_TICK_NS = 100_000_000


def digest(fields: Fields) -> Digest:
    """In place of `pressure`, formats 1 to 3 said only whether a plan had any race, interleaving or load."""
    is_concurrent = fields.pop("concurrent", False)
    if fields.get("pressure") is None:
        needs = {"race": is_concurrent, "two_users": len(fields["users"]) > 1, "load": is_concurrent}
        fields["pressure"] = [need for need, is_met in needs.items() if is_met]
    # Without a hash of its test, an execution counts as the same test as no other.
    return Digest(**fields | {"test_hash": fields.get("test_hash") or fields["id"]})


def result(fields: Fields, read_column: Callable[[str], Fields]) -> Fields:
    """Formats 1 to 4 did not name a violation's anomaly. They show the gravest, which `serial` has first."""
    if "caveats" not in fields:
        fields["caveats"] = _caveats(fields, read_column)
    for assertion in fields["assertions"]:
        if assertion["kind"] == "serializable" and assertion["rounds_violated"]:
            assertion["detail"].setdefault(
                "anomaly", next(iter((fields.get("serial") or {}).get("anomalies", ())), None)
            )
    return fields


def _caveats(result: Fields, read_column: Callable[[str], Fields]) -> list[str]:
    """Formats 1 to 4 had them only within the summary, so they are made again from the execution's other records."""
    idle = idle_caveat(read_column("digest")["idle_races"], result["verdict"], bool(result.get("stress")), False)
    if not result["cut_short"]:
        return idle
    planned = None if result.get("interleaving") else read_column("plan").get("rounds")
    return [*cut_short_caveat(read_column("outline")["cut_short"], result["rounds"]["run"], planned), *idle]


def iteration(fields: Fields) -> Fields:
    """Formats 1 to 3 had no dismissals."""
    return {"dismissed": []} | fields


def scan(fields: Fields) -> Fields:
    """Formats 3 and 4 had no severities, and any finding failed the scan."""
    return fields | {
        "gate": fields.get("gate") or fields["verdict"],
        **{
            kind: [each | {"severity": each.get("severity") or severity} for each in fields[kind]]
            for kind, severity in _SEVERITIES.items()
        },
    }


def exchange(raw: bytes) -> Exchange:
    """In format 1 it was a list. In a stress block `copy` held the iteration, which still tells them apart."""
    fields = jsonvalue.loads(raw)
    if isinstance(fields, list):
        fields = dict(zip(_OF_AN_EXCHANGE, fields, strict=True))
        fields["response"] = fields["response"] and dict(zip(_OF_A_RESPONSE, fields["response"], strict=True))
    return codec.exchange_from(fields)


def trace(
    outline: Fields, exchanges: list[Exchange], read_plan: Callable[[], Fields], read_config: Callable[[], Config]
) -> Trace:
    """Formats 1 to 3 lack the base URL's path, and the TLS settings, for which the config's stand in."""
    for record in (*outline["rounds"], *outline.get("controls", ())):
        record["loads"] = [_load(each, record["number"], exchanges) for each in record.get("loads", ())]
    decoded = codec.trace_from(outline, exchanges)
    if outline.get("base_path") is None:
        decoded.base_path = _base_path(decoded, Plan.model_validate(read_plan()))
    if outline.get("tls") is None:
        try:
            decoded.tls = read_config().tls.model_dump(exclude_defaults=True)
        except InputError:  # A broken config must not keep a stored trace from opening.
            decoded.tls = {}
    return decoded


def _load(load: Fields, round_number: int, exchanges: list[Exchange]) -> Fields:
    if isinstance(load["steps"][0], list):
        load = _load_of_format_1(load)
    if "history" not in load:
        load["history"] = _history(load.pop("ticks", []), has_errors=any(each.get("errors") for each in load["steps"]))
        # Its start was not stored either, so the first of its requests that were kept stands for it.
        place = round_number, "steps", load["step_index"]
        kept = (each for each in exchanges if (each.round, each.phase, each.step_index) == place)
        load["started_ns"] = min((each.sent_ns for each in kept), default=0)
    # Format 4 has a start of null for a load that never began.
    return load | {"started_ns": load.get("started_ns") or 0}


def _load_of_format_1(load: Fields) -> Fields:
    """A step's counts were a list, and a tally had a field for each kind of assertion."""
    steps = [dict(zip(("statuses", "errors", "latencies"), each, strict=True)) for each in load["steps"]]
    tallies = {
        signature: {
            "broken": tally["violated"],
            "unknown": tally["undecided"],
            "doubt": tally["doubt"],
            "example": tally["example"],
            "counts": [("fitting", tally["fitting"]), ("present", tally["present"]), ("values", tally["present"])],
        }
        for signature, tally in load["tallies"].items()
    }
    return load | {"steps": steps, "tallies": tallies}


def _history(ticks: list[list[int]], *, has_errors: bool) -> Fields:
    """Formats 1 to 3 had a list for every tenth of a second, with one count for both 5xx and errors."""
    caveat = "An earlier version stored this load, so its statuses were not recorded over time."
    history = History(_TICK_NS, caveat=f"{caveat} Any 5xx is among the errors." if has_errors else caveat)
    for index, (ended, failed, total_us, longest_us) in enumerate(ticks):
        outcomes = +Counter({"1xx to 4xx": ended - failed, ERROR if has_errors else class_of(500): failed})
        history.tick_at(index * _TICK_NS).add(Tick(outcomes, total_us=total_us, longest_us=longest_us))
    return codec.history_outline(history) | {"caveat": history.caveat}


def _base_path(trace: Trace, plan: Plan) -> str:
    """It is what a sent path has before the part that the plan wrote."""
    for exchange, step in sent_steps(trace, plan, {}):
        if step.request.path.startswith("/"):
            written = escape_path(REFERENCE.sub("x", step.request.path)).partition("?")[0]
            return exchange.path.partition("?")[0].rsplit("/", written.count("/"))[0]
    return ""
