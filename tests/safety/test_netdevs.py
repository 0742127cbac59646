# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Links on every kind of netdev and address. One host has link type sefa, and the other efa."""

import subprocess
from pathlib import Path

import pytest

from harness.programs import run_test
from sefarun.cluster import ROOT

pytestmark = [pytest.mark.cluster(link_type="none"), pytest.mark.rebuilds]

IPV4 = "ip address add 198.51.100.{host}/24 dev top"
MACVLAN = "ip link add top link eth0 type macvlan"
ENSLAVE = "ip link set eth0 down master top; ip link set eth0 up"
# How to make the netdev "top" on a host.
NETDEVS = {
    "vlan": f"ip link add top link eth0 type vlan id 7; {IPV4}",
    "bridge": f"ip link add top type bridge; {ENSLAVE}; {IPV4}",
    "bond": f"ip link add top type bond; {ENSLAVE}; {IPV4}",
    "macvlan": f"{MACVLAN}; {IPV4}",
    "tun": f"ip link set top mtu 8000; {IPV4}",
    "wireguard": f"""
        ip link add top type wireguard; {IPV4}
        echo {{private}} | wg set top listen-port 5000 private-key /dev/stdin \
            peer {{public}} endpoint 192.0.2.{{peer}}:5000 allowed-ips 0.0.0.0/0
    """,
    "ipv4-only": f"{MACVLAN}; echo 1 >/proc/sys/net/ipv6/conf/top/disable_ipv6; {IPV4}",
    "ipv6-only": f"{MACVLAN}; ip address add 2001:db8:7::{{host}}/64 dev top nodad",
    "link-local-only": MACVLAN,
}
GIDS = {"ipv6-only": "2001:0db8:0007:", "link-local-only": "fe80:"}


def wireguard_keys():
    private = subprocess.check_output(["wg", "genkey"], text=True).strip()
    return private, subprocess.check_output(["wg", "pubkey"], input=private, text=True).strip()


@pytest.mark.parametrize("kind", NETDEVS)
def test_traffic_and_then_the_netdev_goes(cluster, kind):
    keys = {host: wireguard_keys() for host in cluster.hosts}
    for host, peer, link_type in ((1, 2, "efa"), (2, 1, "sefa")):
        if kind == "tun":
            cluster.administer(host, "modprobe tun")
            tunnel = ["/usr/bin/python3", Path(__file__).with_name("tunnel.py"), f"host{peer}"]
            cluster.start(tunnel, host, user=ROOT).wait_for("ready")
        script = NETDEVS[kind].format(
            host=host, peer=peer, private=keys[host][0], public=keys[peer][1]
        )
        cluster.administer(host, f"{script}\nip link set top up")
        cluster.add_link(host, f"on_top{host}", link_type, "top")
        port = f"/sys/class/infiniband/on_top{host}/ports/1"
        cluster.run(f"until grep -q ACTIVE {port}/state; do sleep 0.1; done", host)
        assert GIDS.get(kind, ":ffff:c633:64") in cluster.run(f"cat {port}/gids/0", host).stdout
    for name in ("sends", "reads"):
        run_test(cluster, "verbs-test", name)
    run_test(cluster, "verbs-test", "the_netdev_is_deleted")
