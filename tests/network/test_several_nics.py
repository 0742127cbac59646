# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Which netdevs a link sends and listens on, with Linux's default sysctls."""

import itertools

import pytest
from lab import GROUP
from puppet import BAD_QP, until

pytestmark = pytest.mark.cluster(link_type="none")

SMALL_MTU = 1400


def two_nics(lab, family, second_subnet):
    """Returns the links of netdev eth1 on each host, and those of eth2."""
    lab.plug(eth1=1, eth2=second_subnet)
    lab.on_both(
        f"ip address add {family.on('eth1', 1, '$host')};"
        f"ip address add {family.on('eth2', second_subnet, '1$host')}"
    )
    return lab.links("eth1"), lab.links("eth2")


def netdevs_used(flow, taps):
    """Runs a batch. Returns the names of the taps that saw packets leave."""
    for tap in taps.values():
        tap.take("out")
    flow.exchange()
    return {name for name, tap in taps.items() if tap.take("out")}


@pytest.mark.parametrize("second_subnet", [1, 2], ids=["one-subnet", "two-subnets"])
def test_every_nic_reaches_every_other(lab, family, second_subnet):
    (first1, first2), (second1, second2) = two_nics(lab, family, second_subnet)
    taps = {netdev: lab.tap(1, netdev) for netdev in ("eth1", "eth2", "lo", "eth0")}

    for (source, target), kind in itertools.product(
        [(first1, second1), (second1, first1)], ["srd", "ud"]
    ):
        assert netdevs_used(lab.flow(source, target, kind), taps) == set()

    shared = second_subnet == 1
    assert netdevs_used(lab.flow(first1, first2), taps) == {"eth1"}
    for source, target, netdev in (
        (second1, second2, "eth2"),
        (first1, second2, "eth1" if shared else "eth2"),
        (second1, first2, "eth2" if shared else "eth1"),
    ):
        assert netdev in netdevs_used(lab.flow(source, target), taps)
    lab.flow(first1, second2, "ud").exchange()


@pytest.mark.full
def test_a_link_prefers_its_own_netdev_to_the_routing_tables_first(lab, family):
    _, (second1, second2) = two_nics(lab, family, 1)
    taps = {netdev: lab.tap(1, netdev) for netdev in ("eth1", "eth2")}
    assert netdevs_used(lab.flow(second1, second2), taps) == {"eth2"}


@pytest.mark.full
def test_a_default_route_does_not_hide_another_nics_subnet(lab, family):
    """The gateway leads nowhere, as one to the internet does for a private subnet."""
    (first1, _), (_, second2) = two_nics(lab, family, 2)
    lab.on_both(f"{family.ip} route add default via {family.address(1, 254)} dev eth1")
    lab.flow(first1, second2).exchange()


def test_a_link_sends_only_by_netdevs_that_have_links(lab, family):
    lab.plug([1], eth1=1)
    lab.plug(eth2=2)
    lab.on_both(f"ip address add {family.on('eth2', 2, '$host')}")
    lab.on(1, f"ip address add {family.on('eth1', 1, 1)}")
    lab.on(2, f"ip route add {family.subnet(1)} via {family.address(2, 1)}")
    flow, tap = lab.flow(lab.link(1, "eth1"), lab.link(2, "eth2")), lab.tap(1, "eth2")

    flow.stall()
    assert not tap.take("out")
    lender = lab.link(1, "eth2")
    flow.finish()

    # The connection has the route by now, and must let go of it.
    lender.delete()
    assert tap.take("out")
    flow.stall()
    assert not tap.take("out")
    lender.add()
    flow.finish()


def send_to_other(lab, family):
    """Makes host 1's packets for host 2 go to its netdev "other"."""
    # IPv6's answer to host 2's own question would go there too, so host 2 must not need to ask.
    for host, peer, netdev in ((1, 2, "other"), (2, 1, "eth1")):
        mac = lab.on(peer, f"cat /sys/class/net/{netdev}/address").strip()
        lab.on(host, f"ip neighbour replace {family.address(1, peer)} dev eth1 lladdr {mac}")


def test_which_netdevs_a_link_listens_on(lab, family):
    """Linux answers ARP for any of its addresses on any netdev, so packets may come by any."""
    first1, first2 = lab.pair(family)
    lab.plug([2], other=1)
    send_to_other(lab, family)
    flow, tap = lab.flow(first1, first2), lab.tap(2, "other")

    def assert_deaf():
        tap.take("in")
        flow.stall()
        until(lambda: tap.take("in"), "a packet comes by the other netdev")
        flow.assert_quiet()

    in_the_subnet = family.on("other", 1, 102)
    lab.on(2, f"ip address add {family.on('other', 2, 2)}; ip address add {in_the_subnet}")
    flow.exchange()
    lab.on(2, f"ip address delete {in_the_subnet}")
    assert_deaf()
    link = lab.link(2, "other")
    flow.finish()
    link.delete()
    assert_deaf()


@pytest.mark.full
def test_an_address_that_has_moved_to_another_host_is_reached_there(lab, family):
    """The link that had it still waits for it to come back."""
    (first1, _), (second1, second2) = two_nics(lab, family, 1)
    lab.end(second1)
    lab.on(1, f"ip address delete {family.on('eth2', 1, 11)}")
    lab.on(2, f"ip address add {family.on('eth2', 1, 11)}")
    second2.set("address", family.address(1, 11))
    second1.await_state("DOWN")
    assert second1.gid() == second2.gid()
    lab.flow(first1, second2).exchange()


@pytest.mark.full
@pytest.mark.rebuilds
@pytest.mark.cluster(hosts=3)
def test_each_nic_learns_a_path_mtu(lab, family):
    """Host 3 is a router, and the network beyond it has a smaller MTU than either host knows."""
    lab.plug([1], eth1=1, eth2=1)
    lab.plug([3], eth1=1)
    lab.plug([2, 3], eth3=3)
    router, beyond = family.address(1, 3), family.subnet(3)
    lab.on(
        3,
        f"ip address add {family.on('eth1', 1, 3)}; ip address add {family.on('eth3', 3, 3)};"
        f"ip route add {family.address(3, 2)} dev eth3 mtu lock {SMALL_MTU};"
        f"echo 1 >/proc/sys/net/ipv{family.version}/conf/all/forwarding",
    )
    lab.on(
        2,
        f"ip address add {family.on('eth3', 3, 2)};"
        f"ip route add {family.subnet(1)} via {family.address(3, 3)}",
    )
    for number, netdev in enumerate(("eth1", "eth2"), 10):
        lab.on(
            1,
            f"ip address add {family.on(netdev, 1, number)};"
            f"ip route add {beyond} via {router} dev {netdev} metric {number}",
        )
    target, headers = lab.link(2, "eth3"), 28 if family.version == 4 else 48
    for netdev in ("eth2", "eth1"):
        link = lab.link(1, netdev)
        lab.flow(link, target).stream(1)
        # Without ICMP it would get through too, but in the smallest packets.
        assert link.packet_size() == SMALL_MTU - headers


def put_in_vrf(name, table, *netdevs):
    enslave = "".join(f"ip link set {netdev} master {name};" for netdev in netdevs)
    return f"ip link add {name} {GROUP} up type vrf table {table}; {enslave}"


@pytest.mark.full
@pytest.mark.rebuilds
def test_vrfs_may_have_the_same_addresses(lab, family):
    """Each host has the other's address of VRF red in its default VRF."""
    lab.plug(eth1=1, eth2=2)
    lab.on_both(
        put_in_vrf("red", 10, "eth1") + f"ip address add {family.on('eth1', 1, '$host')};"
        f"ip address add {family.on('eth2', 1, '$peer')}"
    )
    # Or Linux itself finds the default VRF's addresses in every VRF.
    lab.on_both(f"{family.ip} rule add pref 2000 table local; {family.ip} rule delete pref 0")
    lab.on(1, f"ping -c1 -W10 -I red {family.address(1, 2)} 2>&1")
    taps = {netdev: lab.tap(1, netdev) for netdev in ("eth1", "eth2")}
    red, default = lab.flow(*lab.links("eth1")), lab.flow(*lab.links("eth2"))
    assert netdevs_used(red, taps) == {"eth1"}
    assert "eth2" in netdevs_used(default, taps)


@pytest.mark.full
@pytest.mark.parametrize("apart", ["eth1", "eth2"])
def test_netdevs_are_lent_only_within_a_vrf(lab, family, apart):
    """The links are older than the VRF."""
    (first1, _), (second1, second2) = two_nics(lab, family, 2)
    # A netdev loses its IPv6 addresses as it joins a VRF.
    restore = (
        f"ip address replace {family.on('eth1', 1, '$host')};"
        f"ip address replace {family.on('eth2', 2, '1$host')}"
    )
    lab.on_both(put_in_vrf("red", 10, apart) + restore)
    tap = lab.tap(1, "eth2")
    flows = [lab.flow(first1, second2), lab.flow(first1, second1)]
    for flow in flows:
        flow.stall()
    assert not tap.take("out")

    lab.on_both(f"ip link set eth1 master red; ip link set eth2 master red; {restore}")
    flows[0].finish()
    lab.flow(second1, first1).exchange()


@pytest.mark.full
def test_a_link_does_not_listen_in_another_vrf(lab, family):
    first1, first2 = lab.pair(family)
    lab.plug([2], other=1)
    lab.on(2, put_in_vrf("red", 10, "other") + f"ip address add {family.on('other', 1, 2)}")
    lab.link(2, "other").await_state("ACTIVE")
    send_to_other(lab, family)
    # The link in the VRF has the same address, and no QP.
    flow = lab.flow(first1, first2)
    flow.post()
    assert flow.statuses() == {BAD_QP}
    flow.assert_quiet()
