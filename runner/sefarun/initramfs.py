# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The initramfs: busybox, the modules that mount the caller's files, and guest/."""

import stat
from pathlib import Path

from . import build
from .paths import GUEST
from .shell import Failure, system_program

BOOT_MODULES = ("virtio_pci", "virtio_console", "9pnet_virtio", "9p", "overlay")


def _boot_modules(modules: Path) -> list[Path]:
    """In loading order; those that are built in are left out."""
    needs = {}
    for line in (modules / "modules.dep").read_text().splitlines():
        path, *dependencies = line.replace(":", "").split()
        needs[Path(path).name.split(".")[0]] = [*reversed(dependencies), path]
    built_in = {Path(line).stem for line in (modules / "modules.builtin").read_text().split()}
    if lacking := set(BOOT_MODULES) - built_in - set(needs):
        raise Failure(f"the guest kernel lacks {', '.join(sorted(lacking))}")
    ordered = dict.fromkeys(path for name in BOOT_MODULES for path in needs.get(name, []))
    return [modules / path for path in ordered]


def _cpio_entry(name: str, mode: int, data: bytes = b"") -> bytes:
    fields = (0, mode, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name) + 1, 0)
    header = b"070701" + b"".join(b"%08x" % field for field in fields) + name.encode() + b"\0"
    return header + bytes(-len(header) % 4) + data + bytes(-len(data) % 4)


def make(modules: Path) -> bytes:
    files = {"init": GUEST / "init", "busybox": Path(system_program("busybox"))}
    files["sefa/bin/sefa-on"] = build.sefa_on()
    files.update({f"sefa/bin/{name}": GUEST / name for name in ("ssh", "sudo", "nvidia-smi")})
    files.update({f"sefa/guest/{path.name}": path for path in GUEST.glob("*.py")})
    files["sefa/guest/sefa.driver"] = GUEST / "sefa.driver"
    for number, path in enumerate(_boot_modules(modules)):
        files[f"modules/{number:02}-{path.name}"] = path
    directories = ("modules", "sefa", "sefa/bin", "sefa/guest")
    return b"".join(
        [_cpio_entry(name, stat.S_IFDIR | 0o755) for name in directories]
        + [_cpio_entry(name, stat.S_IFREG | 0o755, p.read_bytes()) for name, p in files.items()]
        + [_cpio_entry("TRAILER!!!", 0)]
    )
