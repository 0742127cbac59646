# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Runs the TESTs of receive pools, copied buffers and watch words."""

import pytest

from harness.programs import cases_in, on, run_test


@pytest.mark.parametrize(
    "where",
    [
        on("remote"),
        on("local", full=True),
        on("1500", "remote", mtu=1500, full=True),
        on("6.1", "remote", kernel="6.1", full=True),
        on("newest", "remote", kernel="newest", full=True),
    ],
)
@pytest.mark.parametrize("name", cases_in("verbs/pools.c"))
def test_pools(cluster, name, where):
    run_test(cluster, "verbs-test", name, where)


@pytest.mark.parametrize("name", cases_in("verbs/watch.c"))
def test_watch_words(cluster, name):
    run_test(cluster, "verbs-test", name)
