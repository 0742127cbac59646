# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The ways in which a pair of hosts is wired. Each layout has its own pair, so all run at once."""

import ipaddress
from dataclasses import dataclass

from sefarun import network
from sefarun.network import SWITCH

# The last rail is for mpirun alone: it has no link, and no event touches it.
RAILS = 3
LAUNCH_NETDEV = f"eth{RAILS - 1}"
MTU = 9000


@dataclass(frozen=True)
class Layout:
    name: str
    hosts: tuple[int, int]
    # For each NIC, with a place for the host's number.
    addresses: tuple[str, ...]
    # The NICs share a bridge, and either may answer ARP for the other.
    one_network: bool = False

    @property
    def nics(self):
        return range(len(self.addresses))

    @property
    def ranks(self):
        """The host and the NIC of each."""
        return [(host, nic) for host in self.hosts for nic in self.nics]

    def address(self, host, nic):
        return ipaddress.ip_interface(self.addresses[nic].format(host))

    def device(self, host, nic):
        return f"sefa{host}_{nic}"

    def configure(self, host, nic):
        """A script that gives a netdev whatever it lacks of its state, address and routes."""
        own = self.address(host, nic)
        lines = [
            f"link set eth{nic} up",
            f"address replace {own} dev eth{nic}{' nodad' if own.version == 6 else ''}",
        ]
        subnets = {self.address(host, other).network for other in self.nics}
        for subnet in subnets - {own.network} if self.one_network else ():
            metric = network.CROSS_RAIL_METRIC + nic
            lines.append(f"route replace {subnet} dev eth{nic} metric {metric}")
        return network.batch("ip", lines)

    def wire(self, cluster):
        """Starts from separate rails with no links."""
        if self.one_network:
            moves = (f"link set {network.port(*rank)} master br0" for rank in self.ranks)
            cluster.administer(SWITCH, network.batch("ip", moves))

        def readdress(host):
            flushes = (f"address flush dev eth{rail} scope global" for rail in range(RAILS - 1))
            return network.batch("ip", flushes) + "".join(
                self.configure(host, nic) for nic in self.nics
            )

        cluster.administer_each(self.hosts, readdress)
        for host, nic in self.ranks:
            cluster.add_link(host, self.device(host, nic), "sefa", f"eth{nic}")
        cluster.set_device("explain", 1, self.hosts)


FIRST, SECOND = "192.0.2.{}/24", "198.18.1.{}/24"
LAYOUTS = (
    Layout("one NIC", (1, 2), (FIRST,)),
    Layout("two NICs on one subnet", (3, 4), (FIRST, "192.0.2.1{:02}/24"), one_network=True),
    Layout("one NIC with IPv6 only", (5, 6), ("2001:db8::{}/64",)),
    Layout("two NICs on two subnets of one network", (7, 8), (FIRST, SECOND), one_network=True),
    Layout("one NIC with a link-local address only", (9, 10), ("169.254.0.{}/16",)),
    Layout("two NICs on two networks", (11, 12), (FIRST, SECOND)),
)
CLUSTER = {
    "hosts": 2 * len(LAYOUTS),
    "rails": RAILS,
    "separate_rails": True,
    "link_type": "none",
    "mtu": MTU,
}
