# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Requests wait the give-up time for a silent network, but not for a peer that has gone."""

import time

import pytest
from lab import IPV4
from puppet import ABORTED, BAD_QP, UNREACHABLE, UNRESPONSIVE, Flow, Puppet

pytestmark = pytest.mark.cluster(link_type="none")

EFA_GIVE_UP = 10
# An idle connection is freed after 60 s.
PAST_IDLE_EXPIRY = 75


@pytest.mark.full
def test_the_setting(lab):
    lab.plug([1], eth1=1)
    native, efa = lab.link(1, "eth1"), lab.link(1, "eth1", "efa")
    assert (native.read("sefa/give_up"), efa.read("sefa/give_up")) == ("925", str(EFA_GIVE_UP))
    for value in ("1", "86400"):
        native.set("give_up", value)
        assert native.read("sefa/give_up") == value
    for nonsense in ("0", "86401", "-1", "1.5", "5m", "", "4294967297"):
        assert "Invalid argument" in native.refusal("give_up", nonsense)
    assert (native.read("sefa/give_up"), efa.read("sefa/give_up")) == ("86400", str(EFA_GIVE_UP))


def deliver_unacknowledged(lab, flow):
    """Leaves both directions cut, with a batch that has arrived and will be sent again."""
    flow.exchange()
    lab.cut(1)
    flow.post()
    flow.take_delivery()
    lab.cut(2)


def test_sefa_outlasts_an_outage_that_efa_on_the_same_netdev_does_not(lab, family):
    links = lab.pair(family)
    arrived, waiting, backward = lab.flow(*links), lab.flow(*links), lab.flow(*links[::-1])
    efa = lab.flow(*lab.links("eth1", "efa"))
    efa.exchange()

    began = time.monotonic()
    deliver_unacknowledged(lab, arrived)
    for flow in (waiting, efa, backward):
        flow.post()
    assert efa.statuses() == {UNRESPONSIVE}
    assert time.monotonic() - began >= EFA_GIVE_UP
    time.sleep(1)
    lab.mend(1, 2)
    for flow in (arrived, waiting, backward):
        flow.finish()
    efa.exchange()


@pytest.mark.full
def test_an_outage_longer_than_an_idle_connection_lives(lab):
    """Host 2 has nothing to send, and must still know what it has received."""
    links = lab.pair(IPV4)
    arrived, late = lab.flow(*links), lab.flow(*links)
    # On this network both ends are idle, and on the next they have never spoken.
    idle, first = lab.flow(*lab.pair(IPV4, "eth2", 2)), lab.flow(*lab.pair(IPV4, "eth3", 3))
    idle.exchange()

    deliver_unacknowledged(lab, arrived)
    for netdev in ("eth2", "eth3"):
        lab.cut(1, 2, netdev=netdev)
    first.post()
    time.sleep(PAST_IDLE_EXPIRY)
    late.post()
    idle.post()
    for netdev in ("eth1", "eth2", "eth3"):
        lab.mend(1, 2, netdev=netdev)
    for flow in (arrived, late, idle, first):
        flow.finish()


def test_a_short_give_up_time(lab, family):
    links = lab.pair(family)
    flow = lab.flow(*links)
    links[0].set("give_up", 1)
    lab.cut(1, 2)
    began = time.monotonic()
    flow.post()
    assert flow.statuses() == {UNREACHABLE}
    assert time.monotonic() - began >= 1
    links[0].set("give_up", 925)
    lab.mend(1, 2)
    flow.exchange()

    links[0].set("give_up", 1)
    lab.cut(1, 2)
    flow.post()
    assert flow.statuses() == {UNRESPONSIVE}
    links[0].set("give_up", 925)
    lab.mend(1, 2)
    flow.exchange()


def test_a_closed_qp_and_a_deleted_link_are_reported_at_once(lab, family):
    links = lab.pair(family)
    flow = lab.flow(*links)
    flow.exchange()
    flow.receiver.ask("destroy_qp")
    flow.post()
    assert flow.statuses() == {BAD_QP}

    links[1].delete()
    flow.post()
    assert flow.statuses() <= {ABORTED, UNREACHABLE}
    flow.post()
    assert flow.statuses() == {UNREACHABLE}


@pytest.mark.full
def test_a_link_that_was_deleted_during_an_outage_is_reported_after_it(lab, family):
    links = lab.pair(family)
    flow = lab.flow(*links)
    flow.exchange()
    lab.cut(1, 2)
    flow.stall()
    links[1].delete()
    lab.mend(1, 2)
    statuses = flow.statuses()
    assert ABORTED in statuses
    assert statuses <= {ABORTED, UNREACHABLE}


@pytest.mark.full
@pytest.mark.parametrize("has_another", [True, False], ids=["another-link", "icmp"])
def test_a_host_says_that_it_has_no_such_link(lab, family, has_another):
    # Sockets may linger from earlier tests.
    lab.reload_module()
    links = lab.pair(family)
    if has_another:
        lab.pair(family, "eth2", 2)
    flow = lab.flow(*links)
    links[1].delete()
    flow.post()
    assert flow.statuses() == {UNREACHABLE}


def test_a_new_job_does_not_inherit_a_dead_connection(lab, family):
    links = lab.pair(family)

    def run_job():
        job = Puppet(lab.cluster)
        Flow(job, *links).exchange()
        job.exit()

    run_job()
    links[1].delete()
    links[1].add()
    run_job()

    # Host 1 does not hear that the link has gone.
    lab.cut(1)
    links[1].delete()
    links[1].add()
    lab.mend(1)
    run_job()
