from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gauntlet.plan.config import Config
from gauntlet.store import formats
from gauntlet.trace import codec
from gauntlet.trace.history import MOST_TICKS, History, Tick
from gauntlet.trace.model import Round, Trace

A_YEAR_NS = 365 * 86_400 * 10**9
ENDINGS = st.lists(st.tuples(st.integers(0, 10**9) | st.integers(0, A_YEAR_NS), st.sampled_from(["2xx", "error"])))


@given(st.lists(ENDINGS, max_size=3))
def test_merged_shards_have_each_request_in_the_tick_in_which_it_ended(shards):
    merged = History()
    for endings in shards:
        history = History()
        for moment, outcome in sorted(endings):
            history.tick_at(moment).outcomes[outcome] += 1
        merged.add(history)

    assert len(merged.ticks) <= MOST_TICKS
    found = {(index, name): times for index, tick in enumerate(merged.ticks) for name, times in tick.outcomes.items()}
    assert found == Counter((moment // merged.tick_ns, outcome) for each in shards for moment, outcome in each)


def test_joined_ticks_keep_the_slowest_and_the_mean_of_those_that_were_timed():
    tick = Tick(Counter({"2xx": 2}), total_us=300, longest_us=200)
    tick.add(Tick(Counter({"2xx": 1, "error": 5}), untimed=5, total_us=600, longest_us=600))
    assert (tick.mean_us, tick.longest_us) == (300, 600)


@pytest.mark.parametrize(("errors", "failed"), [([], "5xx"), ([["timeout", 1]], "error")])
def test_a_long_load_of_an_earlier_format_keeps_its_counts_and_its_length(errors, failed):
    load = {"step_index": 0, "steps": [{"errors": errors}], "tallies": {}, "ticks": [[10, 1, 500, 90]] * 100}
    outline = codec.outline_of(Trace("http://127.0.0.1", "", Round(-1, ""), [Round(0, "")]))
    outline["rounds"][0]["loads"] = [load]
    history = formats.trace(outline, [], dict, Config).rounds[0].loads[0].history
    assert (history.outcomes, history.length_ns) == ({"1xx to 4xx": 900, failed: 100}, 10 * 10**9)
