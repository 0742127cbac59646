# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Tunnels between hosts 1 and 2, over eth0."""

import subprocess
from pathlib import Path

from lab import GROUP

from sefarun.cluster import ROOT

VXLAN = "type vxlan id 7 remote 192.0.2.{peer} dstport 4789"
SCRIPTS = {
    "wireguard": """
        ip link add top type wireguard
        echo {private} | wg set top listen-port 5000 private-key /dev/stdin \
            peer {public} endpoint 192.0.2.{peer}:5000 allowed-ips 0.0.0.0/0,::/0
    """,
    "tun": "ip link set top mtu 8000",
    "gre": "ip link add top type gre local 192.0.2.{host} remote 192.0.2.{peer}",
    "vxlan": f"ip link add top {VXLAN}",
    "geneve": "ip link add top type geneve id 7 remote 192.0.2.{peer}",
    "vlan-on-vxlan": f"""
        ip link add under {GROUP} up {VXLAN}; ip link add top link under type vlan id 7
    """,
    "bridge-on-vxlan": f"""
        ip link add top type bridge; ip link add under {GROUP} up master top {VXLAN}
    """,
}


def wireguard_keys():
    private = subprocess.check_output(["wg", "genkey"], text=True).strip()
    return private, subprocess.check_output(["wg", "pubkey"], input=private, text=True).strip()


def make_tunnel(cluster, kind):
    """Gives each host the netdev "top", which is down and has no address."""
    keys = {host: wireguard_keys() for host in (1, 2)}
    for host, peer in ((1, 2), (2, 1)):
        if kind == "tun":
            cluster.administer(host, "modprobe tun")
            carrier = ["/usr/bin/python3", Path(__file__).with_name("tun.py"), f"host{peer}"]
            cluster.start(carrier, host, user=ROOT).wait_for("ready")
        values = {"host": host, "peer": peer, "private": keys[host][0], "public": keys[peer][1]}
        cluster.administer(host, SCRIPTS[kind].format(**values))
