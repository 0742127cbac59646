# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Unpacks Debian packages into the cache, without root and without installing them.

apt runs on sources and lists of its own here, so the machine's stay as they were.
"""

import functools
import platform
import re
import shutil
import tempfile
from pathlib import Path

from . import progress
from .architectures import Arch
from .paths import cache, locked
from .shell import Failure, run


def codename() -> str:
    return platform.freedesktop_os_release().get("VERSION_CODENAME", "")


def is_debian() -> bool:
    return platform.freedesktop_os_release().get("ID") == "debian"


def _configured_suites() -> list[tuple[str, str]]:
    """The machine's own (mirror, suite) pairs for its release."""
    layout = "$(REPO_URI) $(RELEASE) $(COMPONENT)"
    targets = run("apt-get", "indextargets", "--no-release-info", "--format", layout)
    pattern = rf"^(\S+) ({codename()}(?:-updates|-security)?) main$"
    return list(dict.fromkeys(re.findall(pattern, targets, re.MULTILINE)))


def mirror() -> str:
    suites = _configured_suites()
    # Other vendors name a suite after the release too, but have no -updates.
    for wanted in (f"{codename()}-updates", codename()):
        for address, suite in suites:
            if suite == wanted:
                return address
    raise Failure(f"apt has no source for the main component of '{codename()}'")


def sources(release: str) -> list[str]:
    """Lines for apt: the machine's own suites and their backports, for this release."""
    if release == "sid":
        return [f"deb {mirror()} sid main"]
    suites = [*_configured_suites(), (mirror(), f"{codename()}-backports")]
    return [f"deb {address} {suite.replace(codename(), release)} main" for address, suite in suites]


def _options(release: str = "", arch: Arch | None = None) -> list[str]:
    """By default, for the machine's own release and architecture."""
    return _updated(release or codename(), arch.name if arch and arch.is_foreign else "")


@functools.cache
def _updated(release: str, architecture: str) -> list[str]:
    """Brings the private lists up to date, once in a run, and returns apt's options for them."""
    state = cache() / "-".join(filter(None, ("apt", release, architecture)))
    options = [
        f"-oDir::Etc::SourceList={state}/sources.list",
        f"-oDir::Etc::SourceParts={state}/empty",
        f"-oDir::State::Lists={state}/lists",
        f"-oDir::Cache={state}",
        "-oDir::Cache::pkgcache=pkgcache.bin",
        "-oAcquire::Languages=none",
        "-oAcquire::Retries=3",
    ]
    if architecture:
        options += [f"-oAPT::Architecture={architecture}", f"-oAPT::Architectures={architecture}"]
    if release != codename() or architecture:
        options.append("-oDir::State::status=/dev/null")
    with locked(state):
        for directory in ("empty", "lists/partial", "archives/partial"):
            (state / directory).mkdir(parents=True, exist_ok=True)
        (state / "sources.list").write_text("".join(f"{line}\n" for line in sources(release)))
        with progress.step("fetching the package lists"):
            output = run("apt-get", *options, "-q", "update", check=False)
        if not any((state / "lists").glob("*_Packages*")):
            raise Failure(f"cannot read the package lists of {mirror()}:\n{output}")
    return options


def names(pattern: str, release: str = "", arch: Arch | None = None) -> list[str]:
    found = run("apt-cache", *_options(release, arch), "pkgnames").split()
    return sorted(name for name in found if re.fullmatch(pattern, name))


def dependencies(package: str, release: str = "", arch: Arch | None = None) -> list[str]:
    """Empty if there is no such package."""
    output = run("apt-cache", *_options(release, arch), "depends", package, check=False)
    return re.findall(r"^\s*\|?Depends: (\S+)$", output, re.MULTILINE)


def _would_install(*arguments: str) -> list[str]:
    plan = run("apt-get", "--simulate", "--no-install-recommends", "install", *arguments)
    found = re.findall(r"^Inst (\S+) (?:\[\S+\] )?\((\S+)", plan, re.MULTILINE)
    return [f"{name}={version}" for name, version in found]


def needed_from_backports(package: str) -> list[str]:
    """What installing the package from backports would add, as name=version."""
    backports = f"--target-release={codename()}-backports"
    return _would_install(*_options(), "--reinstall", backports, package)


def needed_for_root(packages: list[str], release: str, arch: Arch) -> list[str]:
    """All that a new root of a foreign architecture needs to have them, as name=version."""
    return _would_install(*_options(release, arch), "?essential", *packages)


def unpack(
    packages: list[str], destination: Path, release: str = "", arch: Arch | None = None
) -> None:
    with tempfile.TemporaryDirectory(dir=destination) as downloads:
        apt_get = ["apt-get", *_options(release, arch), "-q"]
        with progress.step("downloading", progress.size_of(Path(downloads))):
            run(*apt_get, "download", *packages, cwd=Path(downloads))
        with progress.step("unpacking", progress.size_of(destination)):
            for package in Path(downloads).glob("*.deb"):
                run("dpkg-deb", "--extract", package, destination)


def unpack_linux(series: str, destination: Path, *members: str) -> Path:
    """Unpacks Debian's kernel source, or these parts of it. Returns the top of the tree."""
    name = f"linux-source-{series}"
    unpack([name], destination)
    wanted = ["--occurrence", *(f"{name}/{member}" for member in members)] if members else []
    with progress.step("unpacking the kernel's source"):
        run("tar", "--no-same-owner", "-xf", f"usr/src/{name}.tar.xz", *wanted, cwd=destination)
    shutil.rmtree(destination / "usr")
    return destination / name
