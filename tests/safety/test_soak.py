# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Checked traffic on both link types under random faults, while processes and links come and go."""

import itertools
import random
import time

import pytest

from harness.programs import assert_no_object_is_left
from sefarun.cluster import ROOT
from sefarun.network import DELETE_LINKS, SWITCH

VERBS = ["sends", "reads", "classic_calls_gather_and_scatter", "many_qps_share_a_connection"]
VERBS += ["a_long_stream_arrives_once", "a_full_cq_loses_nothing", "bad_remote_keys"]
FABRIC = ["reads_and_writes", "atomics_run_once_and_in_order", "messages_match_in_the_order_sent"]
# A second link on each host's NIC, which stays in the switch's namespace, where no test looks.
CHURN = """
    while :; do
        for host in 1 2; do sefa-on $host rdma link add churn$host type {} netdev eth0; done
        sleep 0.5; rdma link delete churn1; rdma link delete churn2
    done
"""


def one_round(cluster, dice, types):
    for host, link_type in enumerate(types, 1):
        cluster.add_link(host, f"soak{host}", link_type)
    cluster.set_device("fault_seed", dice.getrandbits(32))
    for fault, most in (("reorder", 50), ("delay", 50), ("rnr", 30), ("loss", 5)):
        cluster.set_device(f"fault_{fault}", dice.choice((0, dice.randint(1, most))))
    cluster.set_link(
        mtu=dice.choice((1500, 9000)),
        segment=dice.random() < 0.5,
        netem=dice.choice(("", "loss 1% duplicate 1% delay 1ms 1ms")),
    )
    commands = [["verbs-test", name, "short"] for name in dice.sample(VERBS, 2)]
    commands.append(["safety-test", "killed_at_any_point", dice.getrandbits(16)])
    if set(types) == {"sefa"}:
        commands.append(["fabric-test", dice.choice(FABRIC)])
    cluster.start(CHURN.format(dice.choice(types)), SWITCH, user=ROOT)
    for process in [cluster.start(c, user=ROOT, env={"FI_PROVIDER": "sefa"}) for c in commands]:
        assert "passed" in process.wait(600).stdout
    assert_no_object_is_left(cluster)
    cluster.administer_each((SWITCH, *cluster.hosts), lambda _: DELETE_LINKS)


@pytest.mark.full
@pytest.mark.rebuilds
@pytest.mark.cluster(kernel="debug", link_type="none")
def test_soak(cluster, minutes):
    dice = random.Random(1)
    end = time.monotonic() + 60 * minutes
    for number, types in enumerate(itertools.cycle(itertools.product(("sefa", "efa"), repeat=2))):
        if number >= 2 and time.monotonic() > end:
            break
        print(f"round {number}: {types}")
        one_round(cluster, dice, types)
