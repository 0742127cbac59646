# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The network between hosts that have several netdevs."""

import itertools
import json

import pytest

from harness.programs import on
from sefarun.network import SWITCH, mac_address, port, subnet

pytestmark = pytest.mark.cluster(rails=3, link_type="none")
RAILS = range(3)
FAMILIES = [on("ipv4"), on("ipv6", ipv6=True)]


def ping(cluster, rail, far_rail):
    """A command for host 1, bound as a link is: to a netdev and its address."""
    own, far = cluster.address(1, rail), cluster.address(2, far_rail)
    return f"ping -qn -c 1 -W 5 -I eth{rail} -I {own} {far} >/dev/null"


@pytest.mark.parametrize("family", FAMILIES)
def test_each_netdev_reaches_each_other_directly(cluster, family):
    pairs = list(itertools.product(RAILS, RAILS))
    cluster.administer(1, "\n".join(ping(cluster, *pair) for pair in pairs))
    neighbours = json.loads(cluster.administer(1, "ip -json neighbour"))
    found = {(entry["dev"], entry["dst"]): entry.get("lladdr") for entry in neighbours}
    for rail, far_rail in pairs:
        assert found[f"eth{rail}", cluster.address(2, far_rail)] == mac_address(2, far_rail)

    # Without a route, IPv4 takes any address to be on the link.
    asking = (f"ip route get fibmatch {cluster.address(2, far)} oif eth{r}" for r, far in pairs)
    routes = cluster.administer(1, "\n".join(asking)).splitlines()
    assert [route.split()[2] for route in routes] == [f"eth{rail}" for rail, _ in pairs]
    settings = "cd /proc/sys/net/ipv4/conf; cat */arp_ignore */arp_filter */arp_announce"
    assert set(cluster.administer(2, settings).split()) == {"0"}


@pytest.mark.rebuilds
def test_an_added_address_is_reached(cluster):
    cluster.administer(2, "ip address add 192.0.2.102/24 dev eth1")
    assert "1 received" in cluster.administer(1, "ping -qn -c 1 -W 5 192.0.2.102")


@pytest.mark.cluster(netem="delay 1ms")
def test_netem_is_on_every_rail(cluster):
    queues = json.loads(cluster.administer(SWITCH, "tc -json qdisc"))
    impaired = {queue["dev"] for queue in queues if queue["kind"] == "netem"}
    assert impaired == {port(host, rail) for host in cluster.hosts for rail in RAILS}


@pytest.mark.cluster(separate_rails=True)
def test_separate_rails_do_not_meet(cluster):
    cluster.administer(1, "\n".join(ping(cluster, rail, rail) for rail in RAILS))
    routes = json.loads(cluster.administer(1, "ip -json route"))
    assert [(route["dev"], route["dst"]) for route in routes] == [
        (f"eth{rail}", subnet(rail)) for rail in RAILS
    ]
    ports = json.loads(cluster.administer(SWITCH, "ip -json link show master br1"))
    assert {entry["ifname"] for entry in ports} == {port(host, 1) for host in cluster.hosts}
