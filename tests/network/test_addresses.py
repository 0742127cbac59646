# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Which address is a link's GID, and when that changes."""

import time

import pytest
from lab import GROUP, IPV4, IPV6
from puppet import Flow, Puppet, until

from harness.programs import on

pytestmark = pytest.mark.cluster(link_type="none")

# From the worst to the best. A temporary IPv6 address would come third.
RANKED = ["fe80::5/64", "169.254.0.5/16", "fd00:1::5/64", "198.19.1.5/24"]
GIVE_UP = 2
RENUMBERING_DELAY = 5


def bare(address):
    return address.partition("/")[0]


def lone_netdev(lab, *addresses, name="eth1"):
    """On host 1, with these addresses and no other."""
    lab.on(
        1,
        f"ip link add {name} {GROUP} type dummy; ip link set {name} addrgenmode none;"
        f"ip link set {name} up;"
        + "".join(f"ip address add {address} dev {name};" for address in addresses),
    )


@pytest.mark.parametrize(
    "link_type",
    [
        on("sefa"),
        on("efa", full=True),
        # Its RDMA core reads the GID again only after a GID_CHANGE event.
        on("sefa-6.1", "sefa", kernel="6.1", full=True),
        on("efa-6.1", "efa", kernel="6.1", full=True),
    ],
)
def test_a_link_older_than_its_addresses_takes_each_better_one(lab, link_type):
    lone_netdev(lab)
    link = lab.link(1, "eth1", link_type)
    end = lab.end(link)
    end.ask("destroy_qp")
    assert (link.gid(), link.read("ports/1/state")) == ("::", "1: DOWN")
    for address in RANKED:
        lab.on(1, f"ip address add {address} dev eth1")
        link.await_gid(bare(address))
        assert end.gid() == bare(address)
    link.await_state("ACTIVE")


@pytest.mark.full
@pytest.mark.parametrize("best", [1, 2, 3])
def test_the_best_address_wins_in_any_order(lab, best):
    addresses = RANKED[: best + 1]
    lone_netdev(lab, *addresses, name="last")
    assert lab.link(1, "last").gid() == bare(RANKED[best])
    lab.on(1, "ip link delete last")

    lone_netdev(lab, RANKED[best])
    link = lab.link(1, "eth1")
    lab.on(1, "".join(f"ip address add {address} dev eth1;" for address in addresses[:-1]))
    link.assert_gid_stays(bare(RANKED[best]))


@pytest.mark.full
def test_a_temporary_address_loses_to_the_one_that_it_was_made_from(lab):
    lab.plug([1], eth1=1)
    lab.on(
        1,
        "echo 2 >/proc/sys/net/ipv6/conf/eth1/use_tempaddr; ip address add 169.254.0.5/16 dev eth1;"
        "ip address add fd00:1::5/64 dev eth1 mngtmpaddr",
    )
    assert lab.on(1, "ip -6 address show dev eth1 temporary")
    assert lab.link(1, "eth1").gid() == "fd00:1::5"


@pytest.mark.full
def test_a_duplicate_address_is_not_kept(lab):
    """With duplicate address detection, which the cluster's hosts otherwise lack."""
    lab.plug(eth1=1)
    lab.on(2, f"ip address add {IPV6.on('eth1', 1, 5)}")
    lab.on(1, "echo 1 >/proc/sys/net/ipv6/conf/eth1/accept_dad")
    link = lab.link(1, "eth1")
    lab.on(1, f"ip address add {IPV6.on('eth1', 1, 5)}")
    until(lambda: lab.on(1, "ip -6 address show dev eth1 dadfailed"), "the duplicate is found")
    lab.on(1, f"ip address add {IPV6.on('eth1', 1, 1)}")
    link.await_gid(IPV6.address(1, 1))
    link.await_state("ACTIVE")
    # While Linux holds the duplicate, it ignores the neighbour that really has that address.
    lab.on(1, f"ip address delete {IPV6.on('eth1', 1, 5)}")
    lab.flow(link, lab.link(2, "eth1")).exchange()


@pytest.mark.full
def test_what_takes_over_from_an_address_that_has_gone(lab, family):
    """With no QP, an equal one does at once, and a worse one after a few seconds."""
    lone_netdev(lab, "169.254.0.5/16")
    lab.on(1, f"ip address add {family.on('eth1', 2, 1)}")
    link = lab.link(1, "eth1")
    lab.on(1, f"ip address add {family.on('eth1', 1, 1)}")
    link.assert_gid_stays(family.address(2, 1))
    lab.on(1, f"ip address delete {family.on('eth1', 2, 1)}")
    link.await_gid(family.address(1, 1))

    began = time.monotonic()
    lab.on(1, f"ip address delete {family.on('eth1', 1, 1)}")
    link.await_gid("169.254.0.5")
    assert time.monotonic() - began >= RENUMBERING_DELAY
    link.await_state("ACTIVE")


def test_a_qp_keeps_a_routable_gid(lab):
    """Its process may have told others the GID."""
    lone_netdev(lab, "fe80::5/64")
    link = lab.link(1, "eth1")
    end = lab.end(link)
    lab.on(1, f"ip address add {IPV6.on('eth1', 1, 1)}")
    link.await_gid(IPV6.address(1, 1))
    lab.on(1, f"ip address add {IPV4.on('eth1', 1, 1)}")
    link.assert_gid_stays(IPV6.address(1, 1))
    end.ask("destroy_qp")
    link.await_gid(IPV4.address(1, 1))

    lab.end(link)
    link.set("give_up", GIVE_UP)
    began = time.monotonic()
    lab.on(1, f"ip address add {IPV4.on('eth1', 2, 1)}; ip address delete {IPV4.on('eth1', 1, 1)}")
    link.await_gid(IPV4.address(2, 1))
    assert time.monotonic() - began >= GIVE_UP


@pytest.mark.full
def test_a_better_address_waits_for_the_job_to_end(lab):
    """The job runs on fe80:: addresses, which only its address handles keep."""
    lab.plug(eth1=1)
    links = lab.links("eth1")
    before, job = links[0].gid(), Puppet(lab.cluster)
    flow = Flow(job, *links)
    flow.exchange()
    lab.on_both(f"ip address add {IPV4.on('eth1', 1, '$host')}")
    links[0].assert_gid_stays(before)
    flow.exchange()
    job.exit()
    for link in links:
        link.await_gid(IPV4.address(1, link.host))
    lab.flow(*links).exchange()


@pytest.mark.parametrize(
    "host", [pytest.param(1, id="sender", marks=pytest.mark.full), pytest.param(2, id="receiver")]
)
def test_an_address_that_comes_back_costs_only_a_pause(lab, family, host):
    """The netdev has its fe80:: address throughout, and gains others."""
    links = lab.pair(family)
    link, flow = links[host - 1], lab.flow(*links)
    flow.exchange()
    own = family.on("eth1", 1, host)
    delete, add = f"ip address delete {own}", f"ip address replace {own}"
    for going, returning in (
        (delete, add),
        ("ip link set eth1 down", f"ip link set eth1 up; {add}"),
        (f"ip address add 169.254.0.5/16 dev eth1; {delete}", add),
        (f"ip address add {family.on('eth1', 2, host)}; sleep 0.2; {delete}", add),
    ):
        lab.on(host, going)
        # IPv6 sends from an address that has gone, so the batch may arrive.
        flow.post()
        link.assert_gid_stays(family.address(1, host))
        lab.on(host, returning)
        flow.finish()


@pytest.mark.full
def test_a_job_does_not_keep_the_gid_of_a_host_that_was_renumbered(lab, family):
    """The new address was never beside the old one, so the give-up time is not awaited."""
    links = lab.pair(family)
    lab.flow(*links).exchange()
    lab.on(2, f"ip address delete {family.on('eth1', 1, 2)}; sleep 0.2")
    lab.on(2, f"ip address add {family.on('eth1', 1, 77)}")
    links[1].await_gid(family.address(1, 77))
    lab.flow(*links).exchange()


def test_choosing_an_address(lab):
    links = lab.pair(IPV4)
    link, sibling = links[0], lab.link(1, "eth1", "efa")
    assert link.read("sefa/address") == "auto"
    # A choice does not wait for QPs to go.
    lab.end(link)

    for each in links:
        each.set("address", IPV6.address(1, each.host))
    link.await_state("DOWN")
    assert sibling.read("sefa/address") == IPV6.address(1, 1)
    lab.on_both(f"ip address add {IPV6.on('eth1', 1, '$host')}")
    for each in (*links, sibling):
        each.await_gid(IPV6.address(1, each.host))
        each.await_state("ACTIVE")
    lab.flow(*links).exchange()

    lab.on(1, f"ip address add {IPV4.on('eth1', 1, 101)}")
    sibling.set("address", IPV4.address(1, 101))
    assert (link.read("sefa/address"), link.gid()) == (IPV4.address(1, 101),) * 2


@pytest.mark.full
def test_what_the_address_file_takes(lab):
    lone_netdev(lab, "fd00:1::a/64", "198.19.1.5/24")
    link = lab.link(1, "eth1")
    link.set("address", "FD00:1:0::A")
    for nonsense in (
        *("", "eth0", "198.19.1", "198.19.1.256", "198.19.1.5 198.19.1.6", "fd00::1::a"),
        *("0.0.0.0", "::", "224.0.0.1", "255.255.255.255", "ff02::1"),
    ):
        assert "Invalid argument" in link.refusal("address", nonsense)
    assert (link.read("sefa/address"), link.gid()) == ("fd00:1::a",) * 2
    link.set("address", "auto")
    assert link.read("sefa/address") == "auto"
    link.await_gid("198.19.1.5")
