# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""make and cmake, as docs/install.md has them, into a directory that stands for the root."""

import os
import shutil
import subprocess

import pytest

from sefarun import kernels
from sefarun.architectures import host
from sefarun.paths import CHECKOUT
from sefarun.shell import cpu_count, run


def files_in(top):
    return {str(path.relative_to(top)) for path in top.rglob("*") if not path.is_dir()}


def copy_of_the_module(directory):
    for name in ("kernel", "include"):
        shutil.copytree(CHECKOUT / name, directory / name)
    for name in ("Makefile", "Kbuild"):
        shutil.copy(CHECKOUT / name, directory)
    return directory


def refusal(sources, *arguments):
    done = subprocess.run(["make", "-C", sources, *arguments], capture_output=True, text=True)
    assert done.returncode
    return done.stderr


def test_cmake_installs_where_the_libraries_look_and_uninstalls(tmp_path):
    build, top = tmp_path / "build", tmp_path / "top"
    run("cmake", "-S", CHECKOUT, "-B", build, "-DCMAKE_BUILD_TYPE=Debug")
    run("cmake", "--build", build, f"-j{cpu_count()}")
    run("cmake", "--install", build, env={"DESTDIR": str(top)})

    driver = (top / "etc/libibverbs.d/sefa.driver").read_text().split()[1]
    (loaded,) = top.glob(f"{driver[1:]}-rdmav*.so")
    assert loaded.resolve() == (top / "usr/local/lib/libsefa.so").resolve()
    provider = top / f"usr/lib/{host().triplet}/libfabric/libsefa-fi.so"
    assert "[/usr/local/lib]" in run("readelf", "--dynamic", provider)
    assert "usage: sefa-run" in run(top / "usr/local/bin/sefa-run", "--help")
    unit = (top / "usr/local/lib/systemd/system/sefa-efa@.service").read_text()
    assert "ExecStart=/usr/local/sbin/sefa-link add efa %I" in unit

    run("cmake", "--build", build, "--target", "uninstall", env={"DESTDIR": str(top)})
    assert not files_in(top)
    assert not list(top.rglob("*sefa*"))


@pytest.mark.full
def test_make_installs_the_module_and_uninstalls_it(tmp_path):
    kernel = kernels.find("6.12")
    sources, top = copy_of_the_module(tmp_path / "sefa"), tmp_path / "top"
    make = ["make", "-C", sources, f"KDIR={kernel.headers}", f"INSTALL_MOD_PATH={top}"]
    index = top / "lib/modules" / kernel.release / "modules.dep"
    # The headers are only unpacked, so pahole, which they depend on, is missing.
    plain = ("CONFIG_DEBUG_INFO_BTF_MODULES=", "CONFIG_MODULE_SIG_ALL=")
    assert "warning" not in run(*make, f"-j{cpu_count()}", *plain, "modules_install")
    assert "updates/sefa.ko" in index.read_text()
    run(*make, "modules_uninstall")
    assert "sefa" not in index.read_text()
    assert not list(top.rglob("*sefa*"))


def test_missing_headers_are_named(tmp_path):
    assert "install linux-headers-6.99.0" in refusal(copy_of_the_module(tmp_path), "KVER=6.99.0")


def test_a_space_in_the_path_is_named(tmp_path):
    assert "no space" in refusal(copy_of_the_module(tmp_path / "a b"))


@pytest.mark.parametrize(
    ("release", "options", "named"),
    [
        ("5.15.0", "", "6.1 or later"),
        ("6.8.0", "NET_UDP_TUNNEL IPV6", "lacks CONFIG_INFINIBAND_USER_ACCESS"),
    ],
)
def test_an_unfit_kernel_is_named(tmp_path, release, options, named):
    for name, text in (
        ("generated/utsrelease.h", f'#define UTS_RELEASE "{release}"\n'),
        ("config/auto.conf", "".join(f"CONFIG_{option}=m\n" for option in options.split())),
    ):
        path = tmp_path / "headers/include" / name
        path.parent.mkdir(parents=True)
        path.write_text(text)
    assert named in refusal(copy_of_the_module(tmp_path / "sefa"), f"KDIR={tmp_path}/headers")


def test_a_foreign_rdma_core_is_named(tmp_path):
    kernel = kernels.find("6.12")
    updates = tmp_path / "lib/modules" / kernel.release / "updates"
    updates.mkdir(parents=True)
    shutil.copy(kernel.modules / "kernel/drivers/infiniband/core/ib_core.ko", updates)
    run("depmod", "-b", tmp_path, kernel.release, env={"PATH": f"{os.defpath}:/sbin"})
    sources = copy_of_the_module(tmp_path / "sefa")
    said = refusal(sources, f"KDIR={kernel.headers}", f"INSTALL_MOD_PATH={tmp_path}")
    assert "updates/ib_core.ko is not the kernel's own RDMA core" in said
