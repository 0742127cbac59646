# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Builds the kernel of --kernel debug from Debian's source package."""

from pathlib import Path

from . import archive, packages, progress
from .paths import PACKAGE, cached, digest
from .shell import Failure, cpu_count, run, say

SERIES = "6.12"
SOURCE = f"linux-source-{SERIES}"
CONFIG = PACKAGE / "debug.config"


def _wanted() -> list[str]:
    return [line for line in CONFIG.read_text().splitlines() if line.startswith("CONFIG_")]


def _build(directory: Path) -> None:
    packages.require("debug-kernel")
    say(f"building the debug kernel from {SOURCE}; this takes some minutes, once")
    tree = archive.unpack_linux(SERIES, directory)
    run("make", f"KCONFIG_ALLCONFIG={CONFIG}", "allnoconfig", cwd=tree)
    lost = set(_wanted()) - set((tree / ".config").read_text().splitlines())
    if lost:
        raise Failure(f"{SOURCE} did not accept {' '.join(sorted(lost))}")
    with progress.step("building the debug kernel", progress.objects_in(tree)):
        run("make", "-s", f"-j{cpu_count()}", "bzImage", "modules", cwd=tree)


def image() -> Path:
    """The bzImage, in the tree that it was built in."""
    name = f"debug-kernel-{digest(*map(str.encode, _wanted()))}"
    return cached(name, _build) / SOURCE / "arch/x86/boot/bzImage"
