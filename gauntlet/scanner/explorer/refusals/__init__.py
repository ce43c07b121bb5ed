"""Turns the body of a refusal into complaints, from which a caller can mend its request.

shapes.py finds the messages in the JSON, prose.py finds the field where only the text names it, and sentences.py reads
what each message demands.
"""

from collections.abc import Collection
from dataclasses import replace
from itertools import islice
from typing import Any

from .complaint import MAX_COMPLAINTS, Complaint, PropertyNames
from .sentences import understood
from .shapes import Walk

__all__ = ["Complaint", "complaints_in"]


def complaints_in(body: Any, known: Collection[str] = ()) -> list[Complaint]:
    """List the complaints in a refusal, given as parsed JSON or as text, of a request with the `known` names."""
    names = PropertyNames(known)
    return [_respelled(understood(found, names), names) for found in islice(Walk(names).read(body), MAX_COMPLAINTS)]


def _respelled(complaint: Complaint, names: PropertyNames) -> Complaint:
    """Spell a complaint's field as the request did."""
    field = [names.find(name) or name for name in complaint.field]
    # A service that misses `userId` wants just that name, even if `user_id` was sent.
    if field and complaint.kind == "missing" and complaint.field[-1][:1].islower():
        field[-1] = complaint.field[-1]
    # Rails names the association `user` where the request has `user_id`.
    if field and complaint.kind == "not_found" and field[-1] not in names.exact:
        field[-1] = names.find(field[-1] + "_id") or field[-1]
    return replace(complaint, field=tuple(field))
