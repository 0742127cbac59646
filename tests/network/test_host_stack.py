# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What the NIC gains from the host's network stack, and what it costs it."""

import re
import shlex

import pytest
from lab import GROUP, IPV4

from sefarun.network import SWITCH

pytestmark = pytest.mark.cluster(link_type="none")

SOURCE_PORTS = range(49152, 49280)
ENSLAVE = "ip link set eth1 down master top; ip link set eth1 up"
UPPER_NETDEVS = {
    "vlan": f"ip link add top {GROUP} link eth1 type vlan id 7",
    "bond": f"ip link add top {GROUP} type bond; {ENSLAVE}",
    "bridge": f"ip link add top {GROUP} type bridge; {ENSLAVE}",
}


@pytest.mark.parametrize(
    "kind", ["vlan", *(pytest.param(kind, marks=pytest.mark.full) for kind in ("bond", "bridge"))]
)
def test_gro_below_an_upper_netdev(lab, family, kind):
    lab.plug(eth1=1)
    # A veth uses GRO only on packets from a peer that has no TSO.
    lab.on(SWITCH, "ethtool -K to2eth1 tso off tx-udp-segmentation off tx-gso-list off")
    lab.on(2, "ethtool -K eth1 gro on")
    lab.on_both(
        f"{UPPER_NETDEVS[kind]}; ip link set top up; ip address add {family.on('top', 1, '$host')}"
    )
    links = lab.links("top")
    flow, tap = lab.flow(*links), lab.tap(2, "top")
    flow.stream(4)
    ports = tap.take("in")
    assert links[1].counter("rx_pkts") > 3 * len(ports) > 0
    assert set(ports) <= set(SOURCE_PORTS)


@pytest.mark.full
@pytest.mark.rebuilds
@pytest.mark.cluster(kernel="6.12")
def test_a_peer_costs_few_conntrack_entries(lab, family):
    """The debug kernel has no conntrack."""
    links = lab.pair(family)
    chain = "type filter hook input priority 0; ct state new;"
    lab.on(2, f"nft 'table inet t {{ chain c {{ {chain} }}; }}'")
    # Each loss makes the sender try another path.
    lab.lose(5, 1, 2)
    for source, target in (links, links[::-1]):
        lab.flow(source, target).stream(12)
    ports = re.findall(r"sport=(\d+) dport=4793", lab.on(2, "cat /proc/net/nf_conntrack"))
    assert {int(port) for port in ports} <= set(SOURCE_PORTS)
    assert 16 < len(ports) <= 2 * len(SOURCE_PORTS)


def test_no_batch_is_dropped_without_high_order_pages(lab):
    # The module may keep pages that it had before the setting.
    lab.reload_module()
    links = lab.pair(IPV4)
    lab.on(SWITCH, "for netdev in to1eth1 to2eth1; do ip link set $netdev mtu 9000; done")
    lab.on_both("ip link set eth1 mtu 9000")
    setting = "/proc/sys/net/core/high_order_alloc_disable"
    lab.on(SWITCH, f"echo 1 >{setting}")
    try:
        flow = lab.flow(*links)
        for size in (4000, 10000):
            flow.stream(64, size)
    finally:
        lab.on(SWITCH, f"echo 0 >{setting}")
    assert [link.counter("tx_drop_no_memory") for link in links] == [0, 0]


def test_the_sockets_are_not_in_the_cgroup_that_added_the_link(lab):
    """In a new namespace, since its first link makes the sockets."""
    script = """
        mount -t cgroup2 none /sys/fs/cgroup; mkdir /sys/fs/cgroup/admin
        trap 'rmdir /sys/fs/cgroup/admin' EXIT
        ip link add eth1 up type dummy
        sh -ec 'echo 0 >/sys/fs/cgroup/admin/cgroup.procs; rdma link add own type sefa netdev eth1'
        ss --no-header --udp --all --numeric --cgroup
        ip link delete eth1
    """
    sockets = lab.on(SWITCH, f"unshare --net --mount sh -ec {shlex.quote(script)}").splitlines()
    assert sockets
    assert all(re.search(r":4793 .* cgroup:/( |$)", line) for line in sockets), sockets
