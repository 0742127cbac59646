# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The guest kernels: Debian's, unpacked into the cache; the debug kernel; or the user's own."""

import lzma
import os
import re
import shutil
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from . import archive, debug_kernel
from .paths import cached, fingerprint
from .shell import Failure, cpu_count, run, say

PACKAGED = ("6.1", "6.12")
NAMES = (*PACKAGED, "debug")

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

    def configuration(self) -> str:
        return (self.headers / ".config").read_text()


def _headers_package(series: str) -> str:
    for meta in (f"linux-headers-{series}-amd64", "linux-headers-amd64"):
        for name in archive.dependencies(meta):
            if name.startswith(f"linux-headers-{series}."):
                return name
    raise Failure(f"apt offers no Linux {series} here; try another --kernel")


def _slim_module(path: Path) -> None:
    """Spares the emulated CPU decompression, a signature check and the parsing of BTF."""
    if path.suffix == ".xz":
        plain = path.with_suffix("")
        plain.write_bytes(lzma.decompress(path.read_bytes()))
        path.unlink()
        path = plain
    run("objcopy", "--remove-section=.BTF", path)


def _slim_modules(directory: Path) -> None:
    useful = []
    for path in list(directory.rglob("*.ko*")):
        if USEFUL_MODULES.match(str(path.relative_to(directory))):
            useful.append(path)
        else:
            path.unlink()
    with ThreadPoolExecutor(cpu_count()) as pool:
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


def _unpack(series: str, directory: Path) -> None:
    headers = _headers_package(series)
    release = headers.removeprefix("linux-headers-")
    say(f"unpacking Linux {release} into {directory}")
    parts = [name for name in archive.dependencies(headers) if re.search("kbuild|common", name)]
    archive.unpack([f"linux-image-{release}", headers, *parts], directory)
    makefile = directory / "usr/src" / headers / "Makefile"
    makefile.write_text(makefile.read_text().replace("/usr/src/", f"{directory}/usr/src/"))
    (directory / "headers").symlink_to(makefile.parent)
    modules = next(directory.glob(f"**/lib/modules/{release}"))
    (directory / "modules").symlink_to(modules)
    _slim_modules(modules / "kernel")
    _decompress(directory / "boot" / f"vmlinuz-{release}", directory / "vmlinux")
    shutil.rmtree(directory / "boot")


def _packaged(series: str) -> Kernel:
    directory = cached(f"linux-{series}", lambda path: _unpack(series, path))
    modules = (directory / "modules").resolve()
    return Kernel(modules.name, directory / "vmlinux", (directory / "headers").resolve(), modules)


def _release_of(image: Path) -> str:
    try:
        with image.open("rb") as file:
            header = file.read(0x10000)
    except OSError as error:
        raise Failure(
            f"--kernel takes {', '.join(NAMES)} or a kernel image; {image}: {error.strerror}"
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


def find(name: str) -> Kernel:
    if name in PACKAGED:
        return _packaged(name)
    return _from_image(debug_kernel.image() if name == "debug" else Path(name).resolve())
