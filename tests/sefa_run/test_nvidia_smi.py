# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The guest's nvidia-smi, by which scripts such as fabtests' find their GPUs."""

import subprocess

import pytest

from sefarun.paths import GUEST

GPUS = "efa0:5a:00.0 81559 9.0 NVIDIA H100 80GB HBM3\nefa0:5b:00.0 40960 8.0 NVIDIA A100\n"


def nvidia_smi(directory, arguments):
    (directory / "gpus").write_text(GPUS)
    env = {"PATH": "/usr/bin:/bin", "SEFA_GPUS_FILE": str(directory / "gpus")}
    command = [GUEST / "nvidia-smi", *arguments.split()]
    return subprocess.run(command, env=env, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("-L -i 1", "GPU 1: NVIDIA A100 (sefa's stand-in)\n"),
        ("--query-gpu=pci.bus_id --format=csv,noheader --id 0", "0000EFA0:5A:00.0\n"),
        ("--query-gpu=index --format=csv,noheader --id=0000EFA0:5B:00.0", "1\n"),
        ("--query-gpu=memory.total --format=csv,noheader,nounits", "81559\n40960\n"),
        (
            "--query-gpu=Name,memory.total,compute_cap --format=CSV -i 1",
            "name, memory.total [MiB], compute_cap\nNVIDIA A100, 40960 MiB, 8.0\n",
        ),
    ],
)
def test_answers(tmp_path, arguments, expected):
    result = nvidia_smi(tmp_path, arguments)
    assert (result.returncode, result.stdout) == (0, expected)


@pytest.mark.parametrize(
    ("arguments", "status", "reason"),
    [
        ("topo -m", 2, "no option topo"),
        ("--query-gpu=power.draw", 2, "no field power.draw"),
        ("--query-gpu=name --format=xml", 2, "not xml"),
        ("--id", 2, "--id needs a value"),
        ("-L --id 2", 6, "No devices were found"),
    ],
)
def test_refusals(tmp_path, arguments, status, reason):
    result = nvidia_smi(tmp_path, arguments)
    assert result.returncode == status
    assert reason in result.stdout + result.stderr


@pytest.mark.cluster(link_type="efa", gpus=2)
def test_each_host_lists_its_own_gpus(cluster):
    query = "nvidia-smi --query-gpu=pci.bus_id --format=csv,noheader"
    addresses = cluster.run(f"{query}; ssh host2 {query}").stdout.split()
    assert len(set(addresses)) == 4
