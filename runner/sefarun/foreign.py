# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Debian roots for another kind of CPU than the caller's.

None of their programs can run here, and that includes the packages' own scripts. So the packages
are only unpacked, and this file does the little of those scripts' work that a guest needs.
"""

import os
import shutil
import sys
from pathlib import Path

from . import archive, packages, progress
from .architectures import Arch
from .paths import cached, digest
from .shell import run, say

# The links in /usr/bin that update-alternatives would make, besides Open MPI's.
ALTERNATIVES = {"awk": "mawk", "cc": "gcc", "which": "which.debianutils"}


def _merge_usr(top: Path) -> None:
    for directory in (top / name for name in ("bin", "lib", "lib64", "sbin")):
        if directory.is_dir() and not directory.is_symlink():
            run("cp", "--archive", "--link", "--remove-destination", directory, top / "usr")
            shutil.rmtree(directory)
            directory.symlink_to(f"usr/{directory.name}")


def _make_library_links_relative(top: Path, arch: Arch) -> None:
    """The cross linker follows them from outside."""
    for link in list(Path(f"{top}{arch.libraries}").rglob("*.so")):
        if link.is_symlink() and (target := link.readlink()).is_absolute():
            link.unlink()
            link.symlink_to(os.path.relpath(f"{top}{target}", link.parent))


def _choose_alternatives(programs: Path) -> None:
    chosen = ALTERNATIVES | {path.stem: path.name for path in programs.glob("*.openmpi")}
    for name, target in chosen.items():
        if os.path.lexists(programs / target) and not os.path.lexists(programs / name):
            (programs / name).symlink_to(target)


def _compile_python(top: Path) -> None:
    """Saves seconds at each boot. Only the same release of Python can do it."""
    library = top / f"usr/lib/python3.{sys.version_info.minor}"
    if library.is_dir():
        with progress.step("compiling Python's library"):
            run(sys.executable, "-m", "compileall", "-q", "-s", top, "-p", "/", library)


def root(suite: str, names: list[str], arch: Arch) -> Path:
    def fill(top: Path) -> None:
        say(f"unpacking a Debian {suite} root for {arch.name} into {top}")
        archive.unpack(archive.needed_for_root(names, suite, arch), top, suite, arch)
        _merge_usr(top)
        _make_library_links_relative(top, arch)
        _choose_alternatives(top / "usr/bin")
        _compile_python(top)
        for name in ("passwd", "group"):
            shutil.copy(top / f"usr/share/base-passwd/{name}.master", top / "etc" / name)

    return cached(f"{suite}-{arch.name}-{digest(*map(str.encode, names))}", fill)


def system(arch: Arch) -> Path | None:
    """The root whose programs, libraries and /etc a guest has in place of the caller's, if any."""
    if not arch.is_foreign:
        return None
    return root(archive.codename(), packages.listed("run", "foreign"), arch)
