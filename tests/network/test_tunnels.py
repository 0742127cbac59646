# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""A link on a tunnel keeps to it. Netdev "top" is the tunnel, over eth0, and "eth1" is in clear."""

import time

import pytest
from lab import GROUP, IPV4, IPV6
from puppet import MOMENT, until
from tunnels import make_tunnel

from harness.programs import on

pytestmark = pytest.mark.cluster(link_type="none")

TUNNEL, CLEAR = 7, 1
# The debug kernel has none of those that name a kernel.
CASES = [
    on("wireguard-ipv6", "wireguard", IPV6),
    on("wireguard-ipv4", "wireguard", IPV4, full=True),
    on("tun-ipv6", "tun", IPV6, full=True),
    on("gre-ipv4", "gre", IPV4, kernel="6.12", full=True),
    on("vxlan-ipv6", "vxlan", IPV6, kernel="6.12", full=True),
    on("geneve-ipv4", "geneve", IPV4, kernel="6.12", full=True),
    on("vlan-on-vxlan-ipv4", "vlan-on-vxlan", IPV4, kernel="6.12", full=True),
    on("bridge-on-vxlan-ipv6", "bridge-on-vxlan", IPV6, kernel="6.12", full=True),
]


def lay_out(lab, kind, family):
    """Returns the links on the tunnel, and those in clear."""
    clear = lab.pair(family, "eth1", CLEAR)
    make_tunnel(lab.cluster, kind)
    lab.on_both(
        f"ip link set top {GROUP} up; ip address add {family.on('top', TUNNEL, '$host')};"
        f"{family.ip} route add default via {family.address(CLEAR, '$peer')}"
    )
    return lab.links("top"), clear


@pytest.mark.parametrize(("kind", "family"), CASES)
def test_nothing_leaves_by_another_way(lab, kind, family):
    """The default route leads to the peer, by a netdev that has a link."""
    (top1, top2), (_, first2) = lay_out(lab, kind, family)
    tap, flow = lab.tap(1, "eth1"), lab.flow(top1, top2)
    flow.exchange()

    route, address = f"{family.subnet(TUNNEL)} dev top", family.on("top", TUNNEL, 1)
    detour = f"{family.address(TUNNEL, 2)} via {family.address(CLEAR, 2)}"
    for going, returning in (
        (f"ip route delete {route}", f"ip route add {route}"),
        ("ip link set top down", f"ip link set top up; ip address replace {address}"),
        (f"ip route add {detour}", f"ip route delete {detour}"),
    ):
        lab.on(1, going)
        # It may still get through the tunnel, since a route is only one way to choose a netdev.
        flow.post()
        time.sleep(MOMENT)
        lab.on(1, returning)
        flow.finish()
        assert not tap.take("out"), going

    lab.flow(top1, first2).stall()
    top1.delete()
    assert not tap.take("out")


@pytest.mark.full
@pytest.mark.rebuilds
def test_a_firewall_mark_does_not_lead_out_of_the_tunnel(lab, family):
    """A chain of type route has the kernel route a packet again, once its mark has changed."""
    tunnelled, _ = lay_out(lab, "wireguard", family)
    tap, flow = lab.tap(1, "eth1"), lab.flow(*tunnelled)
    chain = "type route hook output priority 0; udp dport 4793 meta mark set 9;"
    lab.on(
        1,
        f"nft 'table inet t {{ chain c {{ {chain} }}; }}';"
        f"{family.ip} route add default via {family.address(CLEAR, 2)} table 9;"
        f"{family.ip} rule add fwmark 9 table 9",
    )
    flow.post()
    time.sleep(MOMENT)
    lab.on(1, f"{family.ip} rule delete fwmark 9 table 9")
    flow.finish()
    assert not tap.take("out")


@pytest.mark.parametrize(("kind", "family"), CASES)
def test_a_tunnel_and_the_other_netdevs_share_nothing(lab, kind, family):
    (top1, top2), (first1, first2) = lay_out(lab, kind, family)

    def assert_unheard(flow, netdev):
        tap = lab.tap(2, netdev)
        flow.stall()
        until(lambda: tap.take("in"), f"a packet comes by {netdev}")
        flow.assert_quiet()

    tap, inward = lab.tap(1, "top"), lab.flow(first1, top2)
    inward.stall()
    assert not tap.take("out")

    # An address in the tunnel's subnet would make an ordinary link listen on that netdev.
    answers = lab.tap(2, "eth1")
    lab.on(2, f"ip address add {family.on('eth1', TUNNEL, 102)} noprefixroute")
    lab.on(1, f"ip route add {family.address(TUNNEL, 2)} via {family.address(CLEAR, 2)}")
    assert_unheard(lab.flow(first1, top2), "eth1")
    assert not answers.take("out")

    lab.on(1, f"ip route add {family.address(CLEAR, 2)} {onward(kind, family)}")
    assert_unheard(lab.flow(top1, first2), "top")


def onward(kind, family):
    """The rest of a route through the tunnel. Those that carry Ethernet need a next hop."""
    next_hop = f"via {family.address(TUNNEL, 2)}" if kind.endswith(("vxlan", "geneve")) else ""
    return f"{next_hop} dev top"
