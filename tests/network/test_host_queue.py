# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""A sender whose own qdisc is the bottleneck."""

import itertools
import json

import pytest
from lab import IPV4

from sefarun.network import SWITCH

pytestmark = pytest.mark.cluster(link_type="none")

# The first cuts each batch into packets, and the second passes it whole.
BUCKETS = ["16kb", pytest.param("80kb", marks=pytest.mark.full)]
TCP_FLOW = """
import socket, sys
if sys.argv[1] == "1":
    with socket.create_connection((sys.argv[2], 5000)) as peer:
        peer.sendall(bytes(4 << 20))
        peer.shutdown(socket.SHUT_WR)
        peer.recv(1)
else:
    with socket.create_server(("", 5000)) as server:
        print("listening", flush=True)
        peer = server.accept()[0]
        while peer.recv(1 << 20):
            pass
"""


def slow_down(lab, bucket, queue, parent="root"):
    lab.on(
        1,
        f"tc qdisc add dev eth1 {parent} handle 1: tbf rate 100mbit burst {bucket} limit 1mb;"
        f" tc qdisc add dev eth1 parent 1:1 handle 2: {queue}",
    )


def long_path_and_short_queue(lab, bucket, parent="root"):
    """The path needs a window of several times the queue."""
    lab.on(SWITCH, "tc qdisc add dev to1eth1 root netem delay 100ms limit 10000")
    slow_down(lab, bucket, "bfifo limit 220kb", parent)


def drops(lab):
    return sum(qdisc["drops"] for qdisc in json.loads(lab.on(1, "tc -j -s qdisc show dev eth1")))


@pytest.mark.parametrize("bucket", BUCKETS)
def test_a_slow_qdisc_drops_nothing(lab, family, bucket):
    links = lab.pair(family)
    long_path_and_short_queue(lab, bucket)
    lab.flow(*links).stream(4)
    assert drops(lab) == 0
    assert links[0].counter("queue_full_events") > 0


@pytest.mark.full
def test_that_qdisc_overflows_without_back_pressure(lab):
    """A delay takes packets off their owner's account."""
    links = lab.pair(IPV4)
    lab.on(1, "tc qdisc add dev eth1 root handle 9: netem delay 10us")
    long_path_and_short_queue(lab, "16kb", "parent 9:1")
    lab.flow(*links).stream(4)
    assert drops(lab) > 0


@pytest.mark.full
@pytest.mark.parametrize("bucket", ["16kb", "80kb"])
def test_that_qdisc_drops_nothing_of_tcp_either(lab, bucket):
    lab.pair(IPV4)
    long_path_and_short_queue(lab, bucket)
    server = lab.cluster.start(["python3", "-c", TCP_FLOW, "2"], 2)
    server.wait_for("listening")
    lab.cluster.run(["python3", "-c", TCP_FLOW, "1", IPV4.address(1, 2)], 1)
    server.wait()
    assert drops(lab) == 0


@pytest.mark.full
@pytest.mark.rebuilds
@pytest.mark.cluster(kernel="6.12")
def test_fq_codel_does_not_reorder_the_paths(lab):
    """It would interleave them, so that a source port recurred with every few packets."""
    links = lab.pair(IPV4)
    slow_down(lab, "16kb", "fq_codel")
    flow, tap = lab.flow(*links), lab.tap(2, "eth1")
    batches = links[0].counter("tx_batches")
    flow.stream(2)
    ports = tap.take("in")
    changes = sum(port != before for before, port in itertools.pairwise(ports))
    assert 0 < changes <= links[0].counter("tx_batches") - batches < len(ports) / 4
    assert drops(lab) == 0


@pytest.mark.full
def test_the_module_unloads_while_its_packets_wait(lab):
    links = lab.pair(IPV4)
    slow_down(lab, "16kb", "bfifo limit 1mb")
    flow = lab.flow(*links)
    flow.stream(1)
    lab.on(1, "tc qdisc change dev eth1 root handle 1: tbf rate 64kbit burst 2kb limit 1mb")
    flow.post()
    lab.puppet.exit()
    lab.reload_module()
    assert lab.on(1, "ls /sys/class/infiniband") == ""


@pytest.mark.full
def test_delayed_packets_outlive_their_connection(lab):
    """netem holds them by a reference to their owner, which KASAN watches."""
    links = lab.pair(IPV4)
    lab.on(1, "tc qdisc add dev eth1 root netem delay 1ms")
    flow = lab.flow(*links)
    flow.stream(1)
    lab.on(1, "tc qdisc change dev eth1 root netem delay 8s")
    flow.post()
    lab.puppet.exit()
    assert json.loads(lab.on(1, "tc -j -s qdisc show dev eth1"))[0]["backlog"] > 0
    lab.reload_module()
    lab.on(1, "tc qdisc delete dev eth1 root")


def test_a_netdev_with_no_queue_holds_nothing_back(lab):
    links = lab.pair(IPV4)
    lab.flow(*links).stream(4)
    assert links[0].counter("queue_full_events") == 0
