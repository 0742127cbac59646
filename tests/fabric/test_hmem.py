# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""FI_HMEM, on cuda_driver.c, which counts CUDA's work, and on the stand-in of `sefa-run --gpus`."""

import re

import pytest

from harness.programs import LOSSY, REPEAT, SHUFFLE, cases_in, on, run_test
from sefarun.cluster import ROOT
from sefarun.gpus import OPEN_UDMABUF

TRAFFIC = cases_in("fabric/hmem_traffic.c")
SLOW = ("iovs_mix_gpu_and_host_memory", "rma_by_sends_on_gpus")
NO_P2P = {"FI_HMEM_DISABLE_P2P": "1"}
# The way that the bytes must take, the kind of GPU, and more of the environment.
WAYS = {
    "direct": ("direct", "dma-buf", {}),
    "staged": ("staged", "none", {}),
    "address": ("address", "address", {}),
    "managed": ("staged", "managed", {}),
    "option": ("disabled", "dma-buf", {}),
    "variable": ("staged", "dma-buf", NO_P2P),
}


def run(cluster, name, argument, gpu, env, sanitized=False):
    """On cuda_driver.c with that kind of GPU, or with None on the driver that the host has."""
    env = {"FI_PROVIDER": "sefa", **env}
    if sanitized:
        env["FI_PROVIDER_PATH"] = str(cluster.user_build / "lib/address")
    if gpu:
        usual = cluster.run(f"{OPEN_UDMABUF}\necho $LD_LIBRARY_PATH", user=ROOT).stdout.split()
        env["LD_LIBRARY_PATH"] = ":".join([str(cluster.user_build / "lib/test-cuda"), *usual])
        env["TEST_GPU"] = gpu
    program = "fabric-test-address" if sanitized else "fabric-test"
    return run_test(cluster, program, name, argument, env)


@pytest.mark.full
@pytest.mark.own_cpu
@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", TRAFFIC)
def test_every_way_with_asan(cluster, name, way):
    run(cluster, name, *WAYS[way], sanitized=True)


@pytest.mark.parametrize(
    "link",
    [
        on("clean"),
        on("lossy", full=True, **LOSSY),
        on("libfabric-2.1", root="debian13", settings=SHUFFLE, **REPEAT),
        on("libfabric-2.6", root="conda", settings=SHUFFLE, **REPEAT),
    ],
)
@pytest.mark.parametrize("way", ["direct", "staged"])
@pytest.mark.parametrize("name", [on(name, full=name in SLOW) for name in TRAFFIC])
def test_way(cluster, name, way, link):
    run(cluster, name, *WAYS[way])


@pytest.mark.parametrize(
    ("name", "gpu", "env"),
    [
        ("without_a_gpu_there_is_no_hmem", None, {}),
        on("no-gpu", "without_a_gpu_there_is_no_hmem", "absent", {}, full=True),
        ("hmem_is_for_those_who_ask", "dma-buf", {}),
        ("gpu_memory_is_found_without_a_descriptor", "none", {}),
        ("hmem_options_are_promises", "dma-buf", {}),
        ("hmem_options_are_promises", "none", {}),
        on("no-p2p", "hmem_options_are_promises", "dma-buf", NO_P2P, full=True),
        ("regions_in_dmabufs", "dma-buf", {}),
        ("the_ways_of_aws_ofi_nccl", "dma-buf", {}),
    ],
)
def test_rule(cluster, name, gpu, env):
    run(cluster, name, gpu or "", gpu, env)


@pytest.mark.full
@pytest.mark.cluster(gpus=1, rails=2)
@pytest.mark.parametrize("name", [*TRAFFIC, "regions_in_dmabufs"])
def test_on_the_stand_in(cluster, name):
    run(cluster, name, "direct", None, {})


@pytest.mark.full
@pytest.mark.cluster(gpus=1, rails=2)
def test_each_rail_has_a_pci_address_and_a_speed(cluster):
    listing = cluster.run("fi_info -p sefa -t FI_EP_RDM -c FI_HMEM -v").stdout
    addresses = re.findall(r"pci: (\S+)", listing)
    assert len(set(addresses)) == 2
    for rail, address in enumerate(addresses):
        below = cluster.run(f"ls /sys/bus/pci/devices/{address}/*/infiniband").stdout
        assert below.split() == [f"sefa{rail}"]
    assert re.findall(r"speed: (\d+)", listing) == ["100000000000"] * 2
