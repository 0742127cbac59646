# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The initramfs: busybox, the modules that mount the caller's files, and guest/."""

import importlib.util
import marshal
import stat
import sys
from pathlib import Path

from . import build, foreign
from .config import Config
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


def _compiled(source: Path) -> tuple[str, bytes]:
    """The name and contents of its .pyc file, since an emulated CPU is slow to compile.

    The guest ignores the file if its Python is another one.
    """
    text = source.read_bytes()
    code = compile(text, f"/run/sefa/guest/{source.name}", "exec", optimize=0)
    unchecked = (1).to_bytes(4, "little")
    # The last field is a hash of the source, which an unchecked file has no use for.
    header = importlib.util.MAGIC_NUMBER + unchecked + bytes(8)
    name = f"{source.stem}.{sys.implementation.cache_tag}.pyc"
    return f"sefa/guest/__pycache__/{name}", header + marshal.dumps(code)


def make(config: Config, modules: Path) -> bytes:
    system = foreign.system(config.arch)
    busybox = system / "usr/bin/busybox" if system else Path(system_program("busybox"))
    files = {"init": GUEST / "init", "busybox": busybox}
    files["sefa/bin/sefa-on"] = build.sefa_on(config.arch)
    files.update({f"sefa/bin/{name}": GUEST / name for name in ("ssh", "sudo", "nvidia-smi")})
    files.update({f"sefa/guest/{path.name}": path for path in GUEST.glob("*.py")})
    files["sefa/guest/sefa.driver"] = GUEST / "sefa.driver"
    for number, path in enumerate(_boot_modules(modules)):
        files[f"modules/{number:02}-{path.name}"] = path
    contents = {name: path.read_bytes() for name, path in files.items()}
    contents.update(map(_compiled, GUEST.glob("*.py")))
    if system:
        contents["system"] = bytes(system)
    directories = ["modules", "sefa", "sefa/bin", "sefa/guest", "sefa/guest/__pycache__"]
    if config.live_files:
        directories += ["live-files", "sefa/layers"]
    return b"".join(
        [_cpio_entry(name, stat.S_IFDIR | 0o755) for name in directories]
        + [_cpio_entry(name, stat.S_IFREG | 0o755, data) for name, data in contents.items()]
        + [_cpio_entry("TRAILER!!!", 0)]
    )
