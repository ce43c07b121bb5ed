"""Which generated values of different fields are equal: an order and its receipt name one payment, say."""

from collections.abc import Hashable, Iterable
from itertools import combinations, pairwise

from gauntlet.judge.serial.samples import Path, Tokens
from gauntlet.judge.serial.values import LONG_VALUE

_MOST_FIELDS = 30
Pair = tuple[Path, Path]
_Values = dict[Path, set[str]]


def learn_links(runs: list[tuple[Hashable, Tokens]]) -> list[Pair]:
    """The pairs that are always equal or always different in each cohort, and not by chance. Runs are in order."""
    values = [(cohort, _by_field(tokens)) for cohort, tokens in runs]
    fields = list(dict.fromkeys(path for _, each in values for path in each))[:_MOST_FIELDS]
    links = []
    for one, other in combinations(fields, 2):
        both = [(cohort, each[one], each[other]) for cohort, each in values if one in each and other in each]
        found = {(cohort, ours.isdisjoint(theirs)) for cohort, ours, theirs in both}
        if len(both) > len(found) == len({cohort for cohort, _ in found}):
            are_ever_equal = not all(are_different for _, are_different in found)
            if are_ever_equal or _share_a_source([ours | theirs for _, ours, theirs in both]):
                links.append((one, other))
    return links


def equal_fields(links: list[Pair], tokens: Tokens) -> Iterable[Pair]:
    values = _by_field(tokens) if links else {}
    return (pair for pair in links if not values.get(pair[0], set()).isdisjoint(values.get(pair[1], ())))


def _by_field(tokens: Tokens) -> _Values:
    values: _Values = {}
    for path, value in tokens:
        values.setdefault(path, set()).add(value)
    return values


def _share_a_source(runs: list[set[str]]) -> bool:
    """Two sequences may cross, but not two values of one sequence, nor two long random ones."""
    if all(len(value) >= LONG_VALUE and not value.isdigit() for run in runs for value in run):
        return True
    ordered = [sorted((len(value), value) for value in run) for run in runs]
    return all(earlier[-1] < later[0] for earlier, later in pairwise(ordered))
