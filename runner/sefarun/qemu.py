# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Finds a QEMU that can run the guest, and writes its command line."""

import functools
import math
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from . import archive, packages
from .architectures import AMD64, ARM64, Arch, host
from .config import Config
from .paths import cached
from .shell import run, say, system_program

# With a thread for each emulated CPU, QEMU 7.2 crashes a guest that patches its own code.
OLDEST_EMULATOR = 10

KERNEL_OPTIONS = (
    "loglevel=5",
    "panic=-1",
    "oops=panic",
    "mitigations=off",
    "audit=0",
    "cryptomgr.notests",
    "random.trust_cpu=on",
    "rcupdate.rcu_expedited=1",
    "ib_core.netns_mode=0",
    "kunit.enable=1",
)


@dataclass(frozen=True)
class Board:
    machine: str
    kernel_options: tuple[str, ...]
    emulated_cpu: str
    emulated_kernel_options: tuple[str, ...] = ()


BOARDS = {
    AMD64: Board(
        "q35,sata=off,smbus=off,smm=off,i8042=off",
        ("console=ttyS0", "reboot=t", "no_timer_check"),
        # An emulated "rep movsb" or "rep stosb" is seven times slower than a loop.
        "max,-erms,-fsrm,-fsrs,-la57",
        ("tsc=reliable",),
    ),
    # Graviton2's core. It has neither SVE nor pointer authentication, which are slow to emulate.
    ARM64: Board("virt,gic-version=max", ("console=ttyAMA0",), "neoverse-n1"),
}


def has_kvm(arch: Arch) -> bool:
    """Whether KVM can run that guest. Some sandboxes offer /dev/kvm on an x86 that cannot."""
    if arch.is_foreign or not os.access("/dev/kvm", os.R_OK | os.W_OK):
        return False
    cpus = Path("/proc/cpuinfo").read_text()
    return arch != AMD64 or bool(re.search(r"^flags\s*:.*\b(vmx|svm)\b", cpus, re.MULTILINE))


def _emulates_in_threads(*program: str) -> bool:
    found = re.search(r"version (\d+)\.", run(*program, "--version"))
    return bool(found and int(found[1]) >= OLDEST_EMULATOR)


def _backport(name: str, package: str) -> list[str]:
    def unpack(directory: Path) -> None:
        say(f"to emulate the CPU, unpacking {package} from Debian's backports into {directory}")
        archive.unpack(archive.needed_from_backports(package), directory)

    root, triplet = cached(package, unpack), host().triplet
    return [
        "env",
        f"LD_LIBRARY_PATH={root}/usr/lib/{triplet}:{root}/lib/{triplet}",
        f"{root}/usr/bin/{name}",
        *("-L", f"{root}/usr/share/qemu"),
        *("-L", f"{root}/usr/share/seabios"),
    ]


@functools.cache
def program(arch: Arch) -> list[str]:
    name = f"qemu-system-{arch.machine}"
    is_enough = has_kvm(arch) or (shutil.which(name) and _emulates_in_threads(name))
    if not is_enough and archive.codename() == "bookworm":
        return _backport(name, arch.qemu_package)
    if not shutil.which(name):
        packages.install([arch.qemu_package])
    return [name]


def firmware(config: Config) -> list[str]:
    if not config.needs_uefi:
        return []
    root = cached("uefi-arm64", lambda path: archive.unpack(packages.listed("uefi-arm64"), path))
    return ["-bios", f"{root}/usr/share/qemu-efi-aarch64/QEMU_EFI.fd"]


def _export(tag: str, path: Path, access: str) -> list[str]:
    escaped = str(path).replace(",", ",,")
    return [
        *("-fsdev", f"local,id={tag},path={escaped},security_model=none,multidevs=remap{access}"),
        *("-device", f"virtio-9p-pci,fsdev={tag},mount_tag={tag}"),
    ]


def _exports(config: Config) -> list[str]:
    """guest/files.py says what each is for."""
    words = _export("cached", Path("/"), ",readonly=on")
    if config.live_files:
        words += _export("live", Path("/"), ",readonly=on")
    for number, directory in enumerate(config.shared_directories()):
        words += _export(f"share{number}", directory, "")
    return words


def _cable(descriptor: int | None) -> list[str]:
    if descriptor is None:
        return []
    return [
        *("-netdev", f"socket,id=cable,fd={descriptor}"),
        *("-device", "virtio-net-pci,netdev=cable,romfile="),
    ]


def _cpus_and_memory(config: Config) -> list[str]:
    """With several NUMA nodes, each is a socket, and has its share of both."""
    nodes, share = config.numa_nodes, (config.memory >> 20) // config.numa_nodes
    if nodes == 1:
        return ["-smp", str(config.cpus), "-m", f"{share}M"]
    cores = math.ceil(config.cpus / nodes)
    words = ["-smp", f"{config.cpus},sockets={nodes},cores={cores},maxcpus={nodes * cores}"]
    for node in range(nodes):
        cpus = f"{node * cores}-{(node + 1) * cores - 1}"
        words += ["-object", f"memory-backend-ram,id=node{node},size={share}M"]
        words += ["-numa", f"node,memdev=node{node},cpus={cpus}"]
    return [*words, "-m", f"{nodes * share}M"]


def command(config: Config, image: Path, initramfs: int, console: int, channel: int) -> list[str]:
    """The last three are file descriptors that QEMU inherits."""
    arch, board = config.arch, BOARDS[config.arch]
    options = " ".join((*board.kernel_options, *KERNEL_OPTIONS))
    if has_kvm(arch):
        cpu = ["-accel", "kvm", "-cpu", "host"]
    else:
        threads = "multi" if _emulates_in_threads(*program(arch)) else "single"
        cpu = ["-accel", f"tcg,thread={threads}", "-cpu", board.emulated_cpu]
        # Even a new QEMU may run stale code that another CPU has just patched, and Linux patches
        # most while it boots. So the guest's init starts the other CPUs.
        options = " ".join((options, *board.emulated_kernel_options, "maxcpus=1"))
    return [
        # However this process ends, QEMU ends with it.
        *(system_program("setpriv"), "--pdeathsig", "KILL"),
        *(("taskset", "-c", ",".join(map(str, config.affinity))) if config.affinity else ()),
        *program(arch),
        *("-nodefaults", "-no-user-config", "-no-reboot", "-display", "none"),
        *("-machine", board.machine),
        *firmware(config),
        *cpu,
        *_cpus_and_memory(config),
        *("-kernel", str(image), "-initrd", f"/dev/fd/{initramfs}", "-append", options),
        *("-chardev", f"file,id=console,path=/dev/fd/{console},append=on"),
        *("-serial", "chardev:console"),
        *("-chardev", f"socket,id=agent,fd={channel}"),
        *("-device", "virtio-serial-pci,max_ports=2"),
        *("-device", "virtserialport,chardev=agent,nr=1"),
        *_exports(config),
        *_cable(config.cable),
    ]
