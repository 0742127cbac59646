# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""sefa-link, and what the stock tools and a container see of a link."""

import json

import pytest

from harness.programs import BOTH_TYPES
from sefarun.cluster import NOBODY, ROOT
from sefarun.network import SWITCH

PINGPONG_PORT = 47592


def sefa_link(cluster, arguments):
    """On the switch: the RDMA core puts a new device in the initial namespace."""
    return cluster.run(f"sefa-link {arguments}", SWITCH, user=ROOT, directory="/", check=False)


def pingpong(cluster, prefix=""):
    command = f"fi_pingpong -p {cluster.config.link_type} -e rdm -S 8192 -I 200"
    cluster.run_pair(command, f"{prefix}{command} {cluster.address(2)}", PINGPONG_PORT)


@pytest.mark.rebuilds
def test_adding_and_deleting(cluster):
    # The hosts have sefa0 and sefa1, which the switch cannot see.
    assert sefa_link(cluster, "add sefa br0").stdout == "sefa2\n"
    assert sefa_link(cluster, "add efa br0").stdout == "efa_0\n"
    cluster.administer(SWITCH, "rdma dev set sefa2 name renamed")
    assert sefa_link(cluster, "add sefa br0").stdout == "renamed\n"
    for _ in range(2):
        assert sefa_link(cluster, "delete sefa br0").returncode == 0
        assert cluster.administer(SWITCH, "ls /sys/class/infiniband") == "efa_0\n"


@pytest.mark.rebuilds
def test_settings_reach_a_new_link_and_one_that_is_there(cluster):
    def add(config, options=""):
        script = f"""
            mkdir -p /etc/sefa; mount -t tmpfs none /etc/sefa
            printf '{config}' >/etc/sefa/links.conf; sefa-link add sefa br0 {options}
        """
        command = ["unshare", "--mount", "sh", "-ec", script]
        return cluster.run(command, SWITCH, user=ROOT, directory="/", check=False)

    def settings():
        return cluster.administer(SWITCH, "cd /sys/class/infiniband/*/sefa; cat address give_up")

    wrong = add("[br0]\ngive-up = never")
    assert (wrong.returncode, "links.conf: [br0] give-up" in wrong.stderr) == (1, True)
    assert not cluster.administer(SWITCH, "ls /sys/class/infiniband")

    assert add("[br0]\naddress = 2001:db8::7\ngive-up = 5m").stdout == "sefa2\n"
    assert settings() == "2001:db8::7\n300\n"
    assert add("[br0]\ngive-up = 5m", "--give-up 1h").stdout == "sefa2\n"
    assert settings() == "2001:db8::7\n3600\n"


@pytest.mark.parametrize("link", BOTH_TYPES)
def test_the_rdma_command(cluster, link):
    def rdma(words):
        return json.loads(cluster.run(f"rdma --json {words}", user=ROOT).stdout)

    (port,) = rdma("link")
    assert (port["state"], port["physical_state"]) == ("ACTIVE", "LINK_UP")
    before = rdma("statistic show")[0]["send_wrs"]
    pingpong(cluster)
    assert rdma("statistic show")[0]["send_wrs"] >= before + 200

    waiting = cluster.start("ibv_ud_pingpong -g 0", user=NOBODY)
    cluster.run("until rdma resource show qp | grep -q 'state INIT'; do sleep 0.1; done")
    (counts,) = rdma("resource")
    assert [counts[kind] for kind in ("ctx", "pd", "cq", "qp", "mr")] == [1] * 5
    (qp,) = rdma("resource show qp")
    assert (qp["type"], qp["comm"]) == ("UD", "ibv_ud_pingpong")
    waiting.kill()


@pytest.mark.cluster(netem="loss 2%")
def test_each_peers_figures(cluster):
    pingpong(cluster)
    parent = "$(basename $(readlink /sys/class/infiniband/sefa0/device))"
    names, values = cluster.administer(1, f"cat /sys/kernel/debug/sefa/{parent}/peers").splitlines()
    peer = dict(zip(names.split(), values.split(), strict=True))
    assert (peer["address"], peer["state"]) == ("::ffff:192.0.2.2", "connected")
    assert all(int(peer[name]) for name in ("rtt_us", "window_bytes", "paths"))
    assert int(peer["resent_packets"]) == cluster.counters(1)["retrans_pkts"] > 0


def test_a_container_needs_only_the_device_node(cluster, tmp_path):
    enter = tmp_path / "enter"
    enter.write_text(f"""
        node=/dev/infiniband/$(ls /sys/class/infiniband/sefa0/device/infiniband_verbs)
        numbers=$(stat -c '%Hr %Lr' $node)
        mount -t tmpfs none /dev/infiniband
        [ "$1" = without ] || mknod -m 666 $node c $numbers
        shift
        exec setpriv --reuid {NOBODY.uid} --bounding-set -all unshare --user --map-root-user "$@"
    """)
    container = f"sudo unshare --mount --pid --ipc --fork --mount-proc sh -e {enter}"
    pingpong(cluster, f"{container} with ")
    assert cluster.run(f"{container} without fi_info -p sefa", check=False).returncode
