"""Converts what store format 1 wrote to the present form."""

from typing import Any

_EXCHANGE = (
    *("round", "phase", "step_index", "lane", "copy", "lane_step", "step", "user", "method", "path"),
    *("request_headers", "request_body", "sent_ns", "first_byte_ns", "finished_ns", "ending", "note", "response"),
    *("extracted", "redirects", "answered_early", "control"),
)
_RESPONSE = ("status", "headers", "content", "size", "cut")


def exchange(values: list[Any]) -> dict[str, Any]:
    """It was a list. In a stress block `copy` held the iteration, which still tells the exchanges apart."""
    fields = dict(zip(_EXCHANGE, values, strict=True))
    return fields | {"response": fields["response"] and dict(zip(_RESPONSE, fields["response"], strict=True))}


def load(outline: dict[str, Any]) -> dict[str, Any]:
    """A step's counts were a list, and a tally had a field for each kind of assertion."""
    steps = [dict(zip(("statuses", "errors", "latencies"), each, strict=True)) for each in outline["steps"]]
    tallies = {
        signature: {
            "broken": tally["violated"],
            "unknown": tally["undecided"],
            "doubt": tally["doubt"],
            "example": tally["example"],
            "counts": [("fitting", tally["fitting"]), ("present", tally["present"]), ("values", tally["present"])],
        }
        for signature, tally in outline["tallies"].items()
    }
    return outline | {"steps": steps, "tallies": tallies}
