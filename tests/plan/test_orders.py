from itertools import permutations

import pytest

from gauntlet.plan.orders import all_or_none, count_merges, merges, sample


@pytest.mark.parametrize("lengths", [[1], [1, 1, 1], [2, 2], [3, 1, 2]])
def test_every_merge_comes_once(lengths):
    turns = [lane for lane, length in enumerate(lengths) for _ in range(length)]

    assert list(merges(lengths)) == sorted(set(permutations(turns)))
    assert count_merges(lengths) == len(set(permutations(turns)))


def test_identical_lanes_need_one_order():
    assert list(merges([1] * 5, ["same"] * 5)) == [(0, 1, 2, 3, 4)]
    assert len(list(merges([1, 1, 1], "aab"))) == 3


@pytest.mark.parametrize("lengths", [[1] * 5, [2, 3, 2], [1] * 30])
def test_a_sample_is_repeatable_and_has_each_lane_first_and_last(lengths):
    lanes = range(len(lengths))
    orders = sample(lengths, 24, lanes)

    assert orders == sample(lengths, 24, lanes)
    assert len(set(orders)) == max(24, len(lengths))
    assert {order[0] for order in orders} == {order[-1] for order in orders} == set(lanes)


def test_too_many_orders_give_none():
    assert len(all_or_none(merges([1] * 4), 24)) == 24
    assert all_or_none(merges([1] * 5), 24) is None
