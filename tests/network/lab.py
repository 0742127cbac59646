# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Networks that a test lays out for itself, beside the cluster's eth0, and links on them."""

import itertools
import shlex
import time
from dataclasses import dataclass

from puppet import MOMENT, End, Flow, Puppet, Tap, gid_address, until

from sefarun import network
from sefarun.cluster import ROOT
from sefarun.network import SWITCH

# Every netdev of a test is in this group, so that one command deletes them all.
GROUP = "group 13"
link_numbers = itertools.count()


@dataclass(frozen=True)
class Family:
    version: int

    def address(self, subnet, number):
        return f"198.19.{subnet}.{number}" if self.version == 4 else f"fd00:{subnet}::{number}"

    def subnet(self, subnet):
        return f"198.19.{subnet}.0/24" if self.version == 4 else f"fd00:{subnet}::/64"

    def on(self, netdev, subnet, number):
        """The arguments of `ip address add` and `ip address delete`."""
        return f"{self.address(subnet, number)}/{24 if self.version == 4 else 64} dev {netdev}"

    @property
    def ip(self):
        return f"ip -{self.version}"


IPV4, IPV6 = Family(4), Family(6)


class Link:
    def __init__(self, cluster, host, netdev, link_type):
        self._cluster, self.host, self._netdev, self._type = cluster, host, netdev, link_type
        self.name = f"{netdev}_{next(link_numbers)}"
        self.directory = f"/sys/class/infiniband/{self.name}"

    def add(self):
        script = network.add_links(self.host, self._type, {self.name: self._netdev})
        self._cluster.administer(SWITCH, script)

    def delete(self):
        self._cluster.administer(self.host, f"rdma link delete {self.name}")

    def read(self, path):
        script = f"read -r line <{self.directory}/{path}; echo $line"
        return self._cluster.administer(self.host, script).strip()

    def set(self, name, value):
        self._cluster.administer(self.host, f"echo {value} >{self.directory}/sefa/{name}")

    def refusal(self, name, value):
        """The error from a write that must fail."""
        script = f"exec /bin/echo {shlex.quote(value)} >{self.directory}/sefa/{name}"
        result = self._cluster.run(script, self.host, user=ROOT, check=False)
        assert result.returncode, f"{name} takes '{value}'"
        return result.stderr

    def counter(self, name):
        return int(self.read(f"ports/1/hw_counters/{name}"))

    def packet_size(self):
        """The UDP payload that the link sends to its only peer."""
        parent = f"$(basename $(readlink {self.directory}/device))"
        table = self._cluster.administer(self.host, f"cat /sys/kernel/debug/sefa/{parent}/peers")
        names, values = (line.split() for line in table.splitlines())
        return int(values[names.index("packet_bytes")])

    def gid(self):
        return gid_address(self.read("ports/1/gids/0"))

    def await_gid(self, address):
        until(lambda: self.gid() == address, f"the GID of {self.name} is {address}")

    def assert_gid_stays(self, address):
        time.sleep(MOMENT)
        assert self.gid() == address

    def await_state(self, state):
        until(lambda: self.read("ports/1/state").endswith(state), f"{self.name} is {state}")


class Lab:
    def __init__(self, cluster):
        self.cluster = cluster
        self.on = cluster.administer
        self.puppet = Puppet(cluster)
        self._segments = set()

    def on_both(self, script):
        """The script has the host's number in $host, and the other's in $peer."""
        self.cluster.administer_each((1, 2), lambda h: f"host={h} peer={3 - h}; {script}")

    def plug(self, hosts=(1, 2), **segments):
        """Gives the hosts netdevs that are up: NAME=SEGMENT joins each to that switch."""
        new = set(segments.values()) - self._segments
        self._segments |= new
        lines = [f"link add segment{s} {GROUP} up type bridge mcast_snooping 0" for s in new]
        for host, (netdev, segment) in itertools.product(hosts, segments.items()):
            lines.append(
                f"link add to{host}{netdev} {GROUP} master segment{segment} up type veth"
                f" peer name {netdev} {GROUP} netns host{host}"
            )
        self.on(SWITCH, network.batch("ip", lines))
        raising = network.batch("ip", (f"link set {netdev} up" for netdev in segments))
        self.cluster.administer_each(hosts, lambda _: raising)

    def link(self, host, netdev, link_type="sefa"):
        link = Link(self.cluster, host, netdev, link_type)
        link.add()
        return link

    def links(self, netdev, link_type="sefa"):
        """One on each host, and active."""
        links = [self.link(host, netdev, link_type) for host in (1, 2)]
        for link in links:
            link.await_state("ACTIVE")
        return links

    def pair(self, family, netdev="eth1", subnet=1):
        """The simplest network: a netdev on each host, with an address and a link."""
        self.plug(**{netdev: subnet})
        self.on_both(f"ip address add {family.on(netdev, subnet, '$host')}")
        return self.links(netdev)

    def lose(self, percent, *hosts, netdev="eth1"):
        """The switch drops packets for these hosts, who see no change of carrier."""
        lines = (f"qdisc add dev to{host}{netdev} root netem loss {percent}%" for host in hosts)
        self.on(SWITCH, network.batch("tc", lines))

    def cut(self, *hosts, netdev="eth1"):
        self.lose(100, *hosts, netdev=netdev)

    def mend(self, *hosts, netdev="eth1"):
        lines = (f"qdisc delete dev to{host}{netdev} root" for host in hosts)
        self.on(SWITCH, network.batch("tc", lines))

    def reload_module(self):
        """Before the first link."""
        self.on(SWITCH, "rmmod sefa; modprobe sefa")

    def end(self, link):
        return End(self.puppet, link)

    def flow(self, source, target, kind="srd"):
        return Flow(self.puppet, source, target, kind)

    def tap(self, host, netdev):
        return Tap(self.puppet, host, netdev)

    def clear(self):
        """Much quicker than making the hosts anew. Links go with their netdevs."""
        self.cluster.kill_all()
        # Deleting an empty group is an error.
        script = f'ip link delete {GROUP} 2>/dev/null || [ -z "$(ip link show {GROUP})" ]'
        self.on(SWITCH, script)
        self.on_both(f'{script}; until [ -z "$(ls /sys/class/infiniband)" ]; do sleep 0.05; done')
