# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Fixtures for tests that lay out networks of their own."""

import pytest

pytest.register_assert_rewrite("lab", "puppet")

from lab import IPV4, IPV6, Lab  # noqa: E402


@pytest.fixture
def lab(cluster):
    """The cluster must have no links of its own."""
    lab = Lab(cluster)
    yield lab
    lab.clear()


@pytest.fixture(
    params=[pytest.param(IPV4, id="ipv4"), pytest.param(IPV6, id="ipv6", marks=pytest.mark.full)]
)
def family(request):
    return request.param
