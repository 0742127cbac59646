# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Builds siw, which Debian's kernels leave out, from their source package."""

from pathlib import Path

from sefarun import archive
from sefarun.kernels import Kernel
from sefarun.paths import cached
from sefarun.shell import cpu_count, run, say

SOURCES = "drivers/infiniband/sw/siw"


def loader(kernel: Kernel) -> str:
    """A script that loads it in the guest."""

    def build(directory: Path) -> None:
        say(f"building siw for Linux {kernel.release}")
        series = ".".join(map(str, kernel.version()))
        sources = archive.unpack_linux(series, directory, SOURCES) / SOURCES
        options = ["CONFIG_RDMA_SIW=m", "CONFIG_DEBUG_INFO_BTF_MODULES=", f"M={sources}"]
        run("make", "-s", f"-j{cpu_count()}", "-C", kernel.headers, *options, "modules")
        run("objcopy", "--strip-debug", sources / "siw.ko", directory / "siw.ko")

    module = cached(f"siw-{kernel.release}", build) / "siw.ko"
    needs = f"$(modinfo -F depends {module} | tr , ' ')"
    return f"[ -e /sys/module/siw ] || {{ modprobe -a rdma_ucm crc32c {needs}; insmod {module}; }}"
