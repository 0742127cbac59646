# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""--instance and --gpus: the layouts, and what hwloc and sysfs show on each host."""

import dataclasses
import itertools
import re
from xml.etree import ElementTree

import pytest

from harness.programs import on
from sefarun import gpus, kernels, network, options, topology
from sefarun.cluster import NOBODY
from sefarun.config import Config
from sefarun.instances import INSTANCES
from sefarun.shell import Failure

# From hwloc's dumps of real instances: the first and last NIC's name, the part, and the NICs and
# GPUs under each switch. hpc7a has no dump; see docs/instances.md.
REAL = {
    "c5n.18xlarge": ("rdmap0s31", "rdmap0s31", "efa0", [(1, 0)]),
    "hpc7a.96xlarge": ("rdmap32s0", "rdmap144s0", "efa1", [(1, 0)] * 2),
    "p4d.24xlarge": ("rdmap16s27", "rdmap160s27", "efa0", [(1, 2)] * 4),
    "p5.48xlarge": ("rdmap79s0", "rdmap201s0", "efa1", [(4, 1)] * 8),
    "p5en.48xlarge": ("rdmap85s0", "rdmap163s0", "efa2", [(4, 2)] * 4),
    "p6-b200.48xlarge": ("rdmap79s0", "rdmap133s0", "efa3", [(2, 2)] * 4),
}
# A NIC's Gb/s, and whether it has RDMA read, RDMA write and completion counters.
ABILITIES = {
    "c5n.18xlarge": "100 0 0 0",
    "hpc7a.96xlarge": "150 1 0 0",
    "p4d.24xlarge": "100 1 0 0",
    "p5.48xlarge": "100 1 1 0",
    "p5en.48xlarge": "200 1 1 1",
    "p6-b200.48xlarge": "400 1 1 1",
}


def parse(arguments):
    return options.parse(arguments.split()).config


def counts(config):
    return [(len(switch.rails), switch.gpus) for switch in topology.switches(config)]


def hwloc_switches(cluster, host):
    """For each switch: its NUMA node, its NICs by name, and its GPUs by address."""
    text = cluster.run("lstopo-no-graphics --of xml", host, user=NOBODY).stdout
    found = []
    for parent in ElementTree.fromstring(text).iterfind(".//object[@nodeset]"):
        for bridge in parent.iterfind("object[@type='Bridge']"):
            devices = bridge.findall("./*/*/*/object[@type='PCIDev']")
            assert all(float(device.get("pci_link_speed")) > 0 for device in devices)
            nics = {
                o.get("name"): d.get("pci_type")[:16] for d in devices for o in d.findall("object")
            }
            addresses = [d.get("pci_busid") for d in devices if "0302 [10de:" in d.get("pci_type")]
            found.append((int(parent.get("nodeset"), 16).bit_length() - 1, nics, addresses))
    return found


@pytest.mark.parametrize("name", INSTANCES)
def test_a_type_has_the_real_names_and_switches(name):
    first, last, profile, switches = REAL[name]
    config = parse(f"--instance {name.upper()}")
    names = [topology.device_name(config, 1, rail) for rail in range(config.rails)]
    assert (names[0], names[-1], counts(config)) == (first, last, switches)
    assert (config.link_type, config.all_settings()[0]) == ("efa", ("profile", profile))


@pytest.mark.parametrize(
    ("arguments", "switches"),
    [
        ("--instance p5en.48xlarge --rails 2 --gpus 2", [(2, 2)]),
        ("--rails 4 --gpus 1 --instance p5en.48xlarge", [(4, 1)]),
        ("--instance p5en.48xlarge --rails 2", [(1, 4)] * 2),
        ("--instance p5en.48xlarge --rails 8 --gpus 0", [(4, 0)] * 2),
        ("--instance c5n.18xlarge --gpus 2", [(1, 2)]),
        ("--rails 4 --gpus 1", [(4, 1)]),
        ("--rails 3 --gpus 2", [(2, 1), (1, 1)]),
        ("--rails 2 --type efa", [(1, 0)] * 2),
    ],
)
def test_other_options_change_the_layout(arguments, switches):
    assert counts(parse(arguments)) == switches


def test_other_options_override_the_device():
    config = parse("--instance p5en.48xlarge --link-speed 25 --feature completion_counters=0")
    last = dict(config.all_settings())
    assert (last["link_speed"], last["completion_counters"], last["profile"]) == ("25", "0", "efa2")
    assert parse("--instance p5en.48xlarge --type sefa").all_settings() == [("link_speed", "200")]


def test_every_layout_fits_in_a_domain_with_names_of_its_own():
    for name, rails, count in itertools.product(["", *INSTANCES], range(1, 33), (0, 1, 3, 16)):
        config = Config.of(instance=name, link_type="efa", rails=rails, gpus=count)
        switches = topology.switches(config)
        buses = [bus for switch in switches for bus in range(switch.root_bus, switch.buses.stop)]
        assert buses == sorted(set(buses) & set(range(256)))
        names = {topology.device_name(config, h, r) for h in (1, 2) for r in range(rails)}
        assert (len(names), topology.gpu_list(config, 1).count("\n")) == (2 * rails, count)


def test_memory_grows_with_the_nics_unless_it_is_given(monkeypatch):
    monkeypatch.setattr("os.sysconf", {"SC_PHYS_PAGES": 8 << 20, "SC_PAGE_SIZE": 4096}.get)
    sizes = ["c5n.18xlarge", "p5en.48xlarge", "p5.48xlarge", "p5.48xlarge --memory 1G"]
    assert [parse(f"--instance {size}").memory >> 30 for size in sizes] == [4, 18, 24, 1]


def test_an_unknown_type_gets_the_list(capsys):
    with pytest.raises(SystemExit):
        parse("--instance t3.micro")
    said = capsys.readouterr().err
    assert all(name in said for name in REAL)


@pytest.mark.full
def test_a_kernel_that_cannot_make_gpu_memory_is_named():
    with pytest.raises(Failure, match=r"CONFIG_UDMABUF, which Linux 6\.1.* lacks"):
        gpus.check_kernel(kernels.find("6.1"))


@pytest.mark.cluster(instance="p5.48xlarge", rails=4, gpus=2, cpus=2, memory=4 << 30)
@pytest.mark.parametrize("kernel", [on("usual"), on("newest", kernel="newest", full=True)])
def test_a_small_instance(cluster, kernel):
    efa = "0200 [1d0f:efa1]"
    assert hwloc_switches(cluster, 2) == [
        (0, {"rdmap79s1": efa, "rdmap80s1": efa}, ["efa2:51:00.0"]),
        (1, {"rdmap96s1": efa, "rdmap97s1": efa}, ["efa2:62:00.0"]),
    ]
    dmi = "/sys/class/dmi/id"
    files = f"/run/sefa/gpus {dmi}/product_name {dmi}/sys_vendor {dmi}/board_asset_tag"
    files += " /sys/class/infiniband/*/node_guid"
    assert cluster.run(f"cat {files}", 2, user=NOBODY).stdout.splitlines() == [
        "efa2:51:00.0 81079 9.0 NVIDIA H100 80GB HBM3",
        "efa2:62:00.0 81079 9.0 NVIDIA H100 80GB HBM3",
        *("p5.48xlarge", "Amazon EC2", "i-05efa000000000002"),
        # Two functions share each card.
        *("0000:0002:efa2:4f00", "0000:0102:efa2:4f01"),
        *("0000:0202:efa2:6000", "0000:0302:efa2:6001"),
    ]


@pytest.mark.full
@pytest.mark.cluster(kernel="6.12", cpus=2, memory=4 << 30)
@pytest.mark.parametrize("name", [on(name, instance=name) for name in INSTANCES])
def test_a_whole_instance(cluster, name):
    _, _, profile, switches = REAL[name]
    found = hwloc_switches(cluster, 2)
    assert [(len(nics), len(addresses)) for _, nics, addresses in found] == switches
    assert {kind for _, nics, _ in found for kind in nics.values()} == {f"0200 [1d0f:{profile}]"}
    assert [node for node, _, _ in found] == [2 * i // len(found) for i in range(len(found))]
    last = cluster.config.rails - 1
    files = "link_speed rdma_read rdma_write completion_counters"
    settings = f"cd /sys/class/infiniband/{cluster.device(2, last)}/sefa; cat {files}"
    assert cluster.run(settings, 2).stdout.split() == ABILITIES[name].split()
    assert cluster.run(["ssh", cluster.address(2, last), "hostname"]).stdout == "host2\n"
    probe = ["ibv_ud_pingpong", "-g", "0", "-n", "3", "-s", "64", "-d"]
    server, client = [*probe, cluster.device(2, last)], [*probe, cluster.device(1), "host2"]
    assert "3 iters" in cluster.run_pair(server, client, 18515).stdout


@pytest.mark.full
@pytest.mark.parametrize(
    "kind",
    [
        on("efa", "1d0f:efa3", link_type="efa", rails=2, gpus=1),
        on("sefa", "1d0f:5efa", link_type="sefa", rails=2, gpus=1),
        on("debian13", "1d0f:efa3", link_type="efa", rails=2, gpus=1, root="debian13"),
    ],
)
def test_a_host_sees_only_its_own_functions(cluster, kind):
    script = "cd /sys/bus/pci/devices; grep -H '' */vendor */device; cat /run/sefa/gpus"
    for host in cluster.hosts:
        found = cluster.run(script, host, user=NOBODY).stdout
        assert set(re.findall(r"^\w+", found, re.MULTILINE)) == {f"efa{host}"}
        assert found.count(f"/device:0x{kind[5:]}") == 2
        assert f"efa{host}:05:00.0/vendor:0x10de" in found
        assert f"efa{host}:05:00.0 81079" in found
        place = cluster.run(f"realpath /sys/class/infiniband/{cluster.device(host, 1)}", host)
        assert f"/efa{host}:04:00.0/" in place.stdout


@pytest.mark.full
@pytest.mark.rebuilds
@pytest.mark.cluster(gpus=1)
def test_gpus_go_with_their_option(cluster):
    script = "ls -d /run/sefa/gpus /sys/devices/pciefa* /usr/lib/*/libcuda.so.1"
    assert len(cluster.run(script).stdout.split()) == 4
    cluster.rebuild(dataclasses.replace(cluster.config, gpus=0))
    assert cluster.run(script, check=False).stdout == ""


@pytest.mark.full
@pytest.mark.cluster(kernel="6.12", cpus=2, memory=4 << 30, instance="p5.48xlarge")
def test_every_nic_can_know_every_other(cluster):
    """That takes 2,048 neighbours, twice as many as Linux has room for by default."""
    rails = range(cluster.config.rails)
    for host, peer in ((1, 2), (2, 1)):
        lines = (
            f"neighbour replace {cluster.address(peer, far)} dev eth{near} nud reachable"
            f" lladdr {network.mac_address(peer, far)}"
            for near, far in itertools.product(rails, rails)
        )
        cluster.administer(host, network.batch("ip", lines))
    assert cluster.administer(1, "ip -4 neighbour").count("lladdr") == len(rails) ** 2
