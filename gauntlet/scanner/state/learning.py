"""Learns by experiment which values, and which of the earlier writes, give a recorded step its known answer again."""

import re
from collections.abc import Awaitable, Callable, Iterator, Sequence

from gauntlet.scanner.dataflow import Dataflow
from gauntlet.scanner.events import Decided, Tell
from gauntlet.scanner.model import Miss
from gauntlet.scanner.walkthrough import Step

_MOST_CHOICES = 12
Choices = dict[tuple[str, str], int]
LACKS_A_VALUE = Miss("its answer lacked a value that later steps send")


class Learning:
    """It leaves what it has learnt in the dataflow. All its work raises Stop."""

    def __init__(self, flow: Dataflow, works: Callable[[Step, bool], Awaitable[Miss | None]], tell: Tell) -> None:
        """`works` sends a step after what it is so far taken to need, if need be with new accounts."""
        self._flow, self._works, self._tell = flow, works, tell

    async def learn(self, step: Step) -> Miss | None:
        flow, first, tried = self._flow, None, list[Choices]()
        was = {key: flow.choices.get(key, 0) for key in ((step.operation, let.group) for let in step.lets.values())}
        unlearnt = was.keys() - flow.choices.keys()
        waiting = list(_choices_for(step, was))
        while waiting and len(tried) < _MOST_CHOICES:
            tried.append(choices := waiting.pop(0))
            self._choose(was | choices, unlearnt - choices.keys())
            if (miss := await self._try(step)) is None:
                self._tell(Decided(f"{step.operation} works by replay{_after(flow.preconditions[step], choices)}"))
                return None
            first = first or miss
            self._tell(Decided(f"{step.operation} fails by replay{_after((), choices)}: {miss.reason}"))
            if miss.status is None and not any(not let.is_new for let in step.lets.values()):
                break
            if not step.signs_in and (mended := _mended(step, was | choices, miss.reason)):
                base = choices | mended
                waiting = [base | more for more in _choices_for(step, was | base) if more.keys().isdisjoint(base)]
                first = None if first is miss else first
            waiting = [choices for choices in waiting if choices not in tried]
        self._choose(was, unlearnt)
        first = first or miss
        flow.preconditions.pop(step, None)
        return first

    def _choose(self, choices: Choices, unlearnt: set[tuple[str, str]]) -> None:
        self._flow.choices = {
            key: index for key, index in (self._flow.choices | choices).items() if key not in unlearnt
        }

    async def _try(self, step: Step) -> Miss | None:
        """Sends it after only the writes that it names, and then after its history, of which it keeps the least."""
        flow, history = self._flow, self._flow.history(step)
        flow.preconditions[step] = ()
        new_accounts = any(map(flow.is_about_its_account, history))
        miss = await self._works(step, new_accounts)
        # The first time it may have lived on what was there already.
        if not (miss or step.signs_in or step.only_reads):
            miss = await self._works(step, new_accounts)
        if miss is None:
            return None
        flow.preconditions[step] = tuple(history)
        if miss.left_alone or not history or (last := await self._works(step, new_accounts)):
            flow.preconditions[step] = ()
            # Another step may do without that value.
            return None if miss is LACKS_A_VALUE else miss if miss.left_alone or not history else last
        # A late write may rest on the one that is really needed, so the shortest start of the history is sought.
        low, high = 0, len(history)
        while high - low > 1:
            flow.preconditions[step] = tuple(history[: (middle := (low + high) // 2)])
            low, high = (middle, high) if await self._works(step, new_accounts) else (low, middle)
        flow.preconditions[step] = (history[high - 1],)
        if high > 1 and await self._works(step, new_accounts):
            flow.preconditions[step] = tuple(history[:high])
            for earlier in reversed(history[: high - 1]):
                whole = flow.preconditions[step]
                flow.preconditions[step] = tuple(one for one in whole if one is not earlier)
                if await self._works(step, new_accounts):
                    flow.preconditions[step] = whole
        return await self._works(step, new_accounts)


def _choices_for(step: Step, known: Choices) -> Iterator[Choices]:
    """Gives no change first, then each group of values by itself, and then all together."""
    sizes = {(step.operation, let.group): len(let.options) for let in step.lets.values() if len(let.options) > 1}
    yield {}
    if step.signs_in:
        # A made-up password beside a real name would count as a failed login to that account.
        yield from (
            {key: -1 if level else 1 for key in sizes if level or key[1] != "account"} for level in (0, 1) if sizes
        )
        return
    singles = [
        {key: index if index < size - 1 else -1}
        for key, size in sizes.items()
        for index in range(size)
        if index != known.get(key, 0)
    ]
    yield from singles[: _MOST_CHOICES - 3]
    yield from (dict.fromkeys(sizes, index) for index in (-1, 1) if len(sizes) > 1)


def _mended(step: Step, choices: Choices, refusal: str) -> Choices:
    """Gives the next option for each value whose field the refusal names."""
    named = (let for let in step.lets.values() if re.search(rf"(?i)\b{re.escape(let.group)}\b", refusal))
    at = [(let, choices.get((step.operation, let.group), 0)) for let in named]
    return {(step.operation, let.group): index + 1 for let, index in at if 0 <= index < len(let.options) - 1}


def _after(preconditions: Sequence[Step], choices: Choices) -> str:
    after = f" after {', '.join(step.operation for step in preconditions)}" if preconditions else ""
    return after + (f", with another value for {', '.join(group for _, group in choices)}" if choices else "")
