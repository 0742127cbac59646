# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The module compiles and links for arm64. Nothing here runs it."""

import re

import pytest

from sefarun import archive, build, packages
from sefarun.kernels import Kernel
from sefarun.paths import cached
from sefarun.shell import run

pytestmark = pytest.mark.full


def unpack_headers(directory):
    """The headers are arm64's, and kbuild's own programs are this machine's."""
    offered = archive.names(r"linux-headers-6\.12\.[^-]+-arm64", architecture="arm64")
    name = max(offered, key=lambda name: [int(part) for part in re.findall(r"\d+", name)])
    version = name.split("-")[2]
    archive.unpack([name, f"linux-headers-{version}-common"], directory, architecture="arm64")
    archive.unpack([f"linux-kbuild-{version}"], directory)
    makefile = directory / "usr/src" / name / "Makefile"
    makefile.write_text(makefile.read_text().replace("/usr/src/", f"{directory}/usr/src/"))
    (directory / "headers").symlink_to(makefile.parent)


def test_the_module_builds_for_arm64_without_a_warning(tmp_path):
    packages.require("cross-arm64")
    directory = cached("headers-6.12-arm64", unpack_headers)
    headers = (directory / "headers").resolve()
    kernel = Kernel(headers.name, image=directory, headers=headers, modules=directory)
    output = build.kbuild(kernel, tmp_path, "ARCH=arm64", "CROSS_COMPILE=aarch64-linux-gnu-", "W=1")
    # Warnings in the kernel's own headers, which have absolute paths, are not ours to mend.
    assert not re.search(r"^(?!/|\./).*\bwarning\b", output, re.MULTILINE | re.IGNORECASE), output
    assert "AArch64" in run("readelf", "--file-header", tmp_path / "sefa.ko")
