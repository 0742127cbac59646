# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What a command finds inside the cluster."""

import json
import os
import re
from pathlib import Path

import pytest

from sefarun.cluster import NOBODY, ROOT
from sefarun.network import SWITCH
from sefarun.paths import CHECKOUT
from sefarun.shell import Failure


def netdevs(cluster, host):
    listing = json.loads(cluster.run("ip -json address", host).stdout)
    return {netdev["ifname"]: netdev for netdev in listing}


def addresses(netdev):
    return [entry["local"] for entry in netdev["addr_info"] if entry["scope"] == "global"]


@pytest.mark.parametrize(
    "prefix",
    ["sefa", pytest.param("efa_", marks=pytest.mark.cluster(link_type="efa"))],
)
def test_a_host_sees_only_its_own_device(cluster, prefix):
    for host in cluster.hosts:
        found = cluster.run("hostname; ls /sys/class/infiniband; rdma dev | cut -d: -f2", host)
        assert found.stdout.split() == [f"host{host}", *[f"{prefix}{host - 1}"] * 2]
        assert addresses(netdevs(cluster, host)["eth0"]) == [f"192.0.2.{host}"]


@pytest.mark.cluster(hosts=3, rails=2, mtu=1400, ipv6=True, memlock=1 << 20, give_up=77)
def test_shape_of_the_cluster(cluster):
    found = netdevs(cluster, 3)
    assert addresses(found["eth0"]) == ["2001:db8::3"]
    assert addresses(found["eth1"]) == ["2001:db8:1::3"]
    assert found["eth1"]["mtu"] == 1400
    assert cluster.run("ls /sys/class/infiniband", 3).stdout.split() == ["sefa4", "sefa5"]
    assert cluster.run("cat /sys/class/infiniband/*/sefa/give_up", 3).stdout == "77\n77\n"
    assert cluster.run("ssh 2001:db8::3 'ulimit -l'").stdout == "1024\n"


@pytest.mark.parametrize(
    "command",
    [
        "sefa-on 2 hostname",
        "ssh host2 hostname",
        "ssh -n -o StrictHostKeyChecking=no -o BatchMode=yes nobody@192.0.2.2 hostname",
        "ssh host2 -x 'cd /; hostname'",
    ],
)
def test_reaching_another_host(cluster, command):
    assert cluster.run(command, user=NOBODY).stdout == "host2\n"


def test_another_host_gets_identity_directory_and_environment(cluster, tmp_path):
    script = "ssh host2 'id -u; pwd; echo $LD_LIBRARY_PATH; exit 7'"
    env = {"LD_LIBRARY_PATH": "/x"}
    result = cluster.run(script, user=NOBODY, env=env, directory=tmp_path, check=False)
    assert (result.returncode, result.stdout) == (7, f"{NOBODY.uid}\n{tmp_path}\n/x\n")


def test_unknown_host(cluster):
    result = cluster.run("ssh host3 true", check=False)
    assert result.returncode == 255
    assert "there is no host 'host3'" in result.stderr


def test_any_user_can_become_root(cluster):
    assert cluster.run("sudo id -u; sefa-on --root 2 id -u", user=NOBODY).stdout == "0\n0\n"


def test_only_the_current_directory_is_written_back(cluster, tmp_path):
    elsewhere = CHECKOUT / f"written-by-guest-{os.getpid()}"
    (tmp_path / "in").write_text("seen")
    cluster.run(["tee", elsewhere], user=ROOT)
    cluster.run(["ls", elsewhere], 2)
    cluster.run("cp in out", 2, directory=tmp_path)
    assert (tmp_path / "out").read_text() == "seen"
    assert not elsewhere.exists()


def test_rebuilding_undoes_changes(cluster):
    def state():
        return (
            netdevs(cluster, 1)["eth0"]["mtu"],
            "netem" in cluster.administer(SWITCH, "tc qdisc"),
            "tx-udp-segmentation: on" in cluster.administer(1, "ethtool -k eth0"),
            cluster.run("ls /sys/class/infiniband").stdout.split(),
        )

    cluster.set_link(mtu=1500, netem="loss 1%", segment=True)
    cluster.add_link(1, "extra", "sefa")
    assert state() == (1500, True, False, ["extra", "sefa0"])
    cluster.rebuild(cluster.config)
    assert state() == (9000, False, True, ["sefa0"])


def test_bad_netem_is_named(cluster):
    with pytest.raises(Failure, match="tc refuses netem 'lose 1%'"):
        cluster.set_link(netem="lose 1%")


@pytest.mark.parametrize(
    ("release", "version"),
    [
        pytest.param("trixie", "2.1", marks=pytest.mark.cluster(root="debian13", link_type="efa")),
        pytest.param(
            None,
            "2.6",
            marks=[pytest.mark.full, pytest.mark.cluster(root="conda", link_type="efa")],
        ),
    ],
)
def test_another_root_holds_on_every_host(cluster, tmp_path, release, version):
    script = "ssh host2 'sudo fi_info --version; cat /etc/os-release; touch here'"
    output = cluster.run(script, user=NOBODY, directory=tmp_path).stdout
    assert re.search(r"libfabric: (\d+\.\d+)", output)[1] == version
    assert (f"CODENAME={release}" if release else Path("/etc/os-release").read_text()) in output
    assert (tmp_path / "here").exists()
