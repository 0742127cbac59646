# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""libFuzzer, with ASan and UBSan, on the transport and on the libfabric provider."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from sefarun.paths import CHECKOUT

HERE = Path(__file__).parent
SHIM = CHECKOUT / "tests/engine/shim"
COMPILE = ["clang", "-g", "-O1", "-D_GNU_SOURCE", "-DVERSION_MAJOR=0", "-DVERSION_MINOR=0"]
COMPILE += ["-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"]
COMPILE += ["-DRING_SIZE=16384u"]
# The directory under test, the harness, and the libraries.
TARGETS = {
    "transport": ("kernel/srd", ["transport.c"], []),
    "provider": ("libfabric-prov", ["provider.c", "fake_verbs.c"], ["-lfabric", "-libverbs"]),
}
# Edges that a short run must reach, so that a harness cannot go blind unnoticed.
LEAST_COVERAGE = {"transport": 1300, "provider": 1500}
SHORT = "-runs=60000"


def fuzz(target, directory, limit, fault=None):
    """A fault is a file, a text in it and its replacement."""
    under_test, harness, libraries = TARGETS[target]
    copy = shutil.copytree(CHECKOUT / under_test, directory / Path(under_test).name)
    if fault:
        name, right, wrong = fault
        text = (CHECKOUT / name).read_text()
        (copy / Path(name).relative_to(under_test)).write_text(text.replace(right, wrong))
    includes = [f"-I{path}" for path in (directory, copy, CHECKOUT / "include", SHIM)]
    sources = [*(HERE / name for name in harness), *sorted(copy.rglob("*.c"))]
    build = [*COMPILE, *includes, *sources, *libraries, "-o", "fuzz"]
    subprocess.run(build, cwd=directory, check=True)
    # Addresses are among the values that guide it, so a seed replays only without ASLR.
    command = ["setarch", "-R", "./fuzz", "-seed=1", "-timeout=20", "-len_control=20", limit]
    return subprocess.run(command, cwd=directory, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("target", TARGETS)
def test_nothing_is_found(tmp_path, minutes, target):
    result = fuzz(target, tmp_path, f"-max_total_time={60 * minutes}" if minutes else SHORT)
    assert result.returncode == 0, f"the input is in {tmp_path}\n{result.stderr[-6000:]}"
    done = re.search(r"#\d+\s+DONE\s+cov: (\d+).*", result.stderr)
    print(done[0])
    assert int(done[1]) >= LEAST_COVERAGE[target]


FAULTS = {
    "transport": ("kernel/srd/assembly.c", "if (unlikely(end > assembly->length))", "if (0)"),
    "provider": (
        "libfabric-prov/state/mr.c",
        "access && covers(mr, offset, length))",
        "access)",
    ),
}


@pytest.mark.full
@pytest.mark.parametrize("target", FAULTS)
def test_a_missing_check_is_found(tmp_path, target):
    result = fuzz(target, tmp_path, "-runs=3000000", FAULTS[target])
    assert re.search("ERROR: (AddressSanitizer|libFuzzer: deadly signal)", result.stderr)
