# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What happens to a pair of hosts for each seed. Nothing here touches a cluster."""

import random
from dataclasses import dataclass, replace

from events.layouts import LAYOUTS, MTU, Layout
from sefarun import network
from sefarun.network import SWITCH

# Scripts, each with the host to run it on.
Scripts = tuple[tuple[int, str], ...]


@dataclass(frozen=True)
class Event:
    what: str
    begin: Scripts
    end: Scripts = ()
    # Events that change the same thing take turns.
    changes: str = ""
    # It ends only after the jobs have finished.
    lasts: bool = False
    start: float = 0
    seconds: float = 0

    def __str__(self):
        length = ", to the end" if self.lasts else f", for {self.seconds} s" if self.end else ""
        return f"at {self.start:.1f} s: {self.what}{length}"


@dataclass(frozen=True)
class Target:
    """A NIC, or all of a host's, and the dice for whatever else an event must choose."""

    dice: random.Random
    layout: Layout
    host: int
    nics: tuple[int, ...]

    def __str__(self):
        return f"host{self.host} {' and '.join(f'eth{nic}' for nic in self.nics)}"

    def each(self, line, host=None):
        """A script with the line for each NIC."""
        host = host or self.host
        return "".join(
            line.format(
                dev=f"eth{nic}",
                port=network.port(host, nic),
                address=self.layout.address(host, nic),
            )
            + "\n"
            for nic in self.nics
        )

    def on_hosts(self, line, hosts=None):
        return tuple((host, self.each(line, host)) for host in hosts or [self.host])

    def on_switch(self, line, hosts=None):
        return ((SWITCH, "".join(self.each(line, host) for host in hosts or [self.host])),)

    def configure(self, hosts=None):
        return tuple(
            (host, "".join(self.layout.configure(host, nic) for nic in self.nics))
            for host in hosts or [self.host]
        )

    def one_host_or_both(self):
        return self.dice.choice(
            (((self.host,), str(self)), (self.layout.hosts, f"{self} and peer"))
        )


def address_goes(target):
    begin = target.on_hosts("ip address delete {address} dev {dev}")
    return Event(f"no address on {target}", begin, target.configure(), "netdev")


def netdev_goes_down(target):
    begin = target.on_hosts("ip link set {dev} down")
    return Event(f"{target} down", begin, target.configure(), "netdev")


def routes_are_flushed(target):
    if target.layout.address(target.host, 0).version == 6:
        flush, kind = "ip -6 route flush dev {dev} root 2001:db8::/64", "metric 256"
    else:
        flush, kind = "ip route flush dev {dev}", "scope link src {address.ip}"
    connected = target.on_hosts(
        f"ip route append {{address.network}} dev {{dev}} proto kernel {kind}"
    )
    end = connected + target.configure()
    return Event(f"no routes by {target}", target.on_hosts(flush), end, "netdev")


def carrier_is_lost(target):
    begin, end = (target.on_switch(f"ip link set {{port}} {state}") for state in ("down", "up"))
    return Event(f"no carrier on {target}", begin, end, "carrier")


def network_drops_all(target):
    hosts, where = target.one_host_or_both()
    begin = target.on_switch("tc qdisc add dev {port} root netem loss 100%", hosts)
    end = target.on_switch("tc qdisc delete dev {port} root", hosts)
    return Event(f"the switch drops all to {where}", begin, end, "switch")


def firewall_closes(target):
    hook, match = target.dice.choice((("input", "iifname"), ("output", "oifname")))
    verdict = target.dice.choice(("drop", "reject", "reject with icmpx admin-prohibited"))
    chain = f"add chain inet events wall {{ type filter hook {hook} priority 0; }}"
    rules = target.each(f"add rule inet events wall {match} {{dev}} {verdict}")
    begin = ((target.host, f"nft 'add table inet events; {chain}\n{rules}'"),)
    end = ((target.host, "nft delete table inet events"),)
    return Event(f"firewall on {hook} of {target}: {verdict}", begin, end, "firewall")


def rank_is_stopped(target):
    """$RANKn are that rank's processes in all the jobs."""
    rank = target.layout.ranks.index((target.host, target.nics[0]))
    # A job that has died has none; that is for the verdict to report.
    begin, end = (((SWITCH, f"kill -{name} $RANK{rank} || true"),) for name in ("STOP", "CONT"))
    return Event(f"rank {rank} stopped", begin, end, "rank")


def network_is_poor(target):
    hosts, where = target.one_host_or_both()
    netem = target.dice.choice(
        (
            f"loss {target.dice.randint(1, 5)}%",
            f"delay {target.dice.randint(1, 40)}ms",
            "delay 5ms 5ms",
            "delay 10ms reorder 25%",
            "loss 2% duplicate 2% delay 2ms 2ms",
        )
    )
    begin = target.on_hosts(f"tc qdisc add dev {{dev}} root netem {netem}", hosts)
    end = target.on_hosts("tc qdisc delete dev {dev} root", hosts)
    return Event(f"{netem} from {where}", begin, end, "queue", lasts=target.dice.random() < 0.5)


def mtu_changes(target):
    """Hosts that disagree on it have a black hole between them, so that does not last."""
    target = replace(target, nics=tuple(target.layout.nics))
    hosts, where = target.one_host_or_both()
    mtu = target.dice.choice((1280, 1500, 4000))
    begin, end = (target.on_hosts(f"ip link set {{dev}} mtu {n}", hosts) for n in (mtu, MTU))
    return Event(f"MTU {mtu} on {where}", begin, end, "mtu", lasts=len(hosts) == 2)


def address_appears(target):
    """Which of these is better than the job's own depends on the layout."""
    target = replace(target, nics=target.nics[:1])
    hosts, where = target.one_host_or_both()
    form = target.dice.choice(
        ("169.254.7.{}/16", "2001:db8:7::{}/64", "203.0.113.{}/24", "192.0.2.2{:02}/24")
    )
    begin, end = (), ()
    for host in hosts:
        address = form.format(host)
        begin += target.on_hosts(f"ip address add {address} dev {{dev}}", [host])
        # It may have gone with the netdev's own address, or take that with it.
        end += target.on_hosts(f"ip address flush dev {{dev}} to {address.split('/')[0]}", [host])
    what = f"{form.format(target.host)} appears on {where}"
    return Event(what, begin, end + target.configure(hosts), lasts=True)


def neighbours_are_flushed(target):
    hosts, where = target.one_host_or_both()
    return Event(
        f"neighbours of {where} flushed", target.on_hosts("ip neigh flush dev {dev}", hosts)
    )


OUTAGES = (
    address_goes,
    netdev_goes_down,
    routes_are_flushed,
    carrier_is_lost,
    network_drops_all,
    firewall_closes,
    rank_is_stopped,
)
CHANGES = (network_is_poor, mtu_changes, address_appears, neighbours_are_flushed)


@dataclass(frozen=True)
class Series:
    seed: int
    layout: Layout
    # The jobs send nothing until the events are over.
    idle: bool
    events: tuple[Event, ...]

    def __str__(self):
        head = f"seed {self.seed}: {self.layout.name}, {'idle' if self.idle else 'busy'}"
        return "\n    ".join((head, *map(str, self.events)))

    def steps(self):
        """The time and the scripts of each, in order, but for the ends of the events that last."""
        steps = [(event.start, event.begin) for event in self.events]
        steps += [(e.start + e.seconds, e.end) for e in self.events if e.end and not e.lasts]
        return sorted(steps, key=lambda step: step[0])

    def last_steps(self):
        return [event.end for event in self.events if event.lasts]


def series_of(seed):
    dice = random.Random(seed)
    layout = LAYOUTS[seed % len(LAYOUTS)]
    kinds = dice.choices(OUTAGES, k=dice.randint(1, 2)) + dice.sample(CHANGES, dice.randint(1, 2))
    events, free_at = [], {}
    for number, kind in enumerate(kinds):
        nics = dice.choice((tuple(layout.nics), (dice.choice(layout.nics),)))
        event = kind(Target(dice, layout, dice.choice(layout.hosts), nics))
        shortest, longest = (0.1, 3)
        if not number:
            # Past link type efa's give-up time, and past the life of an idle connection.
            shortest, longest = dice.choices(((0.1, 3), (11, 18), (32, 40)), (70, 27, 3))[0]
        start = max(dice.uniform(0, 3), free_at.get(event.changes, 0))
        events.append(
            replace(event, start=start, seconds=round(dice.uniform(shortest, longest), 1))
        )
        if event.changes:
            free_at[event.changes] = start + events[-1].seconds + 0.1
    events.sort(key=lambda event: event.start)
    return Series(seed, layout, dice.random() < 0.2, tuple(events))
