# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Work for the CPU time that the tests leave idle. As a program, it runs its arguments so."""

import contextlib
import os
import signal
import subprocess
import sys

from sefarun.paths import PACKAGE

# The scheduler may weigh sessions against each other before it looks at a process's priority.
SCRIPT = """
    [ ! -e /proc/self/autogroup ] || echo 19 >/proc/self/autogroup
    exec chrt --idle 0 "$@"
"""


@contextlib.contextmanager
def when_idle(*command, **options):
    """Gives the process, and ends it with its children on the way out."""
    words = ["sh", "-c", SCRIPT, "sh", *command]
    process = subprocess.Popen(words, start_new_session=True, **options)
    try:
        yield process
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def building_debug_kernel():
    """The first test to need the kernel waits for it, or says why it cannot be built."""
    script = "from sefarun import kernels; kernels.find('debug')"
    return when_idle(sys.executable, "-c", script, cwd=PACKAGE.parent, stderr=subprocess.DEVNULL)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with when_idle(*sys.argv[1:]) as started:
        sys.exit(started.wait())
