# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Stock tools and test suites, unmodified, on both link types."""

import gzip
import re
from pathlib import Path

import pytest

from harness.programs import REPEAT, SHUFFLE, on
from sefarun import foreign, roots
from sefarun.cluster import ROOT

PERFTEST_PORT = 18515
# The newest part that Debian 12's perftest knows.
EFA1 = (("profile", "efa1"),)


def unpack_suite(cluster, directory):
    root = roots.find(cluster.config.root, cluster.config.arch)
    top = root.path if root else foreign.system(cluster.config.arch) or Path("/")
    (directory / "tests").mkdir()
    for source in (top / "usr/share/doc/rdma-core/tests").iterdir():
        if source.is_file():
            data = source.read_bytes()
            data = gzip.decompress(data) if source.suffix == ".gz" else data
            (directory / "tests" / source.name.removesuffix(".gz")).write_bytes(data)


def run_suite(cluster, directory, modules):
    """Returns the number of passes, and the reasons for the skips."""
    unpack_suite(cluster, directory)
    # Some tests pick random flags, and skip if EFA lacks one of them.
    runner = str(directory / "tests/run_tests.py")
    seeded = f"import random, runpy; random.seed(1); runpy.run_path({runner!r}, None, '__main__')"
    command = ["/usr/bin/python3", "-c", seeded, "-v", "--dev", cluster.device(1)]
    command += [f"tests.test_{module}" for module in modules]
    report = cluster.run(command, user=ROOT, directory=directory / "tests", timeout=900).stderr
    skips = re.findall(r"(?m)skipped ['\"](.*)['\"]$", report)
    return int(re.search(r"Ran (\d+) tests", report)[1]) - len(skips), skips


@pytest.mark.parametrize(
    "passes",
    [
        on("debian12", 16, link_type="efa", full=True),
        on("debian13", 20, link_type="efa", root="debian13"),
        on("debian12-6.1", 16, link_type="efa", kernel="6.1", full=True),
        on("debian13-6.1", 20, link_type="efa", root="debian13", kernel="6.1", full=True),
    ],
)
def test_pyverbs_efa_suite(cluster, tmp_path, passes):
    before = cluster.counters(1)
    assert run_suite(cluster, tmp_path, ["efadv", "efa_srd"]) == (passes, [])
    after = cluster.counters(1)
    assert all(after[name] > before[name] for name in ("recv_bytes", "rdma_read_bytes"))


GENERIC = ["addr", "cq", "cq_events", "cqex", "device", "fork", "mr", "pd", "qp", "qpex"]
GENERIC += ["relaxed_ordering"]
# "Extended QP" is RC or XRC here, and "extended attrs" are creation flags and TSO.
NOT_ON_EFA = re.compile(
    r"\b(RC|UC|RAW) QP|QP type 2|XRCD|Extended QP|UD QP with(out)? extended attrs|RoCE|gid indices"
    r"|/dev/dri|Device memory|memory window|MW access|access (flags (18|258)|\(9\))|Resize CQ"
)


@pytest.mark.parametrize(
    "passes",
    [
        on("efa-debian12", 45, link_type="efa", full=True),
        on("sefa-debian12", 45),
        on("efa-debian13", 46, link_type="efa", root="debian13", full=True),
        on("sefa-debian13", 46, root="debian13", **REPEAT),
        on("efa-6.1", 45, link_type="efa", kernel="6.1", full=True),
        on("sefa-6.1", 45, kernel="6.1", full=True),
    ],
)
def test_pyverbs_generic_suite(cluster, tmp_path, passes):
    passed, skips = run_suite(cluster, tmp_path, GENERIC)
    assert [reason for reason in skips if not NOT_ON_EFA.search(reason)] == []
    assert passed == passes


def perftest(cluster, tool, options, counter, least):
    """Both ends can count the traffic."""
    command = f"{tool} -F -x 0 {options}"
    before = cluster.counters(1)[counter]
    output = cluster.run_pair(command, f"{command} host2", PERFTEST_PORT).stdout
    assert re.search(r"(?m)^ *\d+\s+\d+\s+[\d.]+\s+[\d.]+", output)
    assert cluster.counters(1)[counter] - before >= least


SRD_RUNS = {
    "ib_send_lat": ("-s 8 -n 500", "send_bytes", 8 * 500),
    "ib_send_bw": ("-s 4096 -n 2000", "send_bytes", 4096 * 2000),
    "ib_read_bw": ("-s 1048576 -n 30", "rdma_read_bytes", 30 << 20),
    "ib_write_bw": ("-s 1048576 -n 30", "rdma_write_bytes", 30 << 20),
}


@pytest.mark.parametrize(
    "link",
    [
        on("debian12", link_type="efa", settings=EFA1, full=True),
        on("debian12-6.1", link_type="efa", settings=EFA1, kernel="6.1", full=True),
    ],
)
@pytest.mark.parametrize("tool", ["ib_send_lat", "ib_send_bw", "ib_read_bw"])
def test_perftest_of_debian_12(cluster, tool, link):
    options, counter, least = SRD_RUNS[tool]
    perftest(cluster, tool, f"-c SRD {options}", counter, least)


@pytest.mark.parametrize(
    "link",
    [
        on("6.12", link_type="efa", root="debian13"),
        on("6.1", link_type="efa", root="debian13", kernel="6.1", full=True),
    ],
)
@pytest.mark.parametrize("tool", SRD_RUNS)
def test_perftest_of_debian_13(cluster, tool, link):
    options, counter, least = SRD_RUNS[tool]
    perftest(cluster, tool, f"-c SRD {options}", counter, least)


@pytest.mark.parametrize(
    "link",
    [
        on("1.17", link_type="efa"),
        on("2.1", link_type="efa", root="debian13", full=True),
        on("1.17-6.1", link_type="efa", kernel="6.1", full=True),
        on("2.1-6.1", link_type="efa", root="debian13", kernel="6.1", full=True),
        on("2.6", link_type="efa", root="conda", **REPEAT),
        on("2.6-6.1", link_type="efa", root="conda", kernel="6.1", full=True),
    ],
)
@pytest.mark.parametrize("kind", ["rdm", "dgram"])
def test_fi_pingpong_on_the_efa_provider(cluster, kind, link):
    # From 2.1 on, the first fabric is efa-direct, which has only short messages. conda-forge has
    # no such program, and Debian 12's, which stands in for it, cannot ask for another fabric.
    long_messages = kind == "rdm" and cluster.config.root != "conda"
    fabric = "-f efa" if long_messages and cluster.config.root != "/" else ""
    command = f"fi_pingpong -p efa {fabric} -e {kind} -c -I 10"
    before = cluster.counters(1)["rx_bytes"]
    output = cluster.run_pair(command, f"{command} host2", 47592).stdout
    assert output.count("=10 ") >= 4
    assert cluster.counters(1)["rx_bytes"] - before > (10 << 20 if long_messages else 40 << 10)


@pytest.mark.cluster(link_type="efa", settings=SHUFFLE)
@pytest.mark.rebuilds
@pytest.mark.parametrize("profile", ["efa0", "efa1", "efa2"])
def test_the_efa_provider_runs_on_each_profile(cluster, profile):
    cluster.set_device("profile", profile)
    command = "fi_pingpong -p efa -e rdm -c -I 3 -S 1048576"
    assert "=3 " in cluster.run_pair(command, f"{command} host2", 47592).stdout


NATIVE = [
    on("6.12"),
    on("6.1", kernel="6.1", full=True),
    on("debian13", root="debian13", full=True),
    on("conda", root="conda", **REPEAT),
]


@pytest.mark.parametrize("link", NATIVE)
def test_verbs_utilities(cluster, link):
    assert "sefa0" in cluster.run("ibv_devices").stdout
    details = cluster.run("ibv_devinfo -v").stdout
    assert "PORT_ACTIVE" in details
    assert re.search(r"GID\[ +0\]:\s+.*(192.0.2.1|c000:0201)", details)
    for events in ("", "-e"):
        command = f"ibv_ud_pingpong -g 0 -c -n 300 {events}"
        assert "300 iters" in cluster.run_pair(command, f"{command} host2", PERFTEST_PORT).stdout


def test_perftest_on_unreliable_datagrams(cluster):
    perftest(cluster, "ib_send_lat", "-c UD -s 8 -n 500", "send_bytes", 8 * 500)
