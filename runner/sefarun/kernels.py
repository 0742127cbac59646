# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The guest kernels: packages unpacked into the cache, the debug kernel, or the user's own."""

import lzma
import os
import re
import shutil
import struct
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from . import archive, debug_kernel, packages, progress, roots
from .paths import cached, fingerprint
from .shell import Failure, cpu_count, run, say

SERIES = ("6.1", "6.12")
NAMES = (*SERIES, "newest", "rt", "host", "debug")
NEWEST_DEBIAN = "trixie"
NEWEST_FLAVOURS = {"newest": "amd64", "rt": "rt-amd64"}

# The other modules are for hardware that the VM lacks, and would only slow depmod down.
USEFUL_MODULES = re.compile(
    r"(arch|crypto|lib|net)/"
    r"|fs/(9p|overlayfs|netfs|fscache|fuse|configfs)/"
    r"|drivers/(virtio/|char/virtio_console|infiniband/(core|sw)/)"
    r"|drivers/net/([^/]+$|(bonding|ipvlan|team|vxlan|wireguard)/)"
)


@dataclass(frozen=True)
class Kernel:
    release: str
    image: Path
    headers: Path
    modules: Path
    # A root with the compiler and libraries that the headers need, if the caller's will not do.
    toolchain: Path | None = None

    def version(self) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"\d+", self.release)[:2]))

    def configuration(self) -> str:
        return (self.headers / ".config").read_text()


def _latest(series: str = "", debian: str = "", flavour: str = "amd64") -> str:
    """In that series or any. Headers are published before their image."""
    version = re.escape(series) or r"\d+\.\d+"
    offered = archive.names(rf"linux-image-{version}\.\d+(-\d+|\+\w+)-{flavour}", debian)
    if not offered:
        raise Failure(f"apt offers no Linux {series or flavour} here; try --kernel host")
    name = max(offered, key=lambda name: [int(part) for part in re.findall(r"\d+", name)])
    return name.removeprefix("linux-image-")


def _packages_of(release: str, debian: str) -> list[str]:
    """Distributions split a kernel in many ways, but each part has a version in its name."""
    needed = [f"linux-image-{release}", f"linux-headers-{release}"]
    offered = archive.names(rf"linux-.*{re.escape(release)}", debian)
    if lacking := [name for name in needed if name not in offered]:
        raise Failure(f"apt offers no {lacking[0]}; try another --kernel")
    # Ubuntu keeps the RDMA core there.
    needed += [name for name in offered if name == f"linux-modules-extra-{release}"]
    for name in needed:
        parts = archive.dependencies(name, debian)
        needed += [p for p in parts if re.match(r"linux-.*-\d+\.\d", p) and p not in needed]
    return needed


def _slim_module(path: Path) -> None:
    """Spares the emulated CPU decompression, a signature check and the parsing of BTF."""
    if path.suffix == ".xz":
        plain = path.with_suffix("")
        plain.write_bytes(lzma.decompress(path.read_bytes()))
        path.unlink()
        path = plain
    elif path.suffix == ".zst":
        run("zstd", "--decompress", "--rm", path)
        path = path.with_suffix("")
    run("objcopy", "--remove-section=.BTF", path)


def _slim_modules(directory: Path) -> None:
    useful = []
    for path in list(directory.rglob("*.ko*")):
        if USEFUL_MODULES.match(str(path.relative_to(directory))):
            useful.append(path)
        else:
            path.unlink()
    with progress.step("preparing the modules"), ThreadPoolExecutor(cpu_count()) as pool:
        list(pool.map(_slim_module, useful))


def _decompress(image: Path, destination: Path) -> None:
    """Takes the ELF kernel out of a bzImage: QEMU boots it directly, seconds sooner."""
    data = image.read_bytes()
    offset, length = struct.unpack_from("<II", data, 0x248)
    start = (data[0x1F1] + 1) * 512 + offset
    payload = data[start : start + length - 4]
    program = "xz" if payload.startswith(b"\xfd7zXZ") else "zstd"
    with destination.open("wb") as output:
        subprocess.run([program, "-dc"], input=payload, stdout=output, check=True)


def _unpack(release: str, directory: Path, debian: str = "") -> None:
    parts = _packages_of(release, debian)
    say(f"unpacking Linux {release} into {directory}")
    archive.unpack(parts, directory, debian)
    makefile = directory / f"usr/src/linux-headers-{release}/Makefile"
    makefile.write_text(makefile.read_text().replace("/usr/src/", f"{directory}/usr/src/"))
    (directory / "headers").symlink_to(makefile.parent)
    modules = next(directory.glob(f"**/lib/modules/{release}/kernel")).parent
    (directory / "modules").symlink_to(modules)
    _slim_modules(modules / "kernel")
    image = next(directory.glob("boot/vmlinuz-*"), modules / "vmlinuz")
    if "\nCONFIG_PVH=y\n" in makefile.with_name(".config").read_text():
        _decompress(image, directory / "vmlinux")
    else:
        shutil.copy(image, directory / "vmlinux")
    shutil.rmtree(directory / "boot", ignore_errors=True)


def _packaged(name: str, release: Callable[[], str], debian: str = "") -> Kernel:
    """The release is looked up only once, so that later runs need no network."""
    directory = cached(f"linux-{name}", lambda path: _unpack(release(), path, debian))
    modules, headers = ((directory / link).resolve() for link in ("modules", "headers"))
    toolchain = roots.debian(debian, packages.listed("toolchain")) if debian else None
    return Kernel(modules.name, directory / "vmlinux", headers, modules, toolchain)


def _release_of(image: Path) -> str:
    try:
        with image.open("rb") as file:
            header = file.read(0x10000)
    except OSError as error:
        raise Failure(
            f"--kernel takes {', '.join(NAMES)}, a release or a kernel image; "
            f"{image}: {error.strerror}"
        ) from error
    if header[0x202:0x206] != b"HdrS":
        raise Failure(f"{image} is not an x86 kernel image (bzImage)")
    (offset,) = struct.unpack_from("<H", header, 0x20E)
    return os.fsdecode(header[offset + 0x200 :].split(b" ", 1)[0])


def _from_image(image: Path) -> Kernel:
    release = _release_of(image)
    tree = Path(str(image).removesuffix("/arch/x86/boot/bzImage"))
    if (tree / "Module.symvers").exists():
        installed = cached(
            f"modules-{fingerprint([image, tree / 'Module.symvers'])}",
            lambda path: _install_modules(tree, path),
        )
        return Kernel(release, image, tree, installed / "lib/modules" / release)
    modules = Path("/lib/modules") / release
    if not (modules / "build").exists():
        raise Failure(f"{image} is not in its build tree, and {modules}/build does not exist")
    return Kernel(release, image, modules / "build", modules)


def _install_modules(tree: Path, destination: Path) -> None:
    run("make", "-s", f"INSTALL_MOD_PATH={destination}", "DEPMOD=true", "modules_install", cwd=tree)


def _is_release(name: str) -> bool:
    return bool(re.fullmatch(r"\d+\.\d+\.\d+[\w.+-]*", name)) and not Path(name).exists()


def check(name: str) -> None:
    """Fails for what find() is sure to refuse, and fetches nothing."""
    if name not in NAMES and not _is_release(name):
        _release_of(Path(name).resolve())


def find(name: str) -> Kernel:
    if name in SERIES:
        return _packaged(name, lambda: _latest(name))
    if name in NEWEST_FLAVOURS:
        flavour = NEWEST_FLAVOURS[name]
        return _packaged(name, lambda: _latest("", NEWEST_DEBIAN, flavour), NEWEST_DEBIAN)
    if name == "host":
        name = os.uname().release
    if _is_release(name):
        return _packaged(name, lambda: name)
    return _from_image(debug_kernel.image() if name == "debug" else Path(name).resolve())
