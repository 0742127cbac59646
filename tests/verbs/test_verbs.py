# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Runs the TESTs of verbs-test, on each link type and kind of link that they apply to."""

import re
from pathlib import Path

import pytest

from harness.programs import LOSSY, MOSTLY_ONE_TYPE, REPEAT, cases_in, on, run_in_root, run_test
from sefarun import roots
from sefarun.architectures import ARM64
from sefarun.cluster import ROOT
from sefarun.paths import CHECKOUT
from sefarun.shell import run

TRANSFERS = cases_in("verbs/transfers.c")
ALL_FAULTS = tuple((f"fault_{name}", "20") for name in ("reorder", "delay", "rnr", "loss"))


@pytest.mark.parametrize(
    "where",
    [
        on("sefa-remote", "remote"),
        on("sefa-local", "local", full=True),
        on("efa-remote", "remote", link_type="efa"),
        on("efa-local", "local", link_type="efa", full=True),
        on("sefa-6.1", "remote", kernel="6.1", full=True),
        on("efa-6.1", "remote", link_type="efa", kernel="6.1", full=True),
        on("sefa-newest", "remote", kernel="newest", full=True),
        on("efa-newest", "remote", link_type="efa", kernel="newest", full=True),
        on("sefa-rdma-core-65", "remote", root="conda", **REPEAT),
        on("efa-rdma-core-56", "remote", link_type="efa", root="debian13", **REPEAT),
        on("efa-rdma-core-65", "remote", link_type="efa", root="conda", **REPEAT),
    ],
)
@pytest.mark.parametrize("name", TRANSFERS + cases_in("verbs/queues.c", "verbs/errors.c"))
def test_on_a_clean_link(cluster, name, where):
    run_in_root(cluster, "verbs-test", name, where)


@pytest.mark.parametrize(
    "where",
    [
        on("sefa-remote", "remote"),
        on("sefa-local", "local"),
        on("efa-rdma-core-56", "remote", link_type="efa", root="debian13"),
        on("efa-rdma-core-65", "remote", link_type="efa", root="conda", full=True),
    ],
)
@pytest.mark.parametrize("name", cases_in("verbs/writes.c"))
def test_writes(cluster, name, where):
    run_in_root(cluster, "verbs-test", name, where)


@pytest.mark.parametrize("name", cases_in("verbs/batches.c"))
def test_batches(cluster, name):
    run_test(cluster, "verbs-test", name, "remote")


DMABUF = cases_in("verbs/dmabuf.c")


@pytest.mark.parametrize(
    "where",
    [
        on("sefa-remote", "remote", kernel="debug"),
        on("efa-remote", "remote", link_type="efa"),
        on("sefa-local", "local", full=True),
        on("sefa-newest", "remote", kernel="newest", full=True),
        on("efa-newest", "remote", link_type="efa", kernel="newest", full=True),
        on("sefa-rdma-core-65", "remote", root="conda", **REPEAT),
        on("efa-rdma-core-65", "remote", link_type="efa", root="conda", **REPEAT),
    ],
)
@pytest.mark.parametrize("name", [name for name in DMABUF if not name.startswith("native")])
def test_dmabuf(cluster, name, where):
    if cluster.config.arch == ARM64 and "system_heap" in name:
        kernel = cluster.kernel
        if "\nCONFIG_DMABUF_HEAPS_SYSTEM=" not in kernel.configuration():
            pytest.skip(f"Linux {kernel.release} has no system heap")
    run_in_root(cluster, "verbs-test", name, where)


@pytest.mark.parametrize("name", [name for name in DMABUF if name.startswith("native")])
def test_native_dmabuf(cluster, name):
    run_test(cluster, "verbs-test", name, "remote")


ENDINGS = cases_in("verbs/endings.c")


@pytest.mark.rebuilds
@pytest.mark.parametrize(
    "link",
    [
        on("sefa"),
        on("efa", link_type="efa", root="debian13", full=True),
        on("sefa-1500", mtu=1500, full=True),
    ],
)
@pytest.mark.parametrize("name", [name for name in ENDINGS if "queued" in name])
def test_no_later_byte_leaves(cluster, name, link):
    run_in_root(cluster, "verbs-test", name, "remote")


@pytest.mark.parametrize(
    "where",
    [on("sefa-remote", "remote"), on("sefa-local", "local"), on("efa", "remote", link_type="efa")],
)
@pytest.mark.parametrize("name", [name for name in ENDINGS if "queued" not in name])
def test_races_with_a_flush(cluster, name, where):
    run_test(cluster, "verbs-test", name, where)


@pytest.mark.cluster(mtu=1280, **LOSSY)
@pytest.mark.parametrize("name", cases_in("verbs/blocks.c"))
def test_blocks_stay_whole(cluster, name):
    run_test(cluster, "verbs-test", name)


@pytest.mark.full
@pytest.mark.cluster(link_type="efa", root="conda")
def test_the_newest_libefa_uses_128_byte_wqes(cluster):
    run_in_root(cluster, "verbs-test", "the_longest_inline_send_and_write", "80")


@pytest.mark.full
@pytest.mark.parametrize("release", [57, 59, 63, 64])
def test_other_private_abis(own_vm, tmp_path, release):
    """The first and last release of each that lies between Debian's and conda-forge's newest."""
    prefix = roots.conda("conda-verbs", f"rdma-core={release}")
    names = " ".join([*TRANSFERS, "writes", "bad_remote_keys"])
    script = f"for name in {names}; do verbs-test $name short; done; ldd $(which verbs-test)"
    command = [CHECKOUT / "scripts/sefa-run", "--root", prefix, "--timeout", "300", "--", "sudo"]
    output = run(*command, "sh", "-ec", script, cwd=tmp_path)
    assert output.count("passed ") == len(TRANSFERS) + 2
    assert f"{prefix}/lib/libibverbs.so" in output


@pytest.mark.parametrize(
    "where", [on("remote"), on("local"), on("6.1", "remote", kernel="6.1", full=True)]
)
@pytest.mark.parametrize("name", cases_in("verbs/fast_mrs.c"))
def test_fast_mrs(cluster, name, where):
    run_test(cluster, "verbs-test", name, where)


@pytest.mark.parametrize("where", [on("remote"), on("local", full=True)])
@pytest.mark.parametrize("name", cases_in("verbs/growth.c"))
def test_a_send_queue_that_grows(cluster, name, where):
    run_test(cluster, "verbs-test", name, where)


@pytest.mark.parametrize("where", ["remote", "local"])
@pytest.mark.parametrize("name", cases_in("verbs/native.c"))
def test_native(cluster, name, where):
    run_test(cluster, "verbs-test", name, where)


@pytest.mark.parametrize(
    "link",
    [
        on("lossy-1280", mtu=1280, **LOSSY),
        on("lossy-ipv6-1280", ipv6=True, mtu=1280, full=True, **LOSSY),
        on("ipv6", ipv6=True, full=True),
        on("1500", mtu=1500, full=True),
        on("faults", settings=ALL_FAULTS),
    ],
)
@pytest.mark.parametrize("name", [*TRANSFERS, "writes"])
def test_on_other_links(cluster, name, link):
    run_test(cluster, "verbs-test", name, "short")
    snmp = cluster.run("grep -h '^Ip:\\|Ip6FragCreates' /proc/net/snmp /proc/net/snmp6").stdout
    names, values, ipv6 = (line.split() for line in snmp.splitlines())
    assert (values[names.index("FragCreates")], ipv6[1]) == ("0", "0")


@pytest.mark.cluster(link_type="none")
@pytest.mark.parametrize("types", [("sefa", "efa"), ("efa", "sefa")], ids="-to-".join)
def test_the_link_types_talk_to_each_other(cluster, types):
    for host, link_type in enumerate(types, 1):
        cluster.add_link(host, f"mixed{host}", link_type)
    for name in [*TRANSFERS, "bad_remote_keys"]:
        run_test(cluster, "verbs-test", name, "short")


# Those that tear something down always run on the debug kernel.
OUTAGES = [
    on(name, kernel="debug") if re.search("deleted|moves|restarts|goes_down", name) else name
    for name in cases_in("verbs/outages.c")
]


@pytest.mark.rebuilds
@pytest.mark.parametrize("link", MOSTLY_ONE_TYPE)
@pytest.mark.parametrize("name", OUTAGES)
def test_outage(cluster, name, link):
    run_test(cluster, "verbs-test", name)


@pytest.mark.cluster(mtu=1280, **LOSSY)
def test_five_operations_through_pyverbs(cluster):
    script = Path(__file__).with_name("five_operations.py")
    assert len(cluster.run(["/usr/bin/python3", script], user=ROOT).stdout.split()) == 5
