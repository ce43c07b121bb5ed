"""Tells the examples of one operation apart by what they choose, as `?view=full` or `"kind": "trial"` does."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from enum import Enum
from typing import Any, NamedTuple

from gauntlet.plan.steps import Written
from gauntlet.scanner.dataflow import Dataflow
from gauntlet.scanner.lexicon import CHOICES, HANDLES, NAMES, PEOPLE, TEXTS
from gauntlet.scanner.literals import values_in
from gauntlet.scanner.templating import substituted
from gauntlet.scanner.walkthrough import Step
from gauntlet.scanner.words import last_stem
from gauntlet.trace import forms
from gauntlet.trace.credentials import is_secret_name

# Each field and parameter that a request has, with its value if that is a word or a boolean.
Variant = frozenset[tuple[str, str | bool | None]]
_WORD = re.compile(r"[^\W\d][\w.,:-]*")
# A field that has more different words than this is taken for free text.
_MOST_WORDS = 12
_FREE_TEXTS = (NAMES - HANDLES) | TEXTS | PEOPLE


class Omission(Enum):
    """Why a variant was not tried."""

    UNFINISHED = "The time ran out, or their set-up failed: see --verbose."
    REFUSED = "The service refused them: see --verbose."
    UNSAFE = "They may change older data or call out."
    TOO_MANY = "Of a long enum, it tries only the first values."


class UntriedVariant(NamedTuple):
    operation: str
    # Such as `kind=trial`. A recorded variant has none.
    choice: str
    gap: Omission = Omission.UNFINISHED


def untried_variants(flow: Dataflow, examples: Iterable[Step], tried: Collection[Step]) -> list[Step]:
    """Gives the first example of each variant that no tried one has. Those with a choice that is new come first."""
    variants = _variants(flow, examples)
    known = {variant for step, variant in variants.items() if step in tried}
    chosen, new, mixed = set().union(*known), list[Step](), list[Step]()
    for step, variant in variants.items():
        if variant not in known:
            (mixed if variant <= chosen else new).append(step)
            known.add(variant)
            chosen |= variant
    return new + mixed


def made_up_choices(flow: Dataflow, step: Step, sent: Written) -> list[str]:
    """Names the fields whose recorded word the request does not carry, so that what it chooses goes untested."""
    values = values_in(substituted(sent, flow.walkthrough.secrets))
    return [
        name
        for name, value in _as_recorded(flow, step)
        if (name, value) not in values and _is_a_choice(value) and forms.is_words(str(value))
        if last_stem(name) not in _FREE_TEXTS and not is_secret_name(name)
    ]


def _variants(flow: Dataflow, examples: Iterable[Step]) -> dict[Step, Variant]:
    variants, words = {step: _variant(flow, step) for step in examples}, defaultdict[str, set[object]](set)
    for name, word in set().union(*variants.values()):
        words[name].add(word)
    texts = {name for name in words if len(words[name]) > _MOST_WORDS and last_stem(name) not in CHOICES}
    return {
        step: frozenset((name, None if name in texts else word) for name, word in variant)
        for step, variant in variants.items()
    }


def _variant(flow: Dataflow, step: Step) -> Variant:
    fields = frozenset((name, value if _is_a_choice(value) else None) for name, value in _as_recorded(flow, step))
    # A document's choice need not be a word.
    return fields | {(step.choice, True)} if step.choice else fields


def _as_recorded(flow: Dataflow, step: Step) -> list[tuple[str, Any]]:
    recorded = {name: let.options[let.recorded] for name, let in step.lets.items() if not let.is_new}
    return values_in(substituted(substituted(step.request, recorded), flow.walkthrough.secrets))


def _is_a_choice(value: object) -> bool:
    return isinstance(value, bool) or (isinstance(value, str) and _WORD.fullmatch(value) is not None)
