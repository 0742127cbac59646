# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The benchmark's arithmetic and its table, on figures that are given."""

from unittest.mock import Mock

import pytest

from sefabench import engine, table
from sefabench.cases import Case, Contender, Target
from sefabench.rows import measure
from sefabench.testbed import Unavailable
from sefarun.shell import Failure


def report(targets, **figures):
    contenders = {name: Contender(Mock(side_effect=given)) for name, given in figures.items()}
    case = Case("case", "Title", "us", contenders, targets)
    return table.lines(case, measure(Mock(), case, 3))


def test_the_ratio_is_the_median_of_the_rounds():
    targets = {"near": Target(most=0.5), "far": Target(1)}
    assert report(targets, ours=[1, 30, 4], near=[2, 60, 2], far=[10, 100, 1000]) == [
        "| Title | 4 us (1 to 30) | near: 2 us (2 to 60) | 0.50 | at most 0.5: met |",
        "| | | far: 100 us (10 to 1,000) | 0.10 | at least 1: **missed** |",
    ]


def test_a_peer_that_fails_one_round_keeps_the_others():
    assert report({}, ours=[1, 50, 3], peer=[2, Failure("hung"), 6]) == [
        "| Title | 3 us (1 to 50) | peer: 4 us (2 to 6; 1 of 3 rounds failed) | 0.50 | |"
    ]


def test_a_peer_that_always_fails_is_shown_and_meets_no_target():
    assert report({"peer": Target(1)}, ours=[1, 1, 1], peer=Failure("broken")) == [
        "| Title | 1 us (1 to 1) | peer: failed | | at least 1 |"
    ]


def test_a_case_that_the_testbed_cannot_run_says_why():
    lacking = Unavailable("needs a switch")
    assert report({}, ours=lacking, peer=lacking) == ["| Title | not run: needs a switch | | | |"]


def test_a_target_can_be_for_our_own_figure():
    assert report({"ours": Target(25, 75)}, ours=[80, 90, 20]) == [
        "| Title | 80 us (20 to 90) | | | 25 to 75: **missed** |"
    ]


def test_the_worst_size_stands_for_all():
    assert report({}, ours=[{8: 1, 64: 3, 512: 4}] * 3, peer=[{8: 2, 64: 2, 512: 4}] * 3) == [
        "| Title: 64 B | 3 us (3 to 3) | peer: 2 us (2 to 2) | 1.50 | |"
    ]


def test_builds_of_the_module_take_turns_and_a_peer_that_needs_one_gets_the_first():
    contenders = {
        "ours": Contender(Mock(side_effect=[1, 2, 4, 2]), "sefa"),
        "efa": Contender(Mock(return_value=8), "efa"),
        "tcp": Contender(Mock(return_value=8)),
    }
    case = Case("case", "Title", "us", contenders).on_modules({"old": "a.ko", "new": "b.ko"})
    bed = Mock()
    lines = table.lines(case, measure(bed, case, 2))
    assert lines[0] == "| Title [old] | 1.5 us (1 to 2) | ours [new]: 3 us (2 to 4) | 0.50 | |"
    there = ["a.ko", "b.ko", "a.ko", None]
    assert [call.args[-1] for call in bed.prepare.call_args_list] == there + there[::-1]


def test_each_figure_of_the_engine_has_a_row():
    rows = engine.rows_of(f"8B time {n} ns\n1MiB rate 2.5 GB/s\n" for n in (300, 100, 900))
    assert table.engine_lines(rows) == [
        "| 8B | time | 300 ns (100 to 900) |",
        "| 1MiB | rate | 2.5 GB/s (2.5 to 2.5) |",
    ]


@pytest.mark.parametrize("output", ["", "8B time fast ns", "8B 100 ns"])
def test_other_output_of_the_engine_is_refused(output):
    with pytest.raises(Failure, match="sefa-engine-bench printed"):
        engine.rows_of([output])
