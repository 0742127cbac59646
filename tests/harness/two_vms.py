# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Two VMs on one cable, for tests between hosts that differ."""

import contextlib

from sefarun import cable


@contextlib.contextmanager
def two_vms(*configs):
    """Gives each by the number of its host. A warning from either kernel fails the test."""
    vms = cable.boot_pair(*configs)
    try:
        for host, vm in vms.items():
            cable.plug_in(vm, host)
        yield vms
        for vm in vms.values():
            assert not vm.machine.console.take_warnings()
    finally:
        for vm in vms.values():
            vm.stop()
