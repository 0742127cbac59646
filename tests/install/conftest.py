# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from sefarun.cluster import Cluster
from sefarun.config import Config
from sefarun.paths import CHECKOUT


@pytest.fixture(scope="session")
def debs(tmp_path_factory):
    """The built packages, by name."""
    command = [CHECKOUT / "scripts/package", tmp_path_factory.mktemp("packages")]
    made = map(Path, subprocess.check_output(command, text=True).splitlines())
    return {path.name.partition("_")[0]: path for path in made}


@pytest.fixture
def boot(own_vm, tmp_path_factory):
    """A VM of the test's own, since it changes the kernel's state."""
    booted = []

    def start(**settings):
        shared = tmp_path_factory.getbasetemp()
        shared.chmod(0o755)
        booted.append(Cluster(replace(Config(link_type="none", directory=shared), **settings)))
        return booted[0]

    yield start
    for cluster in booted:
        warnings = cluster.machine.console.take_warnings()
        cluster.stop()
        assert not warnings
