# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The guest kernel's console, which shows its warnings."""

import os
import re

WARNING = re.compile(
    r"WARNING:|BUG:|kernel BUG|Oops|Kernel panic|UBSAN:|Call Trace:|general protection fault"
    r"|INFO: (task|rcu|trying|possible)|unregister_netdevice: waiting|kmemleak: \d+ new"
)


class Console:
    def __init__(self) -> None:
        self.descriptor = os.memfd_create("console")
        self._checked = 0

    def _read_from(self, offset: int) -> bytes:
        return os.pread(self.descriptor, os.fstat(self.descriptor).st_size - offset, offset)

    def text(self) -> str:
        return self._read_from(0).decode(errors="replace").replace("\r", "")

    def take_warnings(self) -> str:
        """The console from the first warning since the last call; empty if there was none."""
        data = self._read_from(self._checked)
        data = data[: data.rfind(b"\n") + 1]
        self._checked += len(data)
        text = data.decode(errors="replace").replace("\r", "")
        found = WARNING.search(text)
        return text[text.rfind("\n", 0, found.start()) + 1 :] if found else ""

    def close(self) -> None:
        os.close(self.descriptor)
