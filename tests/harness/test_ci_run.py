# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
""".ci/run, in a tree whose linters and tests are stand-ins."""

import itertools
import shutil
import subprocess

import pytest

from sefarun.paths import CHECKOUT


@pytest.mark.parametrize(("lint", "test"), itertools.product((0, 1), repeat=2))
def test_it_fails_if_either_half_does_and_ends_with_the_count(tmp_path, lint, test):
    shutil.copytree(CHECKOUT / ".ci", tmp_path / ".ci")
    for name in ("tests", "scripts", "runner/sefarun"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "tests/harness").symlink_to(CHECKOUT / "tests/harness")
    (tmp_path / "runner/sefarun/packages.py").write_text("def require(*groups): pass\n")
    (tmp_path / "runner/sefarun/paths.py").write_text("PACKAGE = None\n")
    # The linters end last, and only if the tests ran beside them.
    scripts = {
        "lint": f"until [ -e tested ]; do sleep 0.1; done; chrt -p $$; exit {lint}",
        "test": f'echo "count of $1"; touch tested; exit {test}',
    }
    for name, text in scripts.items():
        (tmp_path / "scripts" / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / "scripts" / name).chmod(0o755)
    command = [tmp_path / ".ci/run", "these"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == (lint or test)
    assert "SCHED_IDLE" in done.stdout
    assert done.stdout.endswith("\ncount of these\n")
