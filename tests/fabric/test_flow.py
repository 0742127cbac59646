# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Runs the TESTs of flow control: floods, stopped peers, pins and long paths."""

import subprocess

import pytest

from harness.programs import LOSSY, cases_in, on, run_test

ONLY_OURS = {"FI_PROVIDER": "sefa"}
FLOOD = "a_flood_is_received_in_any_order"
STOPPED = "stopped_peers_hold_nothing_that_another_needs"
FAR = "delay 20ms limit 100000"


def run(cluster, name, argument="", timeout=120):
    run_test(cluster, "fabric-test", name, str(argument), ONLY_OURS, timeout)


@pytest.mark.parametrize(
    "count", [on("6000", 6000), on("1000000", 1000000, full=True, kernel="6.12")]
)
def test_a_flood(cluster, count):
    run(cluster, FLOOD, count, timeout=900)


@pytest.mark.parametrize("count", [on("12", 12), on("100", 100, full=True, kernel="6.12")])
def test_stopped_peers(cluster, count):
    run(cluster, STOPPED, count)


@pytest.mark.parametrize("link", [on("clean"), on("lossy", full=True, **LOSSY)])
@pytest.mark.parametrize(
    "name",
    [name for name in cases_in("fabric/flow.c") if name not in (FLOOD, STOPPED)]
    + cases_in("fabric/pins.c"),
)
def test_flow(cluster, name, link):
    run(cluster, name)


def test_the_rules_of_the_pin_budget(user_build):
    subprocess.run([user_build / "bin/fabric-budget"], check=True)


@pytest.mark.parametrize(
    "link", [on("clean", netem=FAR), on("lossy", full=True, netem=f"{FAR} loss 1%")]
)
@pytest.mark.parametrize(
    "name", [on(name, full="eager" not in name) for name in cases_in("fabric/far.c")]
)
def test_a_long_path(cluster, name, link):
    run(cluster, name)
