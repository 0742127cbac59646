# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Unmodified MPI libraries and programs, over both libfabric providers."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from harness.programs import REPEAT, SHUFFLE, on
from sefarun import roots
from sefarun.architectures import AMD64
from sefarun.cluster import NOBODY

NETEM = "loss 2% duplicate 1% delay 1ms 1ms"
PARTS = ["point-to-point", "collectives", "one-sided", "accumulates"]
MTL = "--mca pml cm --mca mtl ofi"
OSC = "--mca osc rdma --mca osc_rdma_acc_use_amo 0"
BTL = f"--mca btl self,ofi {OSC} --mca osc_rdma_btls ofi"
ONLY_BTL = f"--mca pml ob1 --mca btl self,ofi,tcp {OSC}"
# The stock provider would otherwise bypass the device within a host.
ENV = {"FI_EFA_ENABLE_SHM_TRANSFER": "0"}
HPCC_SAMPLE = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt")


@pytest.fixture
def program(user_build):
    """As a word for the shell."""
    return shlex.quote(str(user_build / "bin/mpi-test"))


def mpirun(cluster, ranks_per_host, options):
    hosts = ",".join(f"host{host}:{ranks_per_host}" for host in cluster.hosts)
    # Ranks take turns on the hosts, so that neighbours are on different ones.
    return f"mpirun --host {hosts} --map-by node:oversubscribe -x {' -x '.join(ENV)} {options}"


def growth(cluster, before):
    after = cluster.counters(2)
    return {name: after[name] - before[name] for name in after}


@pytest.mark.parametrize(
    "link",
    [
        on("clean-9000", full=True),
        on("clean-1500", mtu=1500, **REPEAT),
        on("lossy-9000-segmented", netem=NETEM, segment=True, **REPEAT),
        on("lossy-1500", netem=NETEM, mtu=1500, **REPEAT),
        on("efa-lossy", link_type="efa", netem=NETEM, **REPEAT),
        on("efa-shuffled", link_type="efa", settings=SHUFFLE, **REPEAT),
        on("efa-lossy-6.1", link_type="efa", netem=NETEM, kernel="6.1", full=True),
        on("efa-shuffled-6.1", link_type="efa", settings=SHUFFLE, kernel="6.1", full=True),
        on("lossy-6.1", netem=NETEM, kernel="6.1", full=True),
        on("efa-lossy-debian13", link_type="efa", netem=NETEM, root="debian13", **REPEAT),
        on("efa-shuffled-debian13", link_type="efa", settings=SHUFFLE, root="debian13", **REPEAT),
    ],
)
def test_hpcc(cluster, tmp_path, link):
    sample = HPCC_SAMPLE.read_text()
    (tmp_path / "hpccinf.txt").write_text(re.sub(r"(?m)^1000( +Ns)", r"256\1", sample))
    before = cluster.counters(2)
    cluster.run(f"{mpirun(cluster, 2, MTL)} hpcc", env=ENV, directory=tmp_path, timeout=900)
    report = (tmp_path / "hpccoutf.txt").read_text()
    summary = dict(re.findall(r"(?m)^(\w+)=(.*)$", report))
    assert (summary["Success"], summary["CommWorldProcs"]) == ("1", "4")
    assert summary["MPIRandomAccess_Errors"] == summary["MPIRandomAccess_LCG_Errors"] == "0"
    assert "PASSED" in report
    assert "FAILED" not in report
    moved = growth(cluster, before)
    assert moved["rx_bytes"] > 20e6
    assert moved["recv_wrs"] - moved["same_host_wrs"] > 1000
    assert moved["retrans_pkts"] > 100 or not cluster.config.netem


def assert_all_passed(output, ranks, parts=PARTS):
    assert re.findall(rf"passed (\S+) on {ranks} ranks", output) == parts


@pytest.mark.parametrize(
    "ranks_per_host",
    [
        on("loss", 2, netem="loss 2%", segment=True),
        on("16-ranks-loss-shuffled", 4, hosts=4, netem="loss 1%", settings=SHUFFLE, **REPEAT),
        on("open-mpi-5", 4, hosts=4, root="conda", netem="loss 1%", settings=SHUFFLE, **REPEAT),
    ],
)
def test_open_mpi(cluster, program, ranks_per_host):
    before = cluster.counters(2)
    command = f"{mpirun(cluster, ranks_per_host, f'{MTL} {BTL}')} {program}"
    output = cluster.run(f"{command} {' '.join(PARTS)}", env=ENV, timeout=600).stdout
    assert_all_passed(output, ranks_per_host * cluster.config.hosts)
    moved = growth(cluster, before)
    assert min(moved["rdma_read_bytes"], moved["rdma_write_bytes"], moved["send_bytes"]) > 1e5


@pytest.mark.full
@pytest.mark.cluster(kernel="6.12", root="debian13", netem="loss 1%", settings=SHUFFLE)
@pytest.mark.parametrize(
    ("options", "parts", "counter"),
    [(MTL, PARTS[:2], "send_bytes"), (ONLY_BTL, PARTS[2:], "rdma_read_bytes")],
    ids=["mtl", "btl"],
)
def test_open_mpi_of_debian_13(cluster, program, options, parts, counter):
    """5.0.7 starts no BTL at all beside the MTL."""
    before = cluster.counters(2)
    command = f"{mpirun(cluster, 2, options)} {program} {' '.join(parts)}"
    assert_all_passed(cluster.run(command, env=ENV, timeout=600).stdout, 4, parts)
    assert growth(cluster, before)[counter] > 1e5


@pytest.mark.parametrize(
    "library",
    [on("open-mpi-5", root="conda", **REPEAT), on("debian_13", root="debian13", **REPEAT)],
)
def test_ranks_go_to_the_hosts_that_are_named(cluster, library):
    names = cluster.run("mpirun --host host1:2,host2 uname -n", timeout=120).stdout
    assert sorted(names.split()) == ["host1", "host1", "host2"]


@pytest.mark.full
@pytest.mark.parametrize(
    "link",
    [
        on("lossy", link_type="efa", root="conda", netem=NETEM),
        on("shuffled", link_type="efa", root="conda", settings=SHUFFLE, **REPEAT),
    ],
)
def test_open_mpi_on_the_newest_efa_provider(cluster, program, link):
    before = cluster.counters(2)
    command = f"{mpirun(cluster, 2, f'{MTL} {BTL}')} {program} {' '.join(PARTS)}"
    assert_all_passed(cluster.run(command, env=ENV, timeout=600).stdout, 4)
    assert growth(cluster, before)["rx_bytes"] > 1e6


MPICH_ENV = {"FI_PROVIDER": "sefa", "MPIR_CVAR_CH4_NETMOD": "ofi", "MPIR_CVAR_NOLOCAL": "1"}


@pytest.fixture
def mpich_program(tmp_path):
    prefix = roots.find("conda-mpich").path
    source = Path(__file__).with_name("checked.c")
    libraries = [f"-L{prefix}/lib", f"-Wl,-rpath-link,{prefix}/lib", "-lmpi"]
    build = ["gcc", "-O2", f"-I{prefix}/include", source, "-o", tmp_path / "mpi-test", *libraries]
    subprocess.run(build, check=True)
    return tmp_path / "mpi-test"


@pytest.mark.full
@pytest.mark.cluster(kernel="6.12", root="conda-mpich", hosts=4, netem="loss 1%", settings=SHUFFLE)
def test_mpich(cluster, mpich_program):
    before = cluster.counters(2)
    command = f"mpiexec -hosts host1,host2,host3,host4 -n 8 {mpich_program} {' '.join(PARTS)}"
    assert_all_passed(cluster.run(command, env=MPICH_ENV, timeout=900).stdout, 8)
    assert growth(cluster, before)["rx_bytes"] > 1e6


@pytest.mark.full
@pytest.mark.cluster(kernel="6.12", netem="loss 1%", settings=SHUFFLE)
@pytest.mark.skipif(AMD64.is_foreign, reason="Intel MPI is for x86-64 alone")
def test_intel_mpi(cluster, mpich_program):
    """It has MPICH's ABI and a libfabric of its own, and conda-forge lacks its headers."""
    prefix = roots.conda("conda-intel-mpi")
    env = {
        "I_MPI_ROOT": str(prefix),
        "LD_LIBRARY_PATH": str(prefix / "lib"),
        "FI_PROVIDER": "sefa",
        "FI_PROVIDER_PATH": f"{cluster.config.arch.libraries}/libfabric",
    }
    before = cluster.counters(2)
    command = f"{prefix}/bin/mpiexec -hosts host1,host2 -n 2 -ppn 1 {mpich_program}"
    assert_all_passed(cluster.run(f"{command} {' '.join(PARTS)}", env=env, timeout=600).stdout, 2)
    assert growth(cluster, before)["rx_bytes"] > 1e6


@pytest.mark.parametrize(
    "reuses", [on("open-mpi-4", False), on("open-mpi-5", True, root="conda", **REPEAT)]
)
def test_the_mtl_and_the_btl_share_a_context_and_a_pd(cluster, program, reuses):
    options = f"{MTL} {BTL} --mca opal_common_ofi_verbose 1"
    job = cluster.start(f"{mpirun(cluster, 2, options)} {program} one-sided pause", env=ENV)
    job.wait_for("paused", 180)
    for kind in ("ctx", "pd"):
        assert len(json.loads(cluster.administer(2, f"rdma -j resource show {kind}"))) == 2
    assert cluster.administer(2, "cat /sys/kernel/debug/sefa/*/objects").count("qp 4\n") == 2
    job.write(b"\n")
    assert ("Reusing existing domain" in job.wait().stderr) == reuses


@pytest.mark.full
@pytest.mark.cluster(kernel="6.12", memlock=64 << 10)
def test_too_little_memlock_ends_open_mpi_with_its_cause(cluster, program):
    command = f"{mpirun(cluster, 1, MTL)} {program} collectives"
    result = cluster.run(command, user=NOBODY, env=ENV, timeout=180, check=False)
    assert result.returncode
    assert re.search(r"sefa: cannot pin .* raise the memlock limit", result.stderr), result.stderr
    assert "PML cm cannot be selected" in result.stderr


def lose_the_peers_link(cluster, job):
    """Returns what the job said as it failed."""
    job.wait_for("paused", 180)
    cluster.administer(2, "rdma link delete $(ls /sys/class/infiniband)")
    job.write(b"\n")
    result = job.wait(60, check=False)
    assert result.returncode
    assert "Segmentation fault" not in result.stdout + result.stderr
    return result.stderr


@pytest.mark.full
@pytest.mark.rebuilds
def test_a_failed_send_ends_open_mpi_with_its_cause(cluster, program):
    job = cluster.start(f"{mpirun(cluster, 1, MTL)} {program} unreachable", env=ENV)
    said = lose_the_peers_link(cluster, job)
    assert re.search(r"Error returned from fi_cq_read: .*([Cc]onnection|timed out)", said)


@pytest.mark.full
@pytest.mark.rebuilds
@pytest.mark.cluster(kernel="6.12", root="conda-mpich")
def test_a_failed_send_ends_mpich_with_its_cause(cluster, mpich_program):
    command = f"mpiexec -hosts host1,host2 -n 2 {mpich_program} unreachable"
    said = lose_the_peers_link(cluster, cluster.start(command, env=MPICH_ENV))
    assert re.search(r"OFI .*([Cc]onnection|timed out)", said), said
