# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""An unmodified program on hosts of two NICs, through a renewed address and a long outage."""

import time

import pytest

from harness import hpcc

OUTAGE_SECONDS = 90


def sections(directory):
    return hpcc.report(directory).count("\nBegin of ")


def await_section(job, directory, number):
    deadline = time.monotonic() + 300
    while sections(directory) < number:
        assert job.returncode is None, job.failure_text(f"ended before section {number}")
        assert time.monotonic() < deadline, job.failure_text(f"stuck before section {number}")
        time.sleep(0.1)


@pytest.mark.full
@pytest.mark.rebuilds
@pytest.mark.cluster(kernel="6.12", rails=2)
def test_hpcc_verifies_through_a_renewal_and_an_outage(cluster, tmp_path):
    hpcc.write_input(tmp_path)
    nics = [(host, rail) for host in cluster.hosts for rail in (0, 1)]
    # Left to Open MPI, both ranks of a host may get the same NIC.
    ranks = (
        f"--host host{host}:2 -n 1 -x FI_SEFA_DEVICE={cluster.device(host, rail)} hpcc"
        for host, rail in nics
    )
    job = cluster.start(f"mpirun --mca pml cm {' : '.join(ranks)}", directory=tmp_path)
    job.close_input()

    await_section(job, tmp_path, 1)
    address = f"{cluster.address(2)}/24 dev eth0"
    cluster.administer(2, f"ip address delete {address}; sleep 1; ip address add {address}")
    await_section(job, tmp_path, sections(tmp_path) + 1)

    cluster.set_link(netem="loss 100%")
    time.sleep(OUTAGE_SECONDS)
    assert job.returncode is None, job.failure_text("ended in the outage")
    reached = sections(tmp_path)
    cluster.set_link(netem="")

    job.wait(900)
    hpcc.assert_verified(tmp_path)
    print(f"the outage came in section {reached} of {sections(tmp_path)}")
    # The last section is the summary, so one that needs the network was still to begin.
    assert reached < sections(tmp_path) - 1
    assert min(cluster.counters(*nic)["rx_pkts"] for nic in nics) > 1000
