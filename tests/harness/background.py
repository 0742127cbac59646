# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Building the debug kernel in the time that tests on other kernels leave idle."""

import os
import signal
import subprocess
import sys

from sefarun.paths import PACKAGE

# The scheduler may weigh sessions against each other before it looks at a process's priority.
SCRIPT = """
    echo 19 >/proc/self/autogroup
    exec chrt --idle 0 "$0" -c "from sefarun import kernels; kernels.find('debug')"
"""


def build_debug_kernel_when_idle():
    """Returns a function that ends it. The first test to need the kernel waits, or says why not."""
    builder = subprocess.Popen(
        ["sh", "-c", SCRIPT, sys.executable],
        cwd=PACKAGE.parent,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )

    def end():
        if builder.poll() is None:
            os.killpg(builder.pid, signal.SIGKILL)
            builder.wait()

    return end
