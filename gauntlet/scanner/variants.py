"""Tells the examples of one operation apart by what they choose, as `?view=full` or `"kind": "trial"` does."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable

from gauntlet.scanner.dataflow import Dataflow
from gauntlet.scanner.lexicon import CHOICES
from gauntlet.scanner.literals import values_in
from gauntlet.scanner.templating import substituted
from gauntlet.scanner.walkthrough import Step
from gauntlet.scanner.words import last_stem

# Each field and parameter that a request has, with its value if that is a word or a boolean.
Variant = frozenset[tuple[str, str | bool | None]]
_WORD = re.compile(r"[^\W\d][\w.,:-]*")
# A field that has more different words than this is taken for free text.
_MOST_WORDS = 12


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
    recorded = {name: let.options[let.recorded] for name, let in step.lets.items() if not let.is_new}
    request = substituted(substituted(step.request, recorded), flow.walkthrough.secrets)
    return frozenset((name, value if _is_a_choice(value) else None) for name, value in values_in(request))


def _is_a_choice(value: object) -> bool:
    return isinstance(value, bool) or (isinstance(value, str) and _WORD.fullmatch(value) is not None)
