# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Create paths without memory."""

import pytest

from harness.programs import BOTH_TYPES, assert_no_object_is_left, run_test
from sefarun.network import SWITCH
from sefarun.topology import DRIVER


@pytest.mark.rebuilds
@pytest.mark.full
@pytest.mark.cluster(kernel="debug")
@pytest.mark.parametrize("link", BOTH_TYPES)
def test_each_allocation_fails_in_turn(cluster, link):
    cluster.administer(
        1,
        """cd /sys/kernel/debug
        echo 0 | tee fail*/verbose fail*/ignore-gfp-* fail_page_alloc/min-order""",
    )
    run_test(cluster, "safety-test", "objects_without_memory", timeout=240)
    cluster.administer(SWITCH, "ip address add 192.0.2.200/24 dev br0")
    # The PCI core warns if it lacks memory, so each name that the test tries has its NIC already.
    nics = f"nic,4x8,{cluster.device(1)} nic,4x8,tried"
    cluster.administer(SWITCH, f"echo efa0:00 0 4x8 {nics} >{DRIVER}/add_switch")
    run_test(cluster, "safety-test", "links_without_memory", link, timeout=300)
    assert_no_object_is_left(cluster)
