# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The files of HPC Challenge, which reads and writes in its current directory."""

import re
from pathlib import Path

SAMPLE = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt")


def write_input(directory):
    """Debian's sample for four ranks, with a smaller matrix."""
    (directory / "hpccinf.txt").write_text(re.sub(r"(?m)^1000( +Ns)", r"256\1", SAMPLE.read_text()))


def report(directory):
    """As far as it has been written."""
    path = directory / "hpccoutf.txt"
    return path.read_text() if path.exists() else ""


def assert_verified(directory):
    text = report(directory)
    summary = dict(re.findall(r"(?m)^(\w+)=(.*)$", text))
    assert (summary["Success"], summary["CommWorldProcs"]) == ("1", "4")
    assert summary["MPIRandomAccess_Errors"] == summary["MPIRandomAccess_LCG_Errors"] == "0"
    assert "PASSED" in text
    assert "FAILED" not in text
