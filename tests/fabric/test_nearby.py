# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Shared memory within a host."""

import pytest
from test_fabric import TRAFFIC, WAITING, run, run_sanitized

from harness.programs import REPEAT, cases_in, on

# A sanitizer has a heap and system calls of its own.
COUNTING = ["short_messages_make_no_system_call", "a_neighbour_takes_no_more_heap_than_any_peer"]
TWO_RAILS = "rings_join_two_devices_of_a_host"
QUICK = {
    COUNTING[0],
    "order_holds_across_both_paths",
    "a_sleeper_misses_no_message",
    "the_first_send_to_a_killed_neighbour_fails",
    "injected_faults_reach_local_traffic",
    "another_user_shares_no_memory",
    "a_malformed_packet_bars_its_writer",
}
# That one counts the device's doorbells.
ANY_PATH = [name for name in TRAFFIC + WAITING if name != "more_is_sent_with_what_follows"]
CASES = cases_in("fabric/nearby.c", "fabric/neighbours.c")


@pytest.mark.parametrize(
    "name",
    [on(name, full=name not in QUICK, rails=2 if name == TWO_RAILS else 1) for name in CASES],
)
def test_nearby(cluster, name):
    if name in COUNTING or name in QUICK:
        run(cluster, name)
    else:
        run_sanitized(cluster, "address", name)


@pytest.mark.full
@pytest.mark.parametrize("argument", ["", "on-a-descriptor"])
def test_a_sleeping_thread_with_tsan(cluster, argument):
    run_sanitized(cluster, "thread", "a_sleeping_thread_serves_its_whole_domain", argument)


@pytest.mark.parametrize("name", [on(name, full="fence" not in name) for name in ANY_PATH])
def test_through_rings_with_asan(cluster, name):
    run_sanitized(cluster, "address", name, "rings")


@pytest.mark.parametrize(
    "link",
    [on("libfabric-2.1", root="debian13", **REPEAT), on("libfabric-2.6", root="conda", **REPEAT)],
)
def test_no_system_call_with_other_libraries(cluster, link):
    run(cluster, COUNTING[0])
