# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""conda-forge's UCX on link type efa.

ucx.c is built with Debian's UCX, which is too old to know EFA, and runs with conda-forge's. That
one is in the conda root because Open MPI needs it.
"""

import re

import pytest

from harness.programs import LOSSY, REPEAT, SHUFFLE, cases_in, on, run_test

pytestmark = [pytest.mark.full, pytest.mark.cluster(link_type="efa", root="conda")]

# A little less than ucx.c moves in its two longest sizes.
LONG_MESSAGE_BYTES = 4_500_000
# The counters that those bytes pass, at their source and at their destination.
SENDS = ("send_bytes", "recv_bytes")
READS = ("rdma_read_resp_bytes", "rdma_read_bytes")
WRITES = ("rdma_write_bytes", "rdma_write_recv_bytes")
SRD_COUNTERS = {"tag": READS, "put": WRITES, "get": READS, "active_messages": READS}


@pytest.mark.parametrize(
    "link", [on("clean"), on("shuffled-lossy", settings=SHUFFLE, **LOSSY, **REPEAT)]
)
@pytest.mark.parametrize("transport", ["srd", "ud_verbs"])
@pytest.mark.parametrize("name", cases_in("efa/ucx.c"))
def test_ucx(cluster, user_build, name, transport, link):
    source, destination = (2, 1) if name == "get" else (1, 2)
    before = {host: cluster.counters(host) for host in cluster.hosts}
    env = {"UCX_TLS": transport}
    if transport == "ud_verbs":
        # By default it waits twice as long after each loss, which comes close to PATIENCE.
        env["UCX_UD_VERBS_TIMER_BACKOFF"] = "1"
    result = run_test(cluster, user_build / "bin/ucx-test", name, env=env, timeout=300)
    assert not re.search(r"UCX +(WARN|ERROR)", result.stdout + result.stderr)

    after = {host: cluster.counters(host) for host in cluster.hosts}
    sent, received = (
        {counter: value - before[host][counter] for counter, value in after[host].items()}
        for host in (source, destination)
    )
    at_source, at_destination = SRD_COUNTERS[name] if transport == "srd" else SENDS
    assert sent[at_source] > LONG_MESSAGE_BYTES
    assert received[at_destination] > LONG_MESSAGE_BYTES
    assert sent["same_host_wrs"] == received["same_host_wrs"] == 0
    if transport == "srd" and cluster.config.netem:
        assert sent["retrans_pkts"] > 0
