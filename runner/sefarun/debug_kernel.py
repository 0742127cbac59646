# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Builds the kernel of --kernel debug from Debian's source package."""

import re
from pathlib import Path

from . import archive, packages, progress
from .architectures import Arch
from .paths import PACKAGE, cached, digest
from .shell import Failure, cpu_count, run, say

SERIES = "6.12"
SOURCE = f"linux-source-{SERIES}"
CONFIG = PACKAGE / "debug.config"


def _wanted(arch: Arch) -> list[str]:
    """A line that only one architecture takes begins with that one's name."""
    return re.findall(rf"^(?:{arch.name}: )?(CONFIG_.*)", CONFIG.read_text(), re.MULTILINE)


def configure(tree: Path, arch: Arch) -> None:
    packages.require("debug-kernel", *packages.cross_groups(arch))
    wanted = tree / "wanted.config"
    wanted.write_text("".join(f"{line}\n" for line in _wanted(arch)))
    run("make", *arch.kbuild_options, f"KCONFIG_ALLCONFIG={wanted}", "allnoconfig", cwd=tree)
    lost = set(_wanted(arch)) - set((tree / ".config").read_text().splitlines())
    if lost:
        raise Failure(f"{SOURCE} did not accept {' '.join(sorted(lost))}")


def _build(directory: Path, arch: Arch) -> None:
    say(f"building the debug kernel from {SOURCE}; this takes some minutes, once")
    tree = archive.unpack_linux(SERIES, directory)
    configure(tree, arch)
    with progress.step("building the debug kernel", progress.objects_in(tree)):
        run("make", "-s", f"-j{cpu_count()}", *arch.kbuild_options, arch.image, "modules", cwd=tree)


def image(arch: Arch) -> Path:
    """In the tree that it was built in."""
    name = f"debug-kernel-{digest(*map(str.encode, _wanted(arch)))}"
    return cached(name, lambda directory: _build(directory, arch)) / SOURCE / arch.image_in_tree
