# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The hosts' addresses, and shell scripts that wire the hosts together.

Host 0 is the initial namespace. It is the switch: a bridge for each rail, with a port for each
host. netem sits on those ports, so that senders learn of a drop no sooner than on a real network.
"""

import shlex
from collections.abc import Iterable

from .config import Config

SWITCH = 0
LARGEST_MTU = 65535

DELETE_LINKS = """
    for device in /sys/class/infiniband/*; do
        [ ! -e "$device" ] || rdma link delete "${device##*/}"
    done
"""


def address(host: int, rail: int = 0, ipv6: bool = False) -> str:
    if ipv6:
        return f"2001:db8:{rail}::{host}" if rail else f"2001:db8::{host}"
    return f"198.18.{rail}.{host}" if rail else f"192.0.2.{host}"


def port(host: int, rail: int) -> str:
    return f"host{host}-{rail}"


def batch(program: str, lines: Iterable[str]) -> str:
    """One process for many commands: starting one is slow on an emulated CPU."""
    return f"{program} -batch - <<'END'\n" + "".join(f"{line}\n" for line in lines) + "END\n"


def await_listener(tcp_port: int) -> str:
    listening = f"grep -qs ':{tcp_port:04X} 0*:0000 0A' /proc/net/tcp /proc/net/tcp6"
    return f"timeout 60 sh -c {shlex.quote(f'until {listening}; do sleep 0.05; done')}"


def mac_address(host: int, rail: int = 0) -> str:
    return f"02:00:00:00:{rail:02x}:{host:02x}"


def build_switch(config: Config) -> str:
    lines = ["link set lo up"]
    for rail in range(config.rails):
        lines.append(f"link add br{rail} up type bridge mcast_snooping 0")
        for host in range(1, config.hosts + 1):
            lines.append(
                f"link add {port(host, rail)} mtu {LARGEST_MTU} master br{rail} up type veth"
                f" peer name eth{rail} mtu {config.mtu} netns host{host}"
                f" address {mac_address(host, rail)}"
            )
    return batch("ip", lines)


def delete_switch(config: Config) -> str:
    """Whatever is left of it: the caller may have deleted a host's netdev."""
    rails = range(config.rails)
    names = [port(host, rail) for host in range(1, config.hosts + 1) for rail in rails]
    return f"""
        for name in {" ".join(names + [f"br{rail}" for rail in rails])}; do
            [ ! -e /sys/class/net/$name ] || echo link delete $name
        done | ip -batch -
    """


def connect_host(config: Config, host: int) -> str:
    lines = ["link set lo up"]
    for rail in range(config.rails):
        prefix = "64 nodad" if config.ipv6 else "24"
        lines.append(f"address add {address(host, rail, config.ipv6)}/{prefix} dev eth{rail}")
        lines.append(f"link set eth{rail} up")
    if config.ipv6:
        # Job launchers still need IPv4.
        lines.append("link add launch0 link eth0 up type macvlan")
        lines.append(f"address add {address(host)}/24 dev launch0")
    return batch("ip", lines)


def add_link(host: int, name: str, link_type: str, netdev: str) -> str:
    """For the switch to run: the RDMA core puts a new device in the initial namespace."""
    return (
        f"sefa-on {host} rdma link add {name} type {link_type} netdev {netdev}\n"
        f"[ ! -e /sys/class/infiniband/{name} ] || rdma dev set {name} netns host{host}\n"
    )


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
