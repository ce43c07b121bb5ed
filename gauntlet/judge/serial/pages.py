"""Excuses what a paginator does to a racing read: it counts a list in one query, and fetches its page in the next."""

from collections import Counter
from collections.abc import Sequence

from gauntlet.judge.serial.field_names import FieldName
from gauntlet.judge.serial.outcome import Fields
from gauntlet.judge.serial.samples import key
from gauntlet.plan import jsonvalue


def explained_by_paging(
    paged: Sequence[str], raced: Fields, serial: Fields, orders: Sequence[Fields]
) -> set[FieldName]:
    """Gives the fields in which the raced reads may differ from those of one order, given those of all the `orders`."""
    lists = [name for name in raced if f".{name.path}".endswith(tuple(f".{path}" for path in paged))]
    racers = {name.step for name in lists}
    beside = (name for name in raced | serial if name.step in racers and name not in lists)
    explained = {name for name in beside if any(order.get(name) == raced.get(name) for order in orders)}
    for name in lists:
        # Django fetches no more rows than it has just counted.
        ours, lengths = _rows(raced, name), {_rows(order, name).total() for order in orders}
        if ours <= _rows(serial, name) and ours.total() in lengths:
            explained.add(name)
    return explained


def _rows(reads: Fields, name: FieldName) -> Counter[bytes]:
    value = jsonvalue.loads(reads.get(name, b"null"))
    return Counter(map(key, value if isinstance(value, list) else [value]))
