# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The stand-in under sefa-run, where NICs reach its memory."""

import pytest

from harness.programs import BOTH_TYPES, REPEAT, cases_in, on, run_test
from sefarun.cluster import NOBODY

pytestmark = pytest.mark.cluster(gpus=2)


@pytest.mark.parametrize("way", ["dma-buf", "address"])
@pytest.mark.parametrize(
    "link",
    [
        *BOTH_TYPES,
        on("sefa-newest", kernel="newest", full=True),
        on("efa-newest", link_type="efa", kernel="newest", full=True),
    ],
)
@pytest.mark.parametrize("name", cases_in("cuda/nic.c"))
def test_nics(cluster, name, link, way):
    run_test(cluster, "cuda-nic-test", name, way)


@pytest.mark.parametrize("name", cases_in("cuda/guest.c", "cuda/processes.c"))
def test_dma_bufs_and_processes(cluster, name):
    run_test(cluster, "cuda-test", name)


@pytest.mark.full
@pytest.mark.parametrize("name", cases_in("cuda/memory.c", "cuda/streams.c"))
def test_the_other_calls(cluster, name):
    run_test(cluster, "cuda-test", name)


@pytest.mark.parametrize(
    "where", [on("own", "user"), on("debian13", "gpu-", root="debian13", link_type="efa", **REPEAT)]
)
def test_any_user_has_gpudirect_in_any_root(cluster, where):
    assert f"/build/{where}" in cluster.run("ldd $(which cuda-test) | grep libcuda.so").stdout
    name = "a_dma_buf_is_of_whole_pages_of_one_allocation"
    assert cluster.run(["cuda-test", name], user=NOBODY).stdout == f"passed {name}\n"


@pytest.mark.cluster(link_type="efa")
def test_the_example_sends_too_soon(cluster):
    # Long enough for the bug to show, however slow this machine is.
    env = {"SEFA_GPU_DELAY_MS": "60000"}
    result = cluster.run("copy-then-send", env=env, check=False)
    assert (result.returncode, result.stdout) == (1, "round 1: the NIC sent the data of round 0\n")
    assert "always there" in cluster.run("copy-then-send --fix", env=env).stdout


@pytest.mark.full
@pytest.mark.cluster(link_type="efa", root="conda", kernel="6.12")
def test_ucx_moves_gpu_memory(cluster):
    size, count = 1 << 20, 10
    before = cluster.counters(1)["rx_bytes"]
    client = f"ucx_perftest host2 -t ucp_get -m cuda -s {size} -n {count} -w 1"
    result = cluster.run_pair("ucx_perftest", client, 13337, env={"UCX_TLS": "srd,cuda_copy"})
    assert "Final:" in result.stdout
    assert cluster.counters(1)["rx_bytes"] - before >= size * count
