# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The testbed of scripts/bench --two-vms."""

import pytest

from sefabench import tools
from sefabench.testbed import Setting, Wiring
from sefabench.virtual import TwoVms
from sefarun.config import Config


@pytest.mark.full
@pytest.mark.cluster(kernel="6.12")
def test_any_wiring_may_follow_any_other(own_vm):
    direct, for_rxe = Setting(), Setting(Wiring.FOR_RXE)
    bed = TwoVms(Config(), with_siw=False)
    try:
        for setting in (direct, for_rxe, Setting(Wiring.FOR_RXE, mtu=1500), direct, for_rxe):
            bed.prepare(setting, "sefa", ())
            assert tools.pingpong_latency(bed, "sefa", rounds=10) > 0
    finally:
        bed.close()
