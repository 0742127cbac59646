# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The one VM that the tests take turns in."""

import contextlib
import re

from sefarun.cluster import Cluster
from sefarun.shell import Failure

# The RDMA core's own: a failed insertion into its table of methods can leave an empty node.
CORE_LEAK = re.compile(r"radix_tree_insert\+.*\n\s*uapi_add_get_elm\+")


class SharedVm:
    def __init__(self):
        self._cluster = None

    def take(self, config):
        """Returns a cluster with no process in it, booting only if that cannot be avoided."""
        if self._cluster and self._cluster.config.machine() != config.machine():
            self.stop()
        if not self._cluster:
            self._cluster = Cluster(config)
        elif self._cluster.changed or self._cluster.config != config:
            with self._stopping_on_failure():
                self._cluster.rebuild(config)
        return self._cluster

    def tidy(self):
        """Ends what a test left running, and fails if the kernel complained."""
        if self._cluster:
            with self._stopping_on_failure():
                self._cluster.kill_all()

    def stop(self):
        """Unloads the module first, since a leak or a stale reference shows only then."""
        if self._cluster:
            with self._stopping_on_failure():
                self._cluster.unload()
                self._look_for_leaks()
            self._kill()

    def _look_for_leaks(self):
        """kmemleak reports an object only once it is 5 s old, and unchanged between two scans."""
        if self._cluster.config.kernel != "debug":
            return
        scan = "echo scan >kmemleak"
        script = f"cd /sys/kernel/debug; {scan}; sleep 5; {scan}; cat kmemleak"
        reports = re.split(r"(?=unreferenced object)", self._cluster.administer(1, script))
        if leaks := "".join(report for report in reports if not CORE_LEAK.search(report)):
            raise Failure(f"kernel memory has leaked:\n{leaks[:6000]}")

    def _kill(self):
        self._cluster.stop()
        self._cluster = None

    @contextlib.contextmanager
    def _stopping_on_failure(self):
        """A kernel that has warned is not to be trusted, and most warnings come only once."""
        problems = []
        try:
            yield
        except Failure as failure:
            problems.append(str(failure))
        if warnings := self._cluster.machine.console.take_warnings():
            problems.append(f"the guest kernel reported a fault:\n{warnings}")
        if problems:
            self._kill()
            raise Failure("\n".join(problems))
