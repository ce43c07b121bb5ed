"""Which of a trace's variables are secrets: what a login extracted, a signature, and what is computed from a secret."""

from collections.abc import Callable, Iterator
from typing import Any

from gauntlet.plan.jsonvalue import as_text
from gauntlet.trace.model import Binding, Trace


def bindings_in(trace: Trace) -> list[Binding]:
    """Each comes after those that it was computed from."""
    records = [*trace.asides, trace.setup, *trace.rounds, *trace.controls]
    of_loads = (one for each in trace.exchanges() if each.bindings for one in each.bindings)
    return [*(one for record in records for one in record.bindings), *of_loads]


def secrets_among(bindings: list[Binding], is_secret: Callable[[str, Any], bool]) -> set[str]:
    """Marks each binding that is one, and gives their texts. `is_secret` takes a variable's name and value."""
    found = {text for binding in bindings for text in texts_in(binding.secrets)}
    grew = True
    while grew:
        known = len(found)
        for binding in (each for each in bindings if not each.secrets):
            hidden = [
                as_text(value)
                for name, value in binding.inputs.items()
                if is_secret(name, value) or not found.isdisjoint(texts_in(value))
            ]
            # A template leaves the rest of an object as the plan wrote it.
            own = [
                text
                for text in (texts_in(binding.value) if hidden else ())
                if not binding.is_template or any(each in text for each in hidden)
            ]
            binding.secrets += own
            found.update(own)
        grew = len(found) > known
    return found


def texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)
    elif value is not None and not isinstance(value, bool):
        yield as_text(value)
