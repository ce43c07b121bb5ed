"""Takes a step's variables out of its answer, without holding up other requests."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from gauntlet.drone.offload import briefly, in_child
from gauntlet.plan.patterns import Undecidable
from gauntlet.plan.selectors import MISSING, NotJson, Selector, extracted_value
from gauntlet.trace.response import Response

_MOST_SECONDS_IN_PLACE = 0.005
_MOST_BYTES_IN_PLACE = 250_000

T = TypeVar("T")
Selectors = Sequence[tuple[str, Selector]]
# Each variable's value, or None where there is none; and for some of those, why the body could not tell.
Extraction = tuple[dict[str, Any], dict[str, str]]


async def extract(selectors: Selectors, response: Response) -> Extraction:
    if response.size <= _MOST_BYTES_IN_PLACE and all(selector.is_quick for _, selector in selectors):
        return _extract(selectors, response)
    return await reading(response, any(selector.reads_body for _, selector in selectors), _extract, selectors, response)


async def reading(response: Response, reads_body: bool, function: Callable[..., T], *arguments: Any) -> T:
    if reads_body and response.size > _MOST_BYTES_IN_PLACE:
        return await in_child(function, *arguments)
    return await briefly(_MOST_SECONDS_IN_PLACE, function, *arguments)


def _extract(selectors: Selectors, response: Response) -> Extraction:
    values, doubts = {}, {}
    for name, selector in selectors:
        try:
            value = extracted_value(selector.select(response))
        except Undecidable as doubt:
            value = MISSING
            if response.status < 300 or not isinstance(doubt, NotJson):  # a refusal's page plainly has none
                doubts[name] = str(doubt)
        values[name] = None if value is MISSING else value
    return values, doubts
