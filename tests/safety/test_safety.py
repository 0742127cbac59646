# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Hostile input, limits and teardown."""

import pytest

from harness.programs import (
    BOTH_TYPES,
    MOSTLY_ONE_TYPE,
    assert_no_object_is_left,
    cases_in,
    run_test,
)
from sefarun.cluster import ROOT
from sefarun.network import SWITCH
from sefarun.shell import Failure

SHORT_SECONDS = 8


def run(cluster, name, argument="", timeout=240):
    run_test(cluster, "safety-test", name, argument, timeout=timeout)
    assert_no_object_is_left(cluster)


def fuzz(cluster, name, minutes):
    """The two link types share the time."""
    seconds = 30 * minutes or SHORT_SECONDS
    run(cluster, name, f"1 {seconds}", timeout=seconds + 240)
    return cluster.counters(2)


@pytest.mark.rebuilds
@pytest.mark.parametrize("link", BOTH_TYPES)
@pytest.mark.cluster(kernel="debug")
def test_hostile_processes(cluster, minutes, link):
    counters = fuzz(cluster, "hostile_processes", minutes)
    print(counters)
    reached = ("rdma_write_wrs", "wr_err_bad_lkey", "wr_err_bad_rkey", "wr_err_bad_qp")
    assert all(counters[name] for name in reached), counters


@pytest.mark.rebuilds
@pytest.mark.cluster(segment=True, mtu=1500)
@pytest.mark.parametrize("link", MOSTLY_ONE_TYPE)
@pytest.mark.cluster(kernel="debug")
def test_mutated_packets(cluster, minutes, link):
    counters = fuzz(cluster, "mutated_packets", minutes)
    print(counters)
    reached = ("rx_drop_malformed", "rx_drop_stranger", "rx_drop_duplicate", "recv_wrs")
    assert all(counters[name] for name in reached), counters


@pytest.mark.rebuilds
@pytest.mark.cluster(segment=True, mtu=1500)
@pytest.mark.parametrize("name", [n for n in cases_in("safety/packets.c") if "mutated" not in n])
def test_packets(cluster, name):
    run(cluster, name)


@pytest.mark.parametrize("link", BOTH_TYPES)
@pytest.mark.parametrize("name", ["killed_at_any_point", "a_fork_disturbs_nothing"])
@pytest.mark.cluster(kernel="debug")
def test_processes(cluster, name, link):
    run(cluster, name)


@pytest.mark.cluster(link_type="efa")
def test_every_kind_of_store_rings_the_doorbell(cluster):
    run(cluster, "every_kind_of_store_rings")


@pytest.mark.rebuilds
@pytest.mark.parametrize("link", MOSTLY_ONE_TYPE)
@pytest.mark.parametrize("name", cases_in("safety/isolation.c"))
def test_isolation(cluster, name, link):
    run(cluster, name)


@pytest.mark.parametrize("link", MOSTLY_ONE_TYPE)
@pytest.mark.parametrize("name", ["small_memlock_limits", "no_receive_for_five_seconds"])
def test_limits(cluster, name, link):
    run(cluster, name)


@pytest.mark.rebuilds
@pytest.mark.parametrize("link", BOTH_TYPES)
@pytest.mark.cluster(kernel="debug")
def test_links_go_while_a_stopped_process_holds_queues(cluster, link):
    holder = cluster.start(["safety-test", "stops_under_traffic"], user=ROOT)
    process = holder.wait_for(r"stopping (\d+)\n")[1]
    cluster.run(f"until grep -q stopped /proc/{process}/status; do sleep 0.1; done")
    for host in cluster.hosts:
        cluster.administer(host, f"rdma link delete {cluster.device(host)}")
    with pytest.raises(Failure, match="in use"):
        cluster.administer(SWITCH, "rmmod sefa")
    cluster.run(f"kill -CONT {process}", user=ROOT)
    assert "passed" in holder.wait().stdout
    cluster.administer(SWITCH, "rmmod sefa")


@pytest.mark.rebuilds
@pytest.mark.parametrize("name", cases_in("safety/cgroup.c"))
def test_memory_cgroups(cluster, name):
    run(cluster, name)


@pytest.mark.parametrize("link", BOTH_TYPES)
def test_the_qp_limit(cluster, link):
    run(cluster, "the_advertised_qp_limit_is_the_real_one")


@pytest.mark.cluster(hosts=4, netem="loss 5%", segment=True)
@pytest.mark.parametrize("link", MOSTLY_ONE_TYPE)
def test_a_flood(cluster, link):
    run(cluster, "many_senders_flood_a_slow_receiver")


@pytest.mark.rebuilds
@pytest.mark.cluster(hosts=3, kernel="6.12")
def test_the_connection_limit(cluster):
    """On the debug kernel the first connections would expire before the last were made."""
    run(cluster, "connections_are_limited")


@pytest.mark.full
@pytest.mark.parametrize("link", BOTH_TYPES)
@pytest.mark.parametrize("size", ["huge", "small"])
def test_one_region_over_most_of_memory(cluster, size, link):
    cluster.administer(SWITCH, "cd /proc/sys/vm; echo 3 >drop_caches; echo 1 >compact_memory")
    run(cluster, "one_region_over_most_of_memory", size, timeout=600)
