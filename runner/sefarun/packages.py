# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Installs the Debian packages of runner/packages.txt that the machine lacks."""

import configparser
import os
import shutil
import sys

from . import progress
from .architectures import Arch
from .paths import PACKAGE
from .shell import Failure, run, say


def listed(*groups: str) -> list[str]:
    table = configparser.ConfigParser(allow_no_value=True, strict=False, delimiters=("\t",))
    table.read(PACKAGE.parent / "packages.txt")
    return [name for group in groups for name in table[group]]


def cross_groups(arch: Arch) -> list[str]:
    """Those that a build for it needs, beyond what one for the caller's own CPU does."""
    return [f"cross-{arch.name}"] if arch.is_foreign else []


def missing(names: list[str]) -> list[str]:
    """A later release may have renamed a package, and provide the old name."""
    states = run("dpkg-query", "-Wf", "${db:Status-Status} ${Package} ${Provides}\n").splitlines()
    present = {
        word.rstrip(",")
        for line in states
        if line.startswith("installed ")
        for word in line.split()
    }
    return [name for name in names if name not in present]


def install(names: list[str]) -> None:
    lacking = missing(names) if names else []
    if not lacking:
        return
    as_root = []
    if os.geteuid():
        if not shutil.which("sudo"):
            raise Failure(
                f"packages are missing; as root, run: apt-get install {' '.join(lacking)}"
            )
        as_root = ["sudo"] if sys.stdin.isatty() else ["sudo", "-n"]
    say(f"installing {' '.join(lacking)}")
    apt_get = [*as_root, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-q"]
    # An unrelated source that is down must not stop us; the install says if it mattered.
    run(*apt_get, "update", check=False)
    # Only now, since sudo may have had to ask for a password.
    with progress.step("installing packages"):
        options = ("-y", "--no-install-recommends", "-oDPkg::Lock::Timeout=300")
        run(*apt_get, "install", *options, *lacking)


def require(*groups: str) -> None:
    install(listed(*groups))
