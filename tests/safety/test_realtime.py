# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""PREEMPT_RT, where a process that has bottom halves off can be preempted by another."""

import pytest

from harness.programs import BOTH_TYPES, assert_no_object_is_left
from sefarun.cluster import ROOT

pytestmark = [pytest.mark.full, pytest.mark.cluster(kernel="rt", cpus=2)]

# Each checks its data.
VERBS = ("sends", "reads", "a_long_stream_arrives_once", "many_qps_share_a_connection")
# Debian 12's libefa has no RDMA write.
MORE_VERBS = {"sefa": ("writes",), "efa": ()}
MPI_PARTS = ["point-to-point", "collectives"] * 3


def start_verbs(cluster, cpu, names, where):
    """Goes through the tests again and again, and at least once, until its input ends."""
    script = f"""
        set -e
        until [ "$ending" ]; do
            read -t 0 && ending=1
            for name in {" ".join(names)}; do verbs-test $name {where}; done
        done
    """
    return cluster.start(["taskset", "-c", cpu, "bash", "-c", script], user=ROOT)


@pytest.mark.parametrize("link", BOTH_TYPES)
def test_processes_that_share_cpus_send_and_receive_at_once(cluster, link):
    assert "PREEMPT_RT" in cluster.run("uname -v").stdout
    names = VERBS + MORE_VERBS[link]
    loops = [
        start_verbs(cluster, number % 2, names[number:] + names[:number], where)
        for number, where in enumerate(("remote", "remote", "remote", "remote", "local"))
    ]
    for loop in loops:
        loop.wait_for("passed", 300)

    mpirun = ["mpirun", "--mca", "pml", "cm", "--host", "host1:2,host2:2"]
    program = cluster.user_build / "bin/mpi-test"
    output = cluster.run([*mpirun, program, *MPI_PARTS], timeout=600).stdout
    assert output.count("on 4 ranks") == len(MPI_PARTS)

    for loop in loops:
        loop.close_input()
    for loop in loops:
        assert set(loop.wait(300).stdout.split()) >= set(names)
    assert_no_object_is_left(cluster)
