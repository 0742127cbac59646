# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What is built for arm64, and not run: the module's warnings, the packages, the debug kernel."""

import gzip
import shutil
from pathlib import Path

import pytest

from sefarun import archive, build, debug_kernel, foreign, images, kernels, packages
from sefarun.architectures import AMD64, ARM64
from sefarun.paths import CHECKOUT
from sefarun.shell import run

pytestmark = pytest.mark.full


def test_the_module_builds_without_a_warning(tmp_path):
    output = build.kbuild(kernels.find("16k", ARM64), tmp_path, "W=1")
    assert not build.has_complaints(output), output
    assert "AArch64" in run("readelf", "--file-header", tmp_path / "sefa.ko")


def test_an_image_tells_its_release_even_if_compressed(tmp_path):
    kernel = kernels.find("16k", ARM64)
    packed = tmp_path / "Image.gz"
    packed.write_bytes(gzip.compress(kernel.image.read_bytes(), 1))
    assert images.release(kernel.image, ARM64) == images.release(packed, ARM64) == kernel.release
    assert images.release(kernel.image, AMD64) == images.release(Path(__file__), ARM64) == ""


def test_linux_takes_the_debug_configuration(tmp_path):
    tree = archive.unpack_linux(debug_kernel.SERIES, tmp_path)
    try:
        debug_kernel.configure(tree, ARM64)
        assert {"CONFIG_ARM64=y", "CONFIG_KASAN=y"} <= set((tree / ".config").read_text().split())
    finally:
        shutil.rmtree(tree)


def cross_environment(directory):
    """Lets dpkg-buildpackage use the guest's root, where it expects installed arm64 packages."""
    system = foreign.system(ARM64)
    libraries = f"{system}{ARM64.libraries}"
    (directory / "toolchain.cmake").write_text(
        f"set(CMAKE_SYSROOT {system})\nset(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)\n"
    )
    # Only an installed package can say which version of it a program needs.
    (directory / "dh_shlibdeps").write_text("#!/bin/sh\n")
    (directory / "dh_shlibdeps").chmod(0o755)
    return {
        "PATH": f"{directory}:/usr/bin:/bin",
        "CMAKE_TOOLCHAIN_FILE": str(directory / "toolchain.cmake"),
        "DEB_LDFLAGS_APPEND": f"-L{libraries}",
    }


def test_the_packages_build(tmp_path):
    packages.require("package", *packages.cross_groups(ARM64))
    ignored = shutil.ignore_patterns("build", ".git")
    tree = shutil.copytree(CHECKOUT, tmp_path / "sefa", symlinks=True, ignore=ignored)
    env = cross_environment(tmp_path) if ARM64.is_foreign else {}
    options = ["--build=any", "--no-sign", "--no-check-builddeps", "--host-arch=arm64"]
    run("dpkg-buildpackage", *options, cwd=tree, env=env)
    debs = list(tmp_path.glob("*_arm64.deb"))
    assert len(debs) == 4
    for deb in debs:
        run("dpkg-deb", "--extract", deb, tmp_path / "top")
    libraries = tmp_path / "top" / ARM64.libraries.lstrip("/")
    (verbs,) = libraries.glob("libibverbs/libsefa-rdmav*.so")
    for path in (verbs, libraries / "libfabric/libsefa-fi.so", tmp_path / "top/usr/bin/sefa-probe"):
        assert "AArch64" in run("readelf", "--file-header", path)
    assert ARM64.libraries in (tmp_path / "top/etc/libibverbs.d/sefa.driver").read_text()
