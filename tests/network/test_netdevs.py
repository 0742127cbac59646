# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Links on every kind of netdev and address. One host has link type sefa, and the other efa."""

import pytest
from tunnels import make_tunnel

from harness.programs import on, run_test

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
    "tun": IPV4,
    "wireguard": IPV4,
    "ipv4-only": f"{MACVLAN}; echo 1 >/proc/sys/net/ipv6/conf/top/disable_ipv6; {IPV4}",
    "ipv6-only": f"{MACVLAN}; ip address add 2001:db8:7::{{host}}/64 dev top nodad",
    "link-local-only": MACVLAN,
}
GIDS = {"ipv6-only": "2001:0db8:0007:", "link-local-only": "fe80:"}
QUICK = ("bridge", "macvlan", "wireguard", "link-local-only")


@pytest.mark.parametrize("kind", [on(kind, full=kind not in QUICK) for kind in NETDEVS])
def test_traffic_and_then_the_netdev_goes(cluster, kind):
    if kind in ("tun", "wireguard"):
        make_tunnel(cluster, kind)
    for host, link_type in ((1, "efa"), (2, "sefa")):
        script = NETDEVS[kind].format(host=host)
        cluster.administer(host, f"{script}\nip link set top up")
        cluster.add_link(host, f"on_top{host}", link_type, "top")
        port = f"/sys/class/infiniband/on_top{host}/ports/1"
        cluster.run(f"until grep -q ACTIVE {port}/state; do sleep 0.1; done", host)
        assert GIDS.get(kind, ":ffff:c633:64") in cluster.run(f"cat {port}/gids/0", host).stdout
    for name in ("sends", "reads"):
        run_test(cluster, "verbs-test", name)
    run_test(cluster, "verbs-test", "the_netdev_is_deleted")
