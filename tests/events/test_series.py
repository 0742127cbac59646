# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The comparison with TCP can fail, and its seeds hold what they should."""

import argparse
import re

import pytest

from events.layouts import LAYOUTS
from events.series import series_of
from events.trial import Outcome, complaints
from harness.seeds import parse_seeds

KINDS = ["no address", " down", "no routes", "no carrier", "drops all", "on input", "on output"]
KINDS += [": drop", ": reject", "stopped", "loss", "delay", "MTU", "neighbours"]
KINDS += [r"169\.254.* appears", "2001:.* appears", r"\d/24 appears"]


@pytest.mark.parametrize("layout", LAYOUTS, ids=lambda layout: layout.name)
def test_each_layout_meets_every_kind_of_event(layout):
    own = [series for series in map(series_of, range(400)) if series.layout == layout]
    events = [event for series in own for event in series.events]
    assert [kind for kind in KINDS if not any(re.search(kind, e.what) for e in events)] == []
    assert max(event.seconds for event in events) > 15


def test_long_outages_meet_idle_jobs_and_busy_ones():
    long = [s for s in map(series_of, range(60)) if max(event.seconds for event in s.events) > 10]
    assert {series.idle for series in long} == {False, True}


def test_a_seed_replays():
    assert series_of(7) == series_of(7)
    assert series_of(7).events != series_of(7 + len(LAYOUTS)).events


def among_good_ones(*outcomes):
    return complaints([*outcomes, *(Outcome(seed, "", "") for seed in range(100, 130))])


def test_a_fault_is_where_only_tcp_finishes():
    assert among_good_ones(Outcome(3, "hangs", ""), Outcome(4, "hangs", "hangs")) == []
    (complaint,) = among_good_ones(Outcome(3, "", "hangs"))
    assert str(series_of(3)) in complaint
    assert "--seeds 3" in complaint


def test_wrong_data_is_a_fault_whatever_tcp_does():
    assert len(among_good_ones(Outcome(3, "hangs", "exit status 1", wrong_data=True))) == 1


def test_tcp_must_mostly_finish_in_each_layout():
    (complaint,) = among_good_ones(*(Outcome(seed, "hangs", "hangs") for seed in (0, 6)))
    assert "TCP finished only 5 of 7" in complaint


def test_ways_to_choose_seeds():
    assert parse_seeds("9, 2-4,3,20..21") == [9, 2, 3, 4, 20, 21]
    for text in ("", "5-3", "-1", "many"):
        with pytest.raises(argparse.ArgumentTypeError, match="as in 7, 0-199"):
            parse_seeds(text)
