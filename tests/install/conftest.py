# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
import subprocess
from pathlib import Path

import pytest

from sefarun.paths import CHECKOUT


@pytest.fixture(scope="session")
def debs(tmp_path_factory):
    """The built packages, by name."""
    command = [CHECKOUT / "scripts/package", tmp_path_factory.mktemp("packages")]
    made = map(Path, subprocess.check_output(command, text=True).splitlines())
    return {path.name.partition("_")[0]: path for path in made}
