# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Counters, 64-bit ids, 128-byte polling, link speeds, and what hardware demands of a process."""

import re

import pytest

from harness.programs import (
    LOSSY,
    REPEAT,
    assert_no_object_is_left,
    cases_in,
    on,
    run_in_root,
    run_test,
)
from sefarun.network import SWITCH
from sefarun.shell import Failure

pytestmark = pytest.mark.cluster(link_type="efa")

EFA4 = (("profile", "efa4"), ("explain", "1"))
LIMITS = (("max_tx_batch", "4"), ("min_sq_wr", "4"), ("sub_cqs", "3"))
DEMANDS = (*LIMITS, ("link_speed", "400"), ("explain", "1"))
COUNTERS = cases_in("efa/comp_cntrs.c")
OTHER_KERNELS = [on(kernel, "remote", kernel=kernel, full=True) for kernel in ("6.1", "newest")]

CAUSES = {
    "a_flawed_wqe_fails_alone": (
        "a read failed with status 3: its WQE lacks the meta_desc bit",
        "has the meta_extension bit",
        "has the has_imm bit",
        "has the wrong phase",
        "lacks the first or the last bit",
        "lacks comp_req",
        "has a reserved bit set",
        "has a reserved field",
        "has a 64-bit request id",
        "has an lkey of more than 24 bits",
    ),
    "a_flawed_receive_fails_alone": ("the next receive lacks the first bit", "above an lkey"),
    "a_longer_batch_fails": ("one doorbell posted 5 WQEs, and the QP's max_batch is 4",),
    "a_library_that_ignores_a_limit_gets_no_context": ("ignores the device's min_sq_wr",),
}


def run_explained(cluster, name):
    if name in CAUSES:
        cluster.administer(SWITCH, "dmesg -C")
    run_test(cluster, "efa-test", name)
    if name in CAUSES:
        log = cluster.administer(SWITCH, "dmesg")
        assert [cause for cause in CAUSES[name] if cause not in log] == []


@pytest.mark.cluster(settings=EFA4)
@pytest.mark.parametrize("name", cases_in("efa/wqes.c"))
def test_hand_written_wqes(cluster, name):
    run_explained(cluster, name)


@pytest.mark.cluster(settings=DEMANDS)
@pytest.mark.parametrize("where", [on("usual"), *OTHER_KERNELS])
@pytest.mark.parametrize("name", cases_in("efa/demands.c"))
def test_demands(cluster, name, where):
    run_explained(cluster, name)


@pytest.mark.cluster(settings=EFA4)
@pytest.mark.parametrize("where", ["remote", on("local", full=True), *OTHER_KERNELS])
@pytest.mark.parametrize("name", [name for name in COUNTERS if not re.search("dmabuf|link", name)])
def test_counters(cluster, name, where):
    run_test(cluster, "efa-test", name, where)
    if "under_traffic" in name:
        assert_no_object_is_left(cluster)


@pytest.mark.full
@pytest.mark.rebuilds
@pytest.mark.cluster(settings=EFA4)
@pytest.mark.parametrize("where", ["remote", *OTHER_KERNELS])
def test_a_link_with_counters_is_deleted(cluster, where):
    run_test(cluster, "efa-test", "the_link_goes_under_traffic", where)


# Debian's 6.1 has no exporter.
@pytest.mark.cluster(settings=EFA4)
@pytest.mark.parametrize("where", ["remote", OTHER_KERNELS[1]])
def test_a_counter_in_a_dmabuf(cluster, where):
    run_test(cluster, "efa-test", "a_counter_in_a_dmabuf_outlives_its_exporter", where)


@pytest.mark.parametrize(
    "where",
    [
        on("local", settings=EFA4),
        on("lossy", settings=(("completion_counters", "1"),), mtu=1280, full=True, **LOSSY),
    ],
)
def test_counting_on_other_paths(cluster, where):
    run_test(cluster, "efa-test", COUNTERS[0], where)


@pytest.mark.rebuilds
@pytest.mark.cluster(settings=DEMANDS)
def test_link_speeds_and_a_new_profile(cluster):
    script = """
        cd /sys/class/infiniband/*/sefa
        for gbps in 10 50 100 200 400 800; do echo $gbps >link_speed; cat ../ports/1/rate; done
        echo 1 >polling_128
        echo efa4 >profile
        cat link_speed completion_counters request_ids_64 polling_128 max_tx_batch sub_cqs
    """
    output = cluster.administer(1, script)
    rates = ["25 1X EDR", "50 1X HDR", "100 4X EDR", "200 4X HDR", "400 8X HDR", "800 8X NDR"]
    assert [" ".join(rate) for rate in re.findall(r"(\d+) Gb/sec \((.*)\)", output)] == rates
    assert output.split()[-6:] == ["800", "1", "1", "0", "0", "1"]


@pytest.mark.full
@pytest.mark.rebuilds
@pytest.mark.cluster(root="debian13", settings=(("profile", "efa0"),))
def test_an_old_part_can_have_rdma(cluster):
    with pytest.raises(Failure, match="ibv_reg_mr"):
        run_in_root(cluster, "verbs-test", "reads")
    for name in ("rdma_read", "rdma_write"):
        cluster.set_device(name, 1)
    run_in_root(cluster, "verbs-test", "reads")
    cluster.set_device("profile", "efa1")
    for name in ("rdma_write", "unsolicited_write_recv"):
        cluster.set_device(name, 1)
    for name in cases_in("verbs/writes.c"):
        run_in_root(cluster, "verbs-test", name)


@pytest.mark.cluster(link_type="sefa")
def test_link_type_sefa_has_no_switches(cluster):
    for name in ("completion_counters", "sub_cqs"):
        log = cluster.administer(1, f"cd /sys/class/infiniband/*/sefa; echo 1 >{name} || dmesg")
        assert f"{name} is only for link type efa" in log


@pytest.mark.full
@pytest.mark.rebuilds
@pytest.mark.cluster(root="debian13", mtu=1280, **LOSSY)
def test_blocks_stay_whole_if_only_the_target_polls(cluster):
    cluster.set_device("polling_128", 1, [2])
    for name in cases_in("verbs/blocks.c"):
        if "knows_no_address" not in name:
            run_in_root(cluster, "verbs-test", name)


@pytest.mark.rebuilds
@pytest.mark.cluster(root="conda", settings=EFA4)
@pytest.mark.parametrize("kernel", [on("6.12", **REPEAT), OTHER_KERNELS[1]])
def test_rdma_core_65(cluster, kernel):
    cluster.set_device("polling_128", 1, [2])
    for name in cases_in("efa/newest.c", "efa/external_cq.c"):
        run_in_root(cluster, "efa-test", name)


@pytest.mark.parametrize(
    "library",
    [
        on(f"rdma-core-{release}", root=root, settings=settings, **REPEAT)
        for release, root, settings in (
            (44, "/", (("profile", "efa4"), *LIMITS)),
            (56, "debian13", (("profile", "efa4"), ("polling_128", "1"), *LIMITS)),
            (65, "conda", (("profile", "efa4"), *LIMITS)),
        )
    ],
)
def test_libefa_meets_every_demand(cluster, library):
    for name in cases_in("verbs/transfers.c", "verbs/queues.c", "verbs/errors.c"):
        # That one waits for the doorbell to be polled, which it never is under a batch limit.
        if name != "an_idle_device_runs_no_timer":
            run_in_root(cluster, "verbs-test", name)
