# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Links, profiles, limits, faults and explanations."""

import json
import re

import pytest

from harness.programs import BOTH_TYPES, on, run_test
from sefarun.cluster import NOBODY, ROOT
from sefarun.network import SWITCH
from sefarun.shell import Failure

pytestmark = [pytest.mark.cluster(link_type="efa"), pytest.mark.rebuilds]

QUERY = """
from pyverbs.providers.efa.efadv import EfaContext
context = EfaContext(name="efa_0")
print(hex(context.query_device().vendor_part_id), context.query_efa_device().device_caps)
"""
READ, RNR, SGID, WRITE, UNSOLICITED = (1 << bit for bit in range(5))


def setting(cluster, name):
    return cluster.run(f"cat /sys/class/infiniband/*/sefa/{name}").stdout.strip()


@pytest.mark.cluster(root="debian13")
def test_profiles(cluster):
    assert setting(cluster, "profile") == "efa3"
    wanted = {
        "efa0": 0,
        "efa1": READ | RNR | SGID,
        "efa2": READ | RNR | SGID | WRITE,
        "efa3": READ | RNR | SGID | WRITE | UNSOLICITED,
        "efa4": READ | RNR | SGID | WRITE | UNSOLICITED,
    }
    for profile, caps in wanted.items():
        cluster.set_device("profile", profile)
        found = cluster.run(["/usr/bin/python3", "-c", QUERY]).stdout.split()
        assert found == [f"0x{profile}", str(caps)]


def test_limits_are_hardwares_and_change_one_by_one(cluster):
    def limits():
        found = re.findall(r"\t(max_\w+):\s+(\d+)\n", cluster.run("ibv_devinfo -v").stdout)
        return {name: int(value) for name, value in found}

    hardware = {"max_qp": 256, "max_cq": 512, "max_pd": 256, "max_ah": 1024, "max_mr": 262144}
    hardware |= {"max_cqe": 32768, "max_qp_wr": 4096}
    expected = limits()
    assert expected | hardware == expected
    assert re.search(r"num_comp_vectors:\s+32\n", cluster.run("ibv_devinfo -v").stdout)
    for name, value in {"max_qp": 1000, "max_pd": 3, "max_cqe": 64, "max_sq_wr": 16}.items():
        cluster.set_device(name, value)
        expected[name.replace("sq_", "qp_")] = value
        assert limits() == expected
    cluster.set_device("profile", "efa3")
    assert limits() | hardware == limits()


@pytest.mark.parametrize("link", BOTH_TYPES)
def test_limits_are_enforced(cluster, link):
    for name in ("max_qp", "max_cq", "max_pd", "max_ah", "max_mr"):
        cluster.set_device(name, 5)
    run_test(cluster, "verbs-test", "five_of_each_and_no_more")


@pytest.mark.parametrize(
    ("name", "value", "allowed"),
    [
        ("profile", "efa9", "efa0, efa1, efa2, efa3, efa4"),
        ("max_qp", "0", "a number from 1 to 32768"),
        ("max_cqe", "1000", "a power of two from 1 to 32768"),
        ("max_tx_batch", "1", "0 for none, or a number from 2 to 32768"),
        ("sub_cqs", "9", "a number from 1 to 8"),
        ("polling_128", "2", "0 or 1"),
        ("link_speed", "0", "a number of Gb/s from 1 to 1600"),
        ("fault_loss", "31", "from 0 to 30"),
        ("fault_seed", "x", "a number from 0"),
        ("explain", "2", "0 or 1"),
    ],
)
def test_a_bad_value_is_refused_with_the_allowed_ones(cluster, name, value, allowed):
    before = setting(cluster, name)
    with pytest.raises(Failure, match=allowed):
        cluster.set_device(name, value, [1])
    assert setting(cluster, name) == before


@pytest.mark.parametrize("where", ["remote", "local"])
@pytest.mark.parametrize("link", BOTH_TYPES)
def test_faults(cluster, link, where):
    for fault in ("reorder", "pieces", "delay", "rnr", "loss"):
        run_test(cluster, "verbs-test", f"fault_{fault}", where)


@pytest.mark.parametrize(
    "where", [on("sefa-local", "local", link_type="sefa", give_up=3), on("efa-remote", "remote")]
)
def test_an_unresponsive_peer(cluster, where):
    run_test(cluster, "verbs-test", "fault_unresponsive", where)


@pytest.mark.parametrize("speed", [on("quick", kernel="6.12"), on("slow", kernel="debug")])
def test_the_ordering_example(cluster, speed):
    assert "always there" in cluster.run("data-then-flag").stdout
    cluster.set_device("fault_reorder", 50)
    failures = []
    for seed in (1, 2, 3, 4):
        cluster.set_device("fault_seed", seed)
        result = cluster.run("data-then-flag", check=False)
        assert result.returncode == 1
        failures.append(result.stdout)
        assert "always there" in cluster.run("data-then-flag --fix").stdout
    assert all("the flag came before its data" in failure for failure in failures)


def test_failures_are_explained_counted_and_traced(cluster):
    tracing = "/sys/kernel/tracing"
    cluster.administer(1, f"echo >{tracing}/trace; echo 1 >{tracing}/events/sefa/enable; dmesg -C")
    run_test(cluster, "verbs-test", "bad_lengths")
    assert "sefa:" not in cluster.administer(SWITCH, "dmesg")
    cluster.set_device("explain", 1)
    names = (
        "bad_remote_keys",
        "bad_local_keys",
        "bad_destinations",
        "regions_count_against_memlock",
    )
    for name in names:
        run_test(cluster, "verbs-test", name)
    cluster.administer(2, "bash -c 'echo nonsense >/dev/udp/192.0.2.1/4793'")
    log = cluster.administer(SWITCH, "dmesg --notime")
    trace = cluster.administer(1, f"echo 0 >{tracing}/events/sefa/enable; cat {tracing}/trace")
    for cause in (
        r"efa_1: QP \d+: refused a read .* the rkey ending in .. names no region",
        r"covers 4096 bytes, not 8 bytes at offset -1",
        r"names a region without REMOTE_READ access",
        r"efa_0: QP \d+: a send failed with status 5: the lkey",
        r"status 14: the responder has no AH for the requester",
        r"the qkey is not the QP's",
        r"would pass the memlock limit",
    ):
        assert re.search(cause, log), cause
    assert not re.search(r"qkey.*(1234|4660)", log + trace)
    for event in ("request_failed", "message_refused", "command_refused", "packet_dropped"):
        assert f"sefa_{event}:" in trace
    counters = cluster.counters(1)
    assert (counters["wr_err_no_remote_ah"], counters["rx_drop_malformed"]) == (1, 1)
    assert cluster.run("cat /sys/class/infiniband/*/hw_counters/reg_mr_err").stdout == "2\n"


def test_explanations_are_rate_limited(cluster):
    cluster.set_device("explain", 1)
    cluster.administer(SWITCH, "dmesg -C")
    run_test(cluster, "verbs-test", "a_flood_of_failures")
    assert 0 < cluster.administer(SWITCH, "dmesg").count("status 5") < 1000


@pytest.mark.cluster(link_type="none")
@pytest.mark.parametrize("kernel", [on("6.12"), on("6.1", kernel="6.1", full=True)])
def test_adding_a_link_loads_the_module(cluster, kernel):
    for link_type in ("sefa", "efa"):
        cluster.administer(SWITCH, "rmmod sefa")
        cluster.add_link(1, "first", link_type)
        cluster.add_link(1, "second", "efa")
        with pytest.raises(Failure, match="exists"):
            cluster.add_link(1, "first", link_type)
        cluster.run("rdma dev set first name renamed", user=ROOT)
        assert "PORT_ACTIVE" in cluster.run("ibv_devinfo -d renamed", user=NOBODY).stdout
        port = json.loads(cluster.run("rdma -j statistic show link renamed/1").stdout)[0]
        assert {"tx_bytes", "rdma_read_wrs", "retrans_pkts"} <= set(port)
        cluster.run("rdma link delete second", user=ROOT)
    cluster.administer(SWITCH, "rmmod sefa")
    assert (
        cluster.run("ls /sys/class/infiniband /sys/bus/platform/devices").stdout.count("efa") == 0
    )


def test_unloading_cannot_take_real_devices_along(cluster):
    """Those two calls remove every device that has our driver id, which real EFAs share."""
    symbols = cluster.administer(SWITCH, "nm -u $(modinfo -n sefa)").split()
    assert "ib_unregister_device" in symbols
    assert not {"ib_unregister_driver", "ib_unregister_device_queued"} & set(symbols)


@pytest.mark.cluster(link_type="none")
def test_a_taken_udp_port_is_named(cluster):
    hold = "import socket; s = socket.socket(type=2); s.bind(('', 4793)); print('held'); input()"
    cluster.start(["/usr/bin/python3", "-uc", hold]).wait_for("held")
    cluster.administer(SWITCH, "dmesg -n 1")
    with pytest.raises(Failure, match="in use"):
        cluster.add_link(1, "sefa0", "sefa")
    assert "UDP port 4793 is taken" in cluster.administer(SWITCH, "dmesg -n 5; dmesg")


@pytest.mark.cluster(link_type="sefa", rails=4)
def test_the_striped_write_example(cluster, tmp_path):
    target = cluster.start(["striped-write", "target", tmp_path / "names"], 2)
    cluster.run(["striped-write", "initiator", tmp_path / "names"])
    assert "over 4 rails" in target.wait().stdout
    assert all(cluster.counters(2, rail)["rdma_write_recv_bytes"] == 1 << 20 for rail in range(4))


@pytest.mark.cluster(link_type="sefa", settings=(("max_qp", "6"),))
def test_one_endpoint_lets_twice_as_many_processes_start(cluster):
    for endpoints, processes in ((1, 6), (2, 3)):
        started = []
        while not started or started[-1].wait_for("started|refused")[0] == "started":
            command = ["fabric-test", "holds_endpoints", endpoints]
            started.append(cluster.start(command, env={"FI_PROVIDER": "sefa"}))
        assert len(started) - 1 == processes
        cluster.kill_all()
