# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Finds a QEMU that can run the guest, and writes its command line."""

import functools
import math
import os
import re
import shutil
from pathlib import Path

from . import archive, packages
from .config import Config
from .paths import cached
from .shell import run, say, system_program

PROGRAM = "qemu-system-x86_64"
PACKAGE = "qemu-system-x86"
# With a thread for each emulated CPU, QEMU 7.2 crashes a guest that patches its own code.
OLDEST_EMULATOR = 10

KERNEL_OPTIONS = (
    "console=ttyS0",
    "loglevel=5",
    "panic=-1",
    "oops=panic",
    "reboot=t",
    "mitigations=off",
    "audit=0",
    "cryptomgr.notests",
    "no_timer_check",
    "random.trust_cpu=on",
    "rcupdate.rcu_expedited=1",
    "ib_core.netns_mode=0",
    "kunit.enable=1",
)


def has_kvm() -> bool:
    """Whether KVM can be used. Some sandboxes offer /dev/kvm on a CPU that cannot run guests."""
    cpu_can = re.search(r"^flags\s*:.*\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text(), re.M)
    return bool(cpu_can) and os.access("/dev/kvm", os.R_OK | os.W_OK)


def _emulates_in_threads(*program: str) -> bool:
    found = re.search(r"version (\d+)\.", run(*program, "--version"))
    return bool(found and int(found[1]) >= OLDEST_EMULATOR)


def _unpack_backport(directory: Path) -> None:
    say(f"there is no KVM; unpacking QEMU from {archive.codename()}-backports into {directory}")
    archive.unpack(archive.needed_from_backports(PACKAGE), directory)


def _backport() -> list[str]:
    root = cached("qemu", _unpack_backport)
    return [
        "env",
        f"LD_LIBRARY_PATH={root}/usr/lib/x86_64-linux-gnu:{root}/lib/x86_64-linux-gnu",
        f"{root}/usr/bin/{PROGRAM}",
        *("-L", f"{root}/usr/share/qemu"),
        *("-L", f"{root}/usr/share/seabios"),
    ]


@functools.cache
def program() -> list[str]:
    is_enough = has_kvm() or (shutil.which(PROGRAM) and _emulates_in_threads(PROGRAM))
    if not is_enough and archive.codename() == "bookworm":
        return _backport()
    if not shutil.which(PROGRAM):
        packages.install([PACKAGE])
    return [PROGRAM]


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
    if has_kvm():
        cpu = ["-accel", "kvm", "-cpu", "host"]
        options = " ".join(KERNEL_OPTIONS)
    else:
        threads = "multi" if _emulates_in_threads(*program()) else "single"
        # An emulated "rep movsb" or "rep stosb" is seven times slower than a loop.
        cpu = ["-accel", f"tcg,thread={threads}", "-cpu", "max,-erms,-fsrm,-fsrs,-la57"]
        # Even a new QEMU may run stale code that another CPU has just patched, and Linux patches
        # most while it boots. So the guest's init starts the other CPUs.
        options = " ".join((*KERNEL_OPTIONS, "tsc=reliable", "maxcpus=1"))
    return [
        # However this process ends, QEMU ends with it.
        *(system_program("setpriv"), "--pdeathsig", "KILL"),
        *program(),
        *("-nodefaults", "-no-user-config", "-no-reboot", "-display", "none"),
        *("-machine", "q35,sata=off,smbus=off,smm=off,i8042=off"),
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
