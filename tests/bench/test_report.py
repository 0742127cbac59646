# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The benchmark's arithmetic and its table, on figures that are given."""

from unittest.mock import Mock

from sefabench import table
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


def test_a_peer_that_fails_is_shown_and_meets_no_target():
    assert report({"peer": Target(1)}, ours=[1, 1, 1], peer=[1, Failure("broken")]) == [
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
