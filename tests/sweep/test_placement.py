from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.errors import UserError
from harness.sweep.needs import Needs
from harness.sweep.placement import place

GB = 10**9
RUN = Needs(weight_bytes=25_000_000, host_bytes=3 * GB, ring_bytes=7 * GB)  # 1.85 GB on a card, 4.5 GB beside it


@pytest.mark.parametrize(
    ("runs", "workers", "memory", "count"), [(99, None, 99, 8), (99, None, 11, 3), (2, None, 99, 2), (99, 12, 99, 12)]
)
def test_cores_memory_and_workers_limit_the_runs_at_once(runs, workers, memory, count):
    assert [each.device for each in place([RUN], runs, workers, 8, memory * GB, {})] == ["cpu"] * count


def test_too_many_workers_are_refused_with_the_numbers():
    with pytest.raises(UserError, match=r"8 runs at once need 24.0 GB \(3.0 GB each\) of RAM, and 16.0 GB"):
        place([RUN], 99, 8, 8, 16 * GB, {})


def test_runs_spread_over_the_cards_and_replay_takes_what_is_left():
    placements = place([RUN], 99, None, 16, 128 * GB, {"cuda:0": 80 * GB, "cuda:1": 24 * GB})
    assert [each.device for each in placements] == ["cuda:0", "cuda:1"] * 8
    assert Counter(each.device for each in placements if each.replay_on_device) == {"cuda:0": 8}


def test_a_full_card_is_passed_over_or_refused():
    assert {each.device for each in place([RUN], 9, None, 4, 99 * GB, {"cuda:0": GB, "cuda:1": 40 * GB})} == {"cuda:1"}
    with pytest.raises(UserError, match="GPU memory"):
        place([RUN], 9, None, 4, 99 * GB, {"cuda:0": GB})


@given(st.lists(st.integers(3, 140), min_size=1, max_size=8), st.integers(1, 64))
def test_no_card_is_ever_overfilled(sizes, cores):
    gpus, used = {f"cuda:{index}": size * GB for index, size in enumerate(sizes)}, Counter()
    for each in place([RUN], 1470, None, cores, 500 * GB, gpus):
        used[each.device] += RUN.gpu_bytes + each.replay_on_device * RUN.ring_bytes
    assert used
    assert all(total <= gpus[device] for device, total in used.items())
