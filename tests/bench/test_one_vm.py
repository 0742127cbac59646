# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The usual testbed of scripts/bench."""

import contextlib

import pytest

from sefabench import tools
from sefabench.testbed import CLIENT, SERVER, Setting, Wiring
from sefabench.virtual import OneVm
from sefarun import build, kernels
from sefarun.config import Config
from sefarun.shell import Failure, run

ROUNDS = 200


def packets_by_cpu(bed):
    lines = bed.run(CLIENT, "cat /proc/net/softnet_stat").splitlines()
    return [int(line.split()[0], 16) for line in lines]


@pytest.fixture
def bed(own_vm):
    with contextlib.closing(OneVm(Config(cpus=2), with_siw=False)) as opened:
        yield opened


@pytest.mark.full
@pytest.mark.cluster(kernel="6.12")
def test_a_host_runs_and_receives_on_its_own_cpu(bed):
    for wiring in Wiring:
        bed.prepare(Setting(wiring), "", ())
        for cpu, (host, other) in enumerate(((CLIENT, SERVER), (SERVER, CLIENT))):
            assert bed.run(host, "grep Cpus_allowed_list /proc/self/status").split()[1] == str(cpu)
            before = packets_by_cpu(bed)[cpu]
            send = f"echo >/dev/udp/{bed.address(host)}/9"
            bed.run(other, f"bash -c 'for n in $(seq {ROUNDS}); do {send}; done'")
            assert packets_by_cpu(bed)[cpu] - before >= ROUNDS


@pytest.mark.full
@pytest.mark.cluster(kernel="6.12")
def test_the_module_that_is_asked_for_is_the_one_that_runs(bed, tmp_path):
    usual = build.module(kernels.find(Config().kernel)) / "extra/sefa.ko"
    marked, broken = tmp_path / "marked.ko", tmp_path / "broken.ko"
    run("objcopy", "--add-symbol", "marked_build=.text:0,function", usual, marked)
    broken.write_text("no module")
    with pytest.raises(Failure, match="insmod"):
        bed.prepare(Setting(), "sefa", (), broken)
    for module in (marked, usual):
        bed.prepare(Setting(), "sefa", (), module)
        assert tools.pingpong_latency(bed, "sefa", rounds=10) > 0
        count = "sefa-on 0 grep -c marked_build /proc/kallsyms || true"
        assert int(bed.administer(CLIENT, count)) == (module == marked)


@pytest.mark.full
@pytest.mark.cluster(kernel="6.12")
def test_beside_rxe_ours_still_crosses_the_veth(bed):
    bed.prepare(Setting(Wiring.FOR_RXE), "sefa", ())
    tools.pingpong_latency(bed, "sefa", rounds=10)
    sends, local = (bed.counter_file(CLIENT, name) for name in ("send_wrs", "same_host_wrs"))
    assert int(bed.run(CLIENT, f"cat {sends}")) >= 10
    assert int(bed.run(CLIENT, f"cat {local}")) == 0


@pytest.mark.full
@pytest.mark.cluster(kernel="6.12")
@pytest.mark.parametrize(("provider", "server"), [("sefa", SERVER), ("shm", CLIENT)])
def test_each_size_to_4_mib_is_measured(bed, provider, server):
    bed.prepare(Setting(), "sefa", ())
    latencies = tools.latency_by_size(bed, provider, server)
    assert (min(latencies), max(latencies), len(latencies)) == (8, 4 << 20, 39)
    assert 0 < latencies[8] < latencies[4 << 20]
