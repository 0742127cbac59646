# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""ADIOS2's SST from Debian 13, between two hosts."""

from dataclasses import replace
from pathlib import Path

import pytest

from harness.programs import SHUFFLE
from sefarun import architectures, packages, roots
from sefarun.shell import run

# Of sst.c.
STEPS, STEP_BYTES = 10, 4 << 20


@pytest.fixture(scope="module")
def root():
    return roots.debian("trixie", packages.listed("adios2"))


@pytest.fixture
def program(root, tmp_path):
    """The libraries that ADIOS2 itself needs are found only inside the root."""
    libraries = architectures.host().libraries
    options = [f"--sysroot={root}", f"-L{root}{libraries}", "-Wl,--allow-shlib-undefined"]
    options.append(f"-I{root}/usr/include/adios2/build/serial")
    source = Path(__file__).with_name("sst.c")
    run("gcc", "-O2", *options, source, "-o", tmp_path / "sst", "-ladios2_serial_c")
    return tmp_path / "sst"


@pytest.mark.full
@pytest.mark.cluster(kernel="6.12", netem="loss 1%", settings=SHUFFLE)
def test_sst(cluster, root, program, tmp_path):
    cluster.rebuild(replace(cluster.config, root=str(root)))

    def start(host, action):
        env = {"FI_PROVIDER": "sefa", "FABRIC_IFACE": cluster.device(host)}
        return cluster.start([program, action, "stream"], host, env=env, directory=tmp_path)

    writer, reader = start(1, "write"), start(2, "read")
    assert reader.wait(120).stdout == f"checked {STEPS} steps\n"
    writer.wait()
    assert cluster.counters(2)["rdma_read_bytes"] >= STEPS * STEP_BYTES
