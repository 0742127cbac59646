# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The quick verbs, libfabric and EFA tests again, on arm64 with each size of page."""

import re
import subprocess

import pytest

from sefarun.paths import CHECKOUT

pytestmark = pytest.mark.full

DOORBELL = "tests/safety/test_safety.py::test_every_kind_of_store_rings_the_doorbell"
# What to run, and a number of passes that shows that no large group was left out.
SUITES = {
    "verbs": (["tests/verbs"], 150),
    "fabric": (["tests/fabric"], 150),
    "efa": (["tests/efa", DOORBELL], 65),
}


@pytest.mark.parametrize("suite", SUITES)
@pytest.mark.parametrize("kernel", ["6.12", "16k"], ids=["4k", "16k"])
def test_suite(own_vm, tmp_path, kernel, suite):
    tests, least = SUITES[suite]
    options = ["--arch", "arm64", "--kernel", kernel, f"--basetemp={tmp_path}"]
    command = [CHECKOUT / "scripts/test", *options, *tests]
    done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(re.search(r"(\d+) passed, 0 failed", done.stdout)[1]) >= least
