# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Whatever a job survives over libfabric's tcp provider, it survives over sefa."""

import itertools

import pytest

from events.layouts import CLUSTER
from events.series import series_of
from events.trial import complaints, try_seeds

# The debug kernel is too slow for dozens of ranks, and its firewall cannot reject.
pytestmark = [pytest.mark.cluster(kernel="6.12", **CLUSTER), pytest.mark.rebuilds]
SEEDS = range(60)


@pytest.mark.full
def test_sefa_finishes_wherever_tcp_does(cluster, pytestconfig):
    seeds = pytestconfig.getoption("seeds") or SEEDS
    outcomes = try_seeds(cluster, seeds)
    finished = [sum(not getattr(o, name) for o in outcomes) for name in ("tcp", "sefa")]
    print(f"of {len(seeds)} seeds, tcp finished {finished[0]} and sefa {finished[1]}")
    assert len(outcomes) == len(seeds)
    if found := complaints(outcomes):
        pytest.fail("\n".join(found), pytrace=False)


@pytest.mark.full
@pytest.mark.cluster(give_up=2)
def test_a_link_that_gives_up_too_soon_is_caught(cluster):
    def is_harsh(series):
        long = [event for event in series.events if event.seconds > 10]
        return not series.idle and any("drops all" in event.what for event in long)

    series = next(filter(is_harsh, map(series_of, itertools.count())))
    (outcome,) = try_seeds(cluster, [series.seed])
    assert outcome.is_a_fault
    assert complaints([outcome]) == [str(outcome)]
