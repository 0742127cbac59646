# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Running the TESTs of the C programs; see check.h."""

import re
from pathlib import Path

import pytest

from sefarun import build, roots
from sefarun.cluster import ROOT

TESTS = Path(__file__).parents[1]
# Every packet is on its own when netem sees it.
LOSSY = {"netem": "loss 2% duplicate 1% delay 1ms 1ms", "segment": True}
SHUFFLE = (("fault_seed", "1"), ("fault_reorder", "50"))
# For a long variant of a test that already runs on the debug kernel, which is four times slower.
REPEAT = {"kernel": "6.12", "full": True}


def cases_in(*sources):
    names = []
    for source in sources:
        found = re.findall(r"^TEST\((\w+)\)", (TESTS / source).read_text(), re.MULTILINE)
        assert found, source
        names += found
    return names


def run_test(cluster, program, name, argument="", env=None, timeout=120):
    result = cluster.run([program, name, argument], user=ROOT, env=env, timeout=timeout)
    assert result.stdout.endswith(f"passed {name}\n")
    return result


def run_in_root(cluster, program, name, argument="remote"):
    """For a program that links to our provider, which loads only beside its build's libibverbs."""
    root = roots.find(cluster.config.root, cluster.config.arch)
    env = {"LD_LIBRARY_PATH": str(build.providers_for(root, cluster.config.arch))} if root else {}
    run_test(cluster, program, name, argument, env)


def on(label, *values, full=False, **settings):
    """A parameter that runs on a cluster with these settings."""
    marks = [pytest.mark.cluster(**settings), *([pytest.mark.full] if full else [])]
    return pytest.param(*(values or [label]), id=label, marks=marks)


BOTH_TYPES = [on("sefa", link_type="sefa"), on("efa", link_type="efa")]
# For what does not depend on the way the doorbell is heard.
MOSTLY_ONE_TYPE = [on("sefa", link_type="sefa"), on("efa", link_type="efa", full=True)]


def assert_no_object_is_left(cluster):
    cluster.kill_all()
    objects = cluster.administer(1, "cat /sys/kernel/debug/sefa/*/objects")
    assert set(objects.split()[1::2]) == {"0"}
