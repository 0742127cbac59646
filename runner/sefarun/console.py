# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The guest kernel's console, which shows its warnings."""

import os
import re

WARNING = re.compile(
    r"WARNING:|BUG:|kernel BUG|Oops|Kernel panic|UBSAN:|Call Trace:|general protection fault"
    r"|INFO: (task|rcu|trying|possible)|unregister_netdevice: waiting|kmemleak: \d+ new"
)
# The kernel prints a trace when it runs out of memory, though it is not at fault.
SHORTAGE_TRACE = re.compile(
    r"(?:invoked oom-killer|page allocation failure)(?:.*\n){1,6}?.*Call Trace:"
)
SHORTAGE = re.compile(r"Out of memory|deadlocked on memory|page allocation failure")
VICTIM = re.compile(r"Out of memory[^:\n]*: Killed process \d+ \((.*?)\) total-vm")


def _from_first_warning(text: str) -> str:
    found = WARNING.search(text)
    return text[text.rfind("\n", 0, found.start()) + 1 :] if found else ""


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
        return _from_first_warning(data.decode(errors="replace").replace("\r", ""))

    def shortage(self, memory: int, since: int = 0) -> str:
        """Says that the guest ran out of its memory after that place in text(), if it did."""
        text = self.text()[since:]
        if not SHORTAGE.search(text):
            return ""
        victims = ", ".join(dict.fromkeys(VICTIM.findall(text)))
        size = f"{memory >> 30}G" if memory % (1 << 30) == 0 else f"{memory >> 20}M"
        return (
            f"the VM ran out of memory{victims and f', and its kernel killed {victims}'}. "
            f"All hosts share {size}: give more with --memory"
        )

    def fault(self, since: int = 0) -> str:
        """text() from the first warning after that place, unless it is about a lack of memory."""
        text = self.text()[since:].partition("Out of memory and no killable")[0]
        return _from_first_warning(SHORTAGE_TRACE.sub("", text))

    def close(self) -> None:
        os.close(self.descriptor)
