# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The suites of kernel/tests, which run when the module is loaded."""

import re

import pytest

from sefarun.paths import CHECKOUT


@pytest.mark.cluster(kernel="debug")
def test_every_kunit_case_passes(cluster):
    sources = "".join(path.read_text() for path in (CHECKOUT / "kernel/tests").glob("*.c"))
    cases = re.findall(r"KUNIT_CASE\((\w+)\)", sources)
    results = cluster.administer(1, "cat /sys/kernel/debug/kunit/sefa-*/results")
    assert len(cases) >= 20
    assert sorted(re.findall(r"(?m)^ +ok \d+ (\w+)$", results)) == sorted(cases), results
