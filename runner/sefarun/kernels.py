# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The guest kernels: packages unpacked into the cache, the debug kernel, or the user's own."""

import lzma
import os
import re
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from . import archive, debug_kernel, images, packages, progress, roots
from .architectures import ARM64, Arch, host
from .paths import cached, fingerprint
from .shell import Failure, cpu_count, run, say

NEWEST_DEBIAN = "trixie"
# Each one's series or any, its flavour, and its release of Debian or the caller's.
PACKAGED = {
    "6.1": ("6.1", "{arch}", ""),
    "6.12": ("6.12", "{arch}", ""),
    "16k": ("6.12", "{arch}-16k", ""),
    "newest": ("", "{arch}", NEWEST_DEBIAN),
    "rt": ("", "rt-{arch}", NEWEST_DEBIAN),
}
NAMES = (*PACKAGED, "host", "debug")

# The other modules are for hardware that the VM lacks, and would only slow depmod down.
USEFUL_MODULES = re.compile(
    r"(arch|crypto|lib|net)/"
    r"|fs/(9p|overlayfs|netfs|fscache|fuse|configfs)/"
    r"|drivers/(virtio/|char/virtio_console|infiniband/(core|sw)/)"
    r"|drivers/net/([^/]+$|(bonding|ipvlan|team|vxlan|wireguard)/)"
)


@dataclass(frozen=True)
class Kernel:
    arch: Arch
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


def _latest(series: str, flavour: str, debian: str, arch: Arch) -> str:
    """In that series or any. Headers are published before their image."""
    version = re.escape(series) or r"\d+\.\d+"
    offered = archive.names(rf"linux-image-{version}\.\d+(-\d+|\+\w+)-{flavour}", debian, arch)
    if not offered:
        wanted = f"{series} for {flavour}".lstrip()
        raise Failure(f"apt offers no Linux {wanted} here; try another --kernel, such as host")
    name = max(offered, key=lambda name: [int(part) for part in re.findall(r"\d+", name)])
    return name.removeprefix("linux-image-")


def _packages_of(release: str, debian: str, arch: Arch) -> list[str]:
    """Distributions split a kernel in many ways, but each part has a version in its name."""
    needed = [f"linux-image-{release}", f"linux-headers-{release}"]
    offered = archive.names(rf"linux-.*{re.escape(release)}", debian, arch)
    if lacking := [name for name in needed if name not in offered]:
        raise Failure(f"apt offers no {lacking[0]}; try another --kernel")
    # Ubuntu keeps the RDMA core there.
    needed += [name for name in offered if name == f"linux-modules-extra-{release}"]
    for name in needed:
        parts = archive.dependencies(name, debian, arch)
        needed += [p for p in parts if re.match(r"linux-.*-\d+\.\d", p) and p not in needed]
    return needed


def _slim_module(path: Path, arch: Arch) -> None:
    """Spares the emulated CPU decompression, a signature check and the parsing of BTF."""
    if path.suffix == ".xz":
        plain = path.with_suffix("")
        plain.write_bytes(lzma.decompress(path.read_bytes()))
        path.unlink()
        path = plain
    elif path.suffix == ".zst":
        run("zstd", "--decompress", "--rm", path)
        path = path.with_suffix("")
    run(f"{arch.tool_prefix}objcopy", "--remove-section=.BTF", path)


def _slim_modules(directory: Path, arch: Arch) -> None:
    useful = []
    for path in list(directory.rglob("*.ko*")):
        if USEFUL_MODULES.match(str(path.relative_to(directory))):
            useful.append(path)
        else:
            path.unlink()
    with progress.step("preparing the modules"), ThreadPoolExecutor(cpu_count()) as pool:
        list(pool.map(lambda path: _slim_module(path, arch), useful))


def _unpack(release: str, directory: Path, debian: str, arch: Arch) -> None:
    parts = _packages_of(release, debian, arch)
    say(f"unpacking Linux {release} into {directory}")
    # kbuild's own programs run on the caller's CPU.
    tools = [name for name in parts if name.startswith("linux-kbuild-")]
    archive.unpack([name for name in parts if name not in tools], directory, debian, arch)
    if tools:
        archive.unpack(tools, directory, debian)
    makefile = directory / f"usr/src/linux-headers-{release}/Makefile"
    makefile.write_text(makefile.read_text().replace("/usr/src/", f"{directory}/usr/src/"))
    (directory / "headers").symlink_to(makefile.parent)
    modules = next(directory.glob(f"**/lib/modules/{release}/kernel")).parent
    (directory / "modules").symlink_to(modules)
    _slim_modules(modules / "kernel", arch)
    image = next(directory.glob("boot/vmlinuz-*"), modules / "vmlinuz").read_bytes()
    if arch == ARM64 or "\nCONFIG_PVH=y\n" in makefile.with_name(".config").read_text():
        image = images.decompress(image)
    (directory / "vmlinux").write_bytes(image)
    shutil.rmtree(directory / "boot", ignore_errors=True)


def _packaged(name: str, release: Callable[[], str], debian: str, arch: Arch) -> Kernel:
    """The release is looked up only once, so that later runs need no network."""
    directory = cached(
        f"linux-{name}{arch.suffix}", lambda path: _unpack(release(), path, debian, arch)
    )
    modules, headers = ((directory / link).resolve() for link in ("modules", "headers"))
    tools = packages.listed("toolchain", *packages.cross_groups(arch))
    toolchain = roots.debian(debian, tools) if debian else None
    return Kernel(arch, modules.name, directory / "vmlinux", headers, modules, toolchain)


def _release_of(image: Path, arch: Arch) -> str:
    try:
        release = images.release(image, arch)
    except OSError as error:
        raise Failure(
            f"--kernel takes {', '.join(NAMES)}, a release or a kernel image; "
            f"{image}: {error.strerror}"
        ) from error
    if not release:
        raise Failure(f"{image} is not an {arch.kbuild} kernel image ({arch.image})")
    return release


def _from_image(image: Path, arch: Arch) -> Kernel:
    release = _release_of(image, arch)
    tree = Path(str(image).removesuffix(".gz").removesuffix(f"/{arch.image_in_tree}"))
    if (tree / "Module.symvers").exists():
        installed = cached(
            f"modules-{fingerprint([image, tree / 'Module.symvers'])}",
            lambda path: _install_modules(tree, path, arch),
        )
        return Kernel(arch, release, image, tree, installed / "lib/modules" / release)
    modules = Path("/lib/modules") / release
    if not (modules / "build").exists():
        raise Failure(f"{image} is not in its build tree, and {modules}/build does not exist")
    return Kernel(arch, release, image, modules / "build", modules)


def _install_modules(tree: Path, destination: Path, arch: Arch) -> None:
    options = (*arch.kbuild_options, f"INSTALL_MOD_PATH={destination}", "DEPMOD=true")
    run("make", "-s", *options, "modules_install", cwd=tree)


def _is_release(name: str) -> bool:
    return bool(re.fullmatch(r"\d+\.\d+\.\d+[\w.+-]*", name)) and not Path(name).exists()


def check(name: str, arch: Arch) -> None:
    """Fails for what find() is sure to refuse, and fetches nothing."""
    if name == "16k" and arch != ARM64:
        raise Failure("only arm64 has 16 KiB pages: add --arch arm64")
    if name == "host" and arch.is_foreign:
        raise Failure(f"this machine's kernel is not for {arch.name}; try another --kernel")
    if name not in NAMES and not _is_release(name):
        _release_of(Path(name).resolve(), arch)


def find(name: str, arch: Arch | None = None) -> Kernel:
    """By default, for the caller's own architecture."""
    target = arch or host()
    packages.require(*packages.cross_groups(target))
    if name in PACKAGED:
        series, flavour, debian = PACKAGED[name]
        flavour = flavour.format(arch=target.name)
        return _packaged(name, lambda: _latest(series, flavour, debian, target), debian, target)
    if name == "host":
        name = os.uname().release
    if _is_release(name):
        return _packaged(name, lambda: name, "", target)
    image = debug_kernel.image(target) if name == "debug" else Path(name).resolve()
    return _from_image(image, target)
