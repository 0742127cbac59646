# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""sefa-run --arch arm64, and such a host beside an x86-64 one."""

import re
import shutil
from dataclasses import replace

import pytest

from harness.two_vms import two_vms
from sefarun import build
from sefarun.architectures import AMD64, ARM64
from sefarun.cluster import ROOT
from sefarun.config import Config
from sefarun.paths import CHECKOUT
from sefarun.shell import run

pytestmark = pytest.mark.full

HELLO = """
#include <mpi.h>
#include <stdio.h>
int main(void) { int n; MPI_Init(0, 0); MPI_Comm_size(MPI_COMM_WORLD, &n);
    printf("of %d\\n", n); return MPI_Finalize(); }
"""


def sefa_run(directory, *arguments):
    command = [CHECKOUT / "scripts/sefa-run", "--arch", "arm64", "--timeout", "300", *arguments]
    return run(*command, cwd=directory)


def test_the_demo(own_vm, tmp_path):
    output = sefa_run(tmp_path)
    assert re.search(r"Linux \S+-arm64\n(.*\n)*Checked: ", output)


def test_a_program_is_built_and_run_inside(own_vm, tmp_path):
    (tmp_path / "hello.c").write_text(HELLO)
    script = "uname -m; getconf PAGESIZE; mpicc hello.c; mpirun --mca pml cm -H host1,host2 ./a.out"
    output = sefa_run(tmp_path, "--kernel", "16k", "--", "sh", "-ec", script)
    assert output.endswith("aarch64\n16384\nof 2\nof 2\n")
    assert "AArch64" in run("readelf", "--file-header", tmp_path / "a.out")


@pytest.mark.skipif(not ARM64.is_foreign, reason="this machine's programs are arm64's")
def test_a_program_of_this_machine_is_refused_in_words(own_vm, tmp_path):
    shutil.copy("/usr/bin/true", tmp_path)
    output = sefa_run(tmp_path, "--", "sh", "-c", "sefa-on 2 ./true; echo $?")
    assert output.endswith("./true is not a program for this VM's CPU; see --arch\n126\n")


def test_an_instance_boots_by_uefi_and_has_its_name_nics_and_gpus(own_vm, tmp_path):
    script = """
        ls -d /sys/firmware/acpi
        cat /sys/class/dmi/id/product_name /sys/class/infiniband/*/device/numa_node
        nvidia-smi -L
        fi_info -p efa -t FI_EP_RDM
    """
    shape = ["--instance", "p5en.48xlarge", "--rails", "2", "--gpus", "2", "--cpus", "2"]
    output = sefa_run(tmp_path, *shape, "--", "sh", "-ec", script)
    assert "/sys/firmware/acpi\np5en.48xlarge\n" in output
    assert len(re.findall(r"(?m)^GPU \d", output)) == 2
    assert len(set(re.findall(r"domain: (rdmap\w+)", output))) == 2


@pytest.fixture
def both_kinds(own_vm, tmp_path):
    # The run has built them only for its own --arch.
    build.user_space("test-programs", arch=ARM64)
    config = Config(cpus=1, memory=2 << 30, mtu=1500, link_type="none", directory=tmp_path)
    with two_vms(replace(config, arch=AMD64), replace(config, arch=ARM64, kernel="16k")) as vms:
        for host, vm in vms.items():
            vm.add_link(host, "sefa0", "sefa")
        yield vms


@pytest.mark.skipif(AMD64.is_foreign, reason="only an x86-64 machine can boot both")
def test_both_kinds_of_cpu_work_together_but_for_long_doubles(both_kinds):
    def start(host, name):
        env = {"FI_PROVIDER": "sefa", "FI_LOG_LEVEL": "warn"}
        return both_kinds[host].start(["fabric-test", name, host], host, user=ROOT, env=env)

    for server, client in ((1, 2), (2, 1)):
        serving = start(server, "serves_another_kind_of_cpu")
        address = bytes.fromhex(serving.wait_for(r"(\w+) is serving")[1])
        using = start(client, "uses_another_kind_of_cpu")
        using.write(address, 60)
        using.wait(120)
        assert "long double has another format" in serving.wait(60).stderr
