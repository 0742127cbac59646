# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""User space other than the caller's own: another distribution's root, or a prefix."""

import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

from . import archive, foreign, packages, progress
from .architectures import Arch
from .paths import cached, digest
from .shell import Failure, run, say

OWN = "/"
PREFIXES = ("conda", "conda-mpich")
NAMES = ("debian13", *PREFIXES)


@dataclass(frozen=True)
class Root:
    path: Path
    # Programs run in a root as after chroot. A prefix only comes first in their search paths.
    is_prefix: bool


def mmdebstrap(suite: str, names: list[str], *options: str) -> list[str]:
    """A command that installs the packages into a new Debian root, and prints it as a tar file."""
    packages.require("roots")
    # Elsewhere, mmdebstrap knows where Debian is.
    sources = archive.sources(suite) if archive.is_debian() else []
    common = ["--variant=apt", "--dpkgopt=force-unsafe-io", "--format=tar"]
    included = [f"--include={name}" for name in names]
    return ["mmdebstrap", *common, *included, *options, suite, "-", *sources]


def bootstrap(suite: str, names: list[str], directory: Path) -> None:
    """Makes a Debian root whose files all belong to the caller."""
    command = mmdebstrap(suite, names)
    say(f"making a Debian {suite} root in {directory}")
    unpack = ["tar", "-x", "--no-same-owner", "--exclude=./dev/*", "-C", str(directory)]
    with progress.step(f"making the {suite} root"):
        run("bash", "-o", "pipefail", "-c", f"{shlex.join(command)} | {shlex.join(unpack)}")


def debian(suite: str, names: list[str]) -> Path:
    name = f"{suite}-{digest(*map(str.encode, names))}"
    return cached(name, lambda directory: bootstrap(suite, names, directory))


def conda(group: str, *more: str) -> Path:
    """A prefix with the conda-forge packages of a group in packages.txt."""
    names = [*packages.listed(group), *more]

    def create(directory: Path) -> None:
        program = next(filter(shutil.which, ("micromamba", "mamba", "conda")), None)
        if not program:
            raise Failure(f"micromamba or conda is needed, to get {' '.join(names)}")
        say(f"installing {' '.join(names)} from conda-forge into {directory}")
        channel = ("--override-channels", "-c", "conda-forge")
        with progress.step("installing from conda-forge", progress.size_of(directory)):
            run(program, "create", "-qy", "-p", directory / "prefix", *channel, *names)

    return cached(f"{group}-{digest(*map(str.encode, names))}", create) / "prefix"


def find(name: str, arch: Arch | None = None) -> Root | None:
    """None for the caller's own."""
    if name == "debian13":
        names = packages.listed("debian13")
        if arch and arch.is_foreign:
            return Root(foreign.root("trixie", names, arch), is_prefix=False)
        return Root(debian("trixie", names), is_prefix=False)
    if name in PREFIXES:
        return Root(conda(name), is_prefix=True)
    return _from_directory(Path(name).resolve())


def check(name: str, arch: Arch) -> None:
    """Fails for what find() is sure to refuse, and fetches nothing."""
    root = None if name in NAMES else _from_directory(Path(name).resolve())
    if arch.is_foreign and (name in PREFIXES or (root and root.is_prefix)):
        raise Failure(f"with --arch {arch.name}, --root takes only debian13 or a root directory")


def _from_directory(path: Path) -> Root | None:
    if path == Path(OWN):
        return None
    if (path / "conda-meta").is_dir():
        return Root(path, is_prefix=True)
    if (path / "etc").is_dir() and (path / "usr/bin").is_dir():
        return Root(path, is_prefix=False)
    # What "make install" leaves. A root has lib/ as well, so this comes last.
    if (path / "lib").is_dir():
        return Root(path, is_prefix=True)
    raise Failure(
        f"--root takes {', '.join(NAMES)}, a root directory or a prefix with lib/; {path} is none"
    )
