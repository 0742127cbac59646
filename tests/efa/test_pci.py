# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The module's PCI functions, as on a real host: the switch sees the kernel's own sysfs."""

import re

import pytest

from harness.programs import on
from sefarun.network import SWITCH
from sefarun.shell import Failure
from sefarun.topology import DRIVER

pytestmark = [pytest.mark.cluster(link_type="none"), pytest.mark.rebuilds]

OTHER_KERNELS = [on(kernel, kernel=kernel, full=True) for kernel in ("6.1", "newest")]
KERNELS = [on("usual"), *OTHER_KERNELS]
ONLY_IN_FULL = [on("usual", full=True), *OTHER_KERNELS]
ADD = "rdma link add mine type efa netdev br0"
ADDING = f"{DRIVER}/add_switch"
DEVICES = "/sys/bus/pci/devices"
NIC = "efa0:03:00.0"
ONE_SWITCH = ["efa0:00:00.0", "efa0:01:00.0", "efa0:02:00.0", NIC]

PRINT_UEVENTS = """
import socket, subprocess, sys
NETLINK_KOBJECT_UEVENT = 15
events = socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, NETLINK_KOBJECT_UEVENT)
events.bind((0, 1))
subprocess.run(sys.argv[1], shell=True, check=True)
try:
    while True:
        print(events.recv(8192, socket.MSG_DONTWAIT).decode().replace("\\0", " "))
except BlockingIOError:
    pass
"""


def run(cluster, script):
    return cluster.administer(SWITCH, script)


def functions(cluster):
    return [name for name in run(cluster, f"ls {DEVICES}").split() if not name.startswith("0000")]


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_link_is_a_function_under_a_switch(cluster, kernel):
    files = "vendor device class numa_node max_link_speed max_link_width current_link_speed"
    found = run(cluster, f"{ADD}; cd -P /sys/class/infiniband/mine/device; pwd; cat {files}")
    assert found.splitlines() == [
        f"/sys/devices/pciefa0:00/{'/'.join(ONE_SWITCH)}",
        *("0x1d0f", "0xefa3", "0x020000", "0", "16.0 GT/s PCIe", "8", "16.0 GT/s PCIe"),
    ]
    # The id changes in sysfs, and in the configuration space that -x shows.
    listing = "echo efa1 >/sys/class/infiniband/mine/sefa/profile; lspci -nvv -d 1d0f:"
    shown = run(cluster, f"{listing}; lspci -nxs {NIC}")
    kinds = ["Root Port", "Upstream Port", "Downstream Port", "Endpoint"]
    assert re.findall(r"Express \(v2\) (\w+(?: Port)?)", shown) == kinds
    assert shown.count("LnkSta:\tSpeed 16GT/s, Width x8") == 4
    assert f"{NIC} 0200: 1d0f:efa1\n00: 0f 1d a1 ef" in shown
    run(cluster, "rdma link delete mine")
    assert functions(cluster) == []


@pytest.mark.parametrize("kernel", ONLY_IN_FULL)
def test_udev_loads_no_driver_and_keeps_the_name(cluster, kernel):
    script = f"{ADD}; echo add >{DEVICES}/{NIC}/uevent; /lib/udev/rdma_rename mine NAME_FALLBACK"
    script += "; rdma link delete mine"
    events = run(cluster, f"python3 - '{script}' <<'END'\n{PRINT_UEVENTS}END")
    assert re.search(r"^remove@\S*/infiniband/mine ", events, re.MULTILINE)
    assert "MODALIAS=pci" not in events


@pytest.mark.parametrize("kernel", ONLY_IN_FULL)
def test_the_functions_stay_with_our_driver(cluster, kernel):
    run(cluster, ADD)
    for name in ONE_SWITCH:
        device = f"{DEVICES}/{name}"
        run(cluster, f"echo pcieport >{device}/driver_override")
        run(cluster, f"echo {name} >/sys/bus/pci/drivers_probe")
        for refused in (
            f"echo {name} >/sys/bus/pci/drivers/pcieport/bind",
            f"echo {name} >{device}/driver/unbind",
            f"echo 1 >{device}/remove",
            f"echo 1 >{device}/rescan",
            f"echo 1 >/sys/class/pci_bus/{name[:7]}/rescan",
        ):
            with pytest.raises(Failure):
                run(cluster, refused)
    before = run(cluster, "lspci -x -d 1d0f:")
    run(cluster, "setpci -d 1d0f: COMMAND=ffff 18.l=0; echo 1 >/sys/bus/pci/rescan")
    run(cluster, f"echo 1 >{DEVICES}/{NIC}/reset")
    assert run(cluster, "lspci -x -d 1d0f:") == before
    assert run(cluster, f"cd {DRIVER}; ls -d efa0:*").split() == functions(cluster) == ONE_SWITCH
    assert "link mine/1" in run(cluster, "rdma link")


@pytest.mark.full
def test_our_driver_takes_no_real_function(cluster):
    host_bridge = f"{DEVICES}/0000:00:00.0"
    run(cluster, f"echo sefa >{host_bridge}/driver_override")
    run(cluster, "echo 0000:00:00.0 >/sys/bus/pci/drivers_probe")
    found = run(cluster, f"ls {host_bridge}; echo >{host_bridge}/driver_override")
    assert "driver" not in found.split()


@pytest.mark.full
def test_links_take_the_first_free_buses_and_then_another_domain(cluster):
    adding = "for n in $(seq 65); do echo link add mine$n type efa netdev br0; done | rdma -b -"
    run(cluster, f"{adding}; rdma link delete mine2; {ADD}")
    links = run(cluster, "cd /sys/class/infiniband; readlink mine/device mine6[45]/device")
    assert re.findall(r"efa.:\w+", links) == ["efa0:07", "efa0:ff", "efa1:03"]


@pytest.mark.parametrize("kernel", ONLY_IN_FULL)
def test_a_declared_switch_lasts_while_it_is_declared_or_used(cluster, kernel):
    run(cluster, f"echo ' EFA9:10 0  5X16 nic,3x4,first NIC,4x8,mine,1 gpu,5x16,0x2330' >{ADDING}")
    declared = functions(cluster)
    run(cluster, f"{ADD}; rdma link add first type sefa netdev br0")
    assert functions(cluster) == declared
    assert run(cluster, "lspci -n -s efa9::00.0 | tail -n 3").splitlines() == [
        "efa9:13:00.0 0200: 1d0f:5efa",
        "efa9:14:00.0 0200: 1d0f:efa3",
        "efa9:15:00.0 0302: 10de:2330",
    ]
    speeds = run(cluster, f"cd {DEVICES}; cat efa9:1[0345]:00.0/max_link_speed")
    assert re.findall(r"(\d+)\.0 GT", speeds) == ["32", "8", "16", "32"]
    assert run(cluster, "cat /sys/class/infiniband/mine/node_guid") == "0000:0000:efa9:1301\n"
    run(cluster, f"rdma link delete mine; echo efa9:10 >{DRIVER}/delete_switch")
    assert functions(cluster) == declared
    run(cluster, "rdma link delete first")
    assert functions(cluster) == []


@pytest.mark.parametrize("kernel", ONLY_IN_FULL)
def test_unloading_takes_every_function_along(cluster, kernel):
    run(cluster, f"echo efa9:10 0 4x8 nic,4x8,first gpu,4x8,2330 >{ADDING}")
    run(cluster, f"{ADD}; rdma link add first type efa netdev br0")
    assert len(functions(cluster)) == 10
    run(cluster, "rmmod sefa")
    assert "efa" not in run(cluster, f"ls {DEVICES} /sys/devices /sys/class/pci_bus /proc/bus/pci")


@pytest.mark.full
def test_a_bad_declaration_is_explained(cluster):
    run(cluster, f"echo efa9:10 0 4x8 nic,4x8,a >{ADDING}")
    before = functions(cluster)
    for text, named in {
        "": "is not DOMAIN:BUS",
        "1efa9:20 0 4x8 nic,4x8,b": "'1efa9:20' is not DOMAIN:BUS",
        "efa9:200 0 4x8 nic,4x8,b": "'efa9:200' is not DOMAIN:BUS",
        "efa9:20 7 4x8 nic,4x8,b": "'7' is not a NUMA node",
        "efa9:20 0 7x8 nic,4x8,b": "'7x8' is not a PCIe generation",
        "efa9:20 0 4x8 nic,4x3,b": "'4x3' is not a PCIe generation",
        "efa9:20 0 4x8": "has no nic or gpu",
        "efa9:20 0 4x8 disk,4x8,b": "'disk' is neither nic nor gpu",
        "efa9:20 0 4x8 nic,4x8": "is not the name of a link",
        "efa9:20 0 4x8 nic,4x8,b,1": "'1' is not an index on a card",
        "efa9:20 0 4x8 gpu,4x8,h100": "'h100' is not a GPU's device id",
        "efa9:20 0 4x8" + " gpu,4x8,1" * 65: "has over 64 slots",
        "efa9:fd 0 4x8 nic,4x8,b": "leaves too few buses",
        "efa9:13 0 4x8 nic,4x8,b": "needs a bus that another switch has",
        "0000:80 0 4x8 nic,4x8,b": "is in a domain that real hardware has",
    }.items():
        assert named in run(cluster, f"! echo '{text}' >{ADDING} && dmesg | tail -n 1")
    deleting = f"! echo efa9:11 >{DRIVER}/delete_switch && dmesg | tail -n 1"
    assert "is not the first bus of a switch" in run(cluster, deleting)
    assert functions(cluster) == before
