# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Host 1 on Linux 6.12 and host 2 on 6.1, in two VMs that virtio-net joins through a socket."""

import re
import time
from dataclasses import replace

import pytest

from harness.two_vms import two_vms
from sefarun.cluster import ROOT
from sefarun.config import Config
from sefarun.network import DELETE_LINKS, await_listener

# So that this kernel is made ready too.
pytestmark = [pytest.mark.full, pytest.mark.cluster(kernel="6.1")]

KERNELS = ("6.12", "6.1")
OFFLOADS = ("gso", "gro", "rx-udp-gro-forwarding")
# mpirun's way to host 2: the test takes the command from the file to the other VM.
RELAY = """#!/bin/sh
shift
echo "$*" >launch.part && mv launch.part launch
exec sleep 600
"""
READS = "ib_read_bw -F -x 0 -c SRD -s 65536 -t 8"
PERFTEST_PORT = 18515


@pytest.fixture
def vms(own_vm, tmp_path):
    config = Config(cpus=1, memory=2 << 30, mtu=1500, directory=tmp_path)
    with two_vms(*(replace(config, kernel=kernel) for kernel in KERNELS)) as booted:
        yield booted


def add_link(vm, host, link_type):
    vm.administer(host, DELETE_LINKS)
    vm.add_link(host, vm.device(host), link_type)
    if link_type == "efa":
        # The newest part that Debian 12's perftest knows.
        vm.set_device("profile", "efa1", [host])


def run_mpi(vms, directory):
    (directory / "relay").write_text(RELAY)
    (directory / "relay").chmod(0o755)
    options = "--mca pml cm --mca btl self,ofi --mca osc rdma --mca osc_rdma_btls ofi"
    job = vms[1].start(
        f"mpirun --host host1,host2 --mca plm_rsh_agent {directory}/relay {options}"
        f" {vms[1].user_build}/bin/mpi-test point-to-point collectives one-sided"
    )
    job.close_input()
    deadline = time.monotonic() + 60
    while not (directory / "launch").exists():
        assert time.monotonic() < deadline, job.wait(0)
        time.sleep(0.1)
    vms[2].start((directory / "launch").read_text(), 2).close_input()
    (directory / "launch").unlink()
    assert len(re.findall("passed .* on 2 ranks", job.wait(300).stdout)) == 3


def start_reads(vms, options):
    """Host 1 reads from host 2. Returns once data flows."""
    vms[2].start(f"{READS} {options}", 2, user=ROOT).close_input()
    vms[2].run(await_listener(PERFTEST_PORT), 2)
    before = vms[1].counters(1)["rdma_read_wrs"]
    client = vms[1].start(f"{READS} {options} host2", user=ROOT)
    counter = "/sys/class/infiniband/*/ports/1/hw_counters/rdma_read_wrs"
    flowing = f"[ $(cat {counter}) -ge {before + 10} ]"
    vms[1].run(f"until {flowing} || ! pidof ib_read_bw; do sleep 0.1; done")
    assert vms[1].counters(1)["rdma_read_wrs"] >= before + 10, client.wait(10, check=False)
    return client


def test_mpi_then_a_reload_and_a_power_cut(vms, tmp_path):
    for host, vm in vms.items():
        add_link(vm, host, "sefa")
    for state in ("on", "off"):
        before = vms[2].counters(2)["rx_bytes"]
        for host, vm in vms.items():
            vm.administer(host, f"ethtool -K eth0 {' '.join(f'{o} {state}' for o in OFFLOADS)}")
        run_mpi(vms, tmp_path)
        assert vms[2].counters(2)["rx_bytes"] - before > 1e6

    for host, vm in vms.items():
        vm.kill_all()
        add_link(vm, host, "efa")
    client = start_reads(vms, "-D 600")
    # So that the reads are still in flight afterwards, and not refused as the QP goes.
    vms[2].set_device("fault_unresponsive", 1, [2])
    vms[2].unload()
    add_link(vms[2], 2, "efa")
    failed = client.wait(60, check=False)
    assert failed.returncode
    assert "Completion with error" in failed.stderr
    again = start_reads(vms, "-n 100").wait().stdout
    assert re.findall(r"remote address.*QPN (\w+)", failed.stdout + again) == ["0x0002"] * 2

    client = start_reads(vms, "-D 600")
    before = vms[1].counters(1)["wr_err_timeout"]
    vms.pop(2).stop()
    assert client.wait(60, check=False).returncode
    assert vms[1].counters(1)["wr_err_timeout"] > before
    vms[1].unload()
