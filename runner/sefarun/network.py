# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The hosts' addresses, and shell scripts that wire the hosts together.

Host 0 is the initial namespace. It is the switch: one bridge, or one for each rail if they are
separate, with a port for each netdev of each host. netem sits on those ports, so that senders
learn of a drop no sooner than on a real network.
"""

import itertools
import shlex
from collections.abc import Iterable, Mapping

from .config import Config

SWITCH = 0
LARGEST_MTU = 65535
MOST_BRIDGE_PORTS = 1023
# Worse than the kernel's own routes to a netdev's subnet, in IPv4 and IPv6.
CROSS_RAIL_METRIC = 1000

# All hosts share the kernel's table of neighbours, and each NIC may need an entry for every other.
WIDEN_NEIGHBOUR_TABLES = """
    for limit in /proc/sys/net/ipv?/neigh/default/gc_thresh[23]; do
        echo 1048576 >$limit
    done
"""
DELETE_LINKS = """
    for device in /sys/class/infiniband/*; do
        [ ! -e "$device" ] || echo link delete "${device##*/}"
    done | rdma -b -
"""


def address(host: int, rail: int = 0, ipv6: bool = False) -> str:
    if ipv6:
        return f"2001:db8:{rail}::{host}" if rail else f"2001:db8::{host}"
    return f"198.18.{rail}.{host}" if rail else f"192.0.2.{host}"


def subnet(rail: int, ipv6: bool = False) -> str:
    return f"{address(0, rail, ipv6)}/{64 if ipv6 else 24}"


def port(host: int, rail: int) -> str:
    return f"host{host}-{rail}"


def batch(program: str, lines: Iterable[str]) -> str:
    """One process for many commands: starting one is slow on an emulated CPU."""
    return f"{program} -b - <<'END'\n" + "".join(f"{line}\n" for line in lines) + "END\n"


def await_listener(tcp_port: int) -> str:
    listening = f"grep -qs ':{tcp_port:04X} 0*:0000 0A' /proc/net/tcp /proc/net/tcp6"
    return f"timeout 60 sh -c {shlex.quote(f'until {listening}; do sleep 0.05; done')}"


def mac_address(host: int, rail: int = 0) -> str:
    return f"02:00:00:00:{rail:02x}:{host:02x}"


def _netdevs(config: Config) -> list[tuple[int, int]]:
    """The host and the rail of each."""
    return list(itertools.product(range(1, config.hosts + 1), range(config.rails)))


def _answer_arp(config: Config) -> str:
    """Has the bridge answer ARP for the rails' addresses, as a VPC does.

    Linux answers for any of its addresses on every netdev that hears the request, so packets
    would arrive on whichever was quickest. Requests for other addresses still reach the hosts.
    """
    settings, places = [], []
    for host, rail in _netdevs(config):
        mac, name = mac_address(host, rail), port(host, rail)
        settings.append(f"neighbour add {address(host, rail)} lladdr {mac} dev br0")
        # Unlike proxy_arp, this lets other broadcasts through.
        settings.append(f"link set {name} type bridge_slave proxy_arp_wifi on")
        places.append(f"fdb replace {mac} dev {name} master static")
    return batch("ip", settings) + batch("bridge", places)


def build_switch(config: Config) -> str:
    lines = ["link set lo up"]
    for rail in range(config.rails if config.separate_rails else 1):
        # Left to follow its ports' addresses, a bridge would forget its neighbours at each change.
        mac = mac_address(SWITCH, rail)
        lines.append(f"link add br{rail} address {mac} up type bridge mcast_snooping 0")
    for host, rail in _netdevs(config):
        bridge = f"br{rail if config.separate_rails else 0}"
        lines.append(
            f"link add {port(host, rail)} mtu {LARGEST_MTU} master {bridge} up type veth"
            f" peer name eth{rail} mtu {config.mtu} netns host{host}"
            f" address {mac_address(host, rail)}"
        )
    # In IPv6, only the netdev that has the address answers.
    has_flux = config.rails > 1 and not config.separate_rails and not config.ipv6
    return WIDEN_NEIGHBOUR_TABLES + batch("ip", lines) + (_answer_arp(config) if has_flux else "")


def delete_switch(config: Config) -> str:
    """Whatever is left of it: the caller may have deleted a host's netdev."""
    rails = range(config.rails)
    names = [port(host, rail) for host, rail in _netdevs(config)]
    return f"""
        for name in {" ".join(names + [f"br{rail}" for rail in rails])}; do
            [ ! -e /sys/class/net/$name ] || echo link delete $name
        done | ip -batch -
    """


def cross_rail_routes(config: Config, rail: int) -> list[str]:
    """Lines for ip that let a rail reach the other rails' subnets by its own netdev."""
    others = [] if config.separate_rails else [r for r in range(config.rails) if r != rail]
    way = f"dev eth{rail} metric {CROSS_RAIL_METRIC + rail}"
    return [f"route replace {subnet(other, config.ipv6)} {way}" for other in others]


def connect_host(config: Config, host: int) -> str:
    lines = ["link set lo up"]
    for rail in range(config.rails):
        prefix = "64 nodad" if config.ipv6 else "24"
        lines.append(f"address add {address(host, rail, config.ipv6)}/{prefix} dev eth{rail}")
        lines.append(f"link set eth{rail} up")
        lines += cross_rail_routes(config, rail)
    if config.ipv6:
        # Job launchers still need IPv4.
        lines.append("link add launch0 link eth0 up type macvlan")
        lines.append(f"address add {address(host)}/24 dev launch0")
    return batch("ip", lines)


def add_links(host: int, link_type: str, netdevs: Mapping[str, str]) -> str:
    """For the switch to run: the RDMA core puts a new device in the initial namespace.

    The netdevs are given by the names of their links.
    """
    adding = (f"link add {name} type {link_type} netdev {netdevs[name]}" for name in netdevs)
    return f"""{batch(f"sefa-on {host} rdma", adding)}
        for name in {" ".join(netdevs)}; do
            [ ! -e /sys/class/infiniband/$name ] || echo dev set $name netns host{host}
        done | rdma -b -
    """


def set_mtu(config: Config, mtu: int) -> str:
    return batch("ip", (f"link set eth{rail} mtu {mtu}" for rail in range(config.rails)))


def set_segmentation(config: Config, segment: bool) -> str:
    """A veth passes a GSO batch whole, and netem then drops it whole, unless it is cut up here."""
    offload = "off" if segment else "on"
    features = f"tso {offload} tx-udp-segmentation {offload} tx-gso-list {offload}"
    return "".join(f"ethtool -K eth{rail} {features}\n" for rail in range(config.rails))


def set_netem(config: Config, hosts: Iterable[int], netem: str) -> str:
    """Acts on the packets that go to the hosts."""
    lines = []
    for name in (port(host, rail) for host in hosts for rail in range(config.rails)):
        # Replacing netem by netem would keep some of the old parameters.
        lines.append(f"qdisc replace dev {name} root pfifo")
        lines.append(
            f"qdisc replace dev {name} root netem {shlex.join(netem.split())}"
            if netem
            else f"qdisc delete dev {name} root"
        )
    return batch("tc", lines)
