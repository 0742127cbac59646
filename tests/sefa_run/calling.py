# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Calls scripts/sefa-run as a user does."""

import os
import re
import signal
import subprocess
from pathlib import Path

from sefarun.paths import CHECKOUT

SEFA_RUN = CHECKOUT / "scripts/sefa-run"


class User:
    """Works in top/work, and has clusters and kept files that no other user of the machine sees."""

    def __init__(self, top):
        self.top = top
        self.directory = top / "work"
        self.directory.mkdir()
        places = {"SEFA_RUN_DIR": str(top / "run"), "XDG_STATE_HOME": str(top / "state")}
        self.env = {**os.environ, **places, "SEFA_CLUSTER": ""}

    def popen(self, *arguments, **options):
        def as_under_nohup():
            signal.signal(signal.SIGHUP, signal.SIG_IGN)
            # A test run in the background inherits "ignore".
            signal.signal(signal.SIGINT, signal.SIG_DFL)

        options = {
            **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
            "cwd": self.directory,
            "env": self.env,
            "preexec_fn": as_under_nohup,
            **options,
        }
        return subprocess.Popen([SEFA_RUN, *arguments], text=True, **options)

    def run(self, *arguments, text="", **options):
        with self.popen(*arguments, **options) as process:
            try:
                stdout, stderr = process.communicate(text, timeout=600)
            finally:
                process.kill()
        return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)

    def qemu(self):
        """The process ids of the VMs that share the directory."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            try:
                words = (process / "cmdline").read_bytes()
            except OSError:
                continue
            if b"qemu-system" in words and bytes(self.directory) in words:
                found.append(int(process.name))
        return found


def kept(stderr):
    """The text of each file in the folder that the run named, by the path that was written."""
    folder = Path(re.search(r"and kept in (.*):\n", stderr)[1])
    files = (path for path in folder.rglob("*") if path.is_file())
    return {"/" / path.relative_to(folder): path.read_text() for path in files}
