# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Builds what is stale: the kernel module, user space and sefa-on."""

import os
import re
import shlex
import shutil
from pathlib import Path

from . import foreign, packages, progress
from .architectures import Arch, host
from .kernels import Kernel
from .paths import CHECKOUT, GUEST, builds, cache, cached, digest, fingerprint, locked, user_build
from .roots import Root
from .shell import Failure, cpu_count, run, say, system_program


def _module_sources() -> list[Path]:
    files = [*(CHECKOUT / "kernel").rglob("*"), *(CHECKOUT / "include").rglob("*")]
    return [CHECKOUT / "Kbuild"] + [
        path
        for path in files
        if (path.suffix in (".c", ".h") or path.name in ("Kbuild", "Makefile"))
        and not path.name.endswith(".mod.c")
        and path.exists()
    ]


def _link(link: Path, target: Path) -> None:
    if not link.is_symlink():
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(target)


def _inside(root: Path) -> list[str]:
    """Runs the rest of a command with that root's programs, on the checkout and the cache."""
    packages.require("sandbox")
    return [
        *("bwrap", "--ro-bind", f"{root}/usr", "/usr", "--ro-bind", f"{root}/etc", "/etc"),
        *(word for name in ("bin", "lib", "lib64") for word in ("--symlink", f"usr/{name}", name)),
        *("--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp", "--setenv", "PATH", "/usr/bin"),
        *("--ro-bind", str(CHECKOUT), str(CHECKOUT), "--bind", str(cache()), str(cache())),
    ]


def kbuild(kernel: Kernel, directory: Path, *arguments: str) -> str:
    """Runs kbuild on a tree of links to the sources.

    kbuild writes beside the sources and cannot bear a space in their path.
    """
    for path in list(directory.rglob("*")):
        if path.is_symlink() and not path.exists():
            path.unlink()
    for source in _module_sources():
        _link(directory / source.relative_to(CHECKOUT), source)
    make = ["make", "-s", f"-j{cpu_count()}", "-C", str(kernel.headers), f"M={directory}"]
    make += kernel.arch.kbuild_options
    if kernel.toolchain:
        make = [*_inside(kernel.toolchain), *make]
    try:
        output = run(*make, "CONFIG_DEBUG_INFO_BTF_MODULES=", *arguments, "modules")
    except Failure as failure:
        raise Failure(str(failure).replace(f"{directory}/", "")) from failure
    return output.replace(f"{directory}/", "")


def has_complaints(output: str) -> bool:
    """About our sources, in what kbuild() returned. The kernel's headers are not ours to mend."""
    return bool(re.search(r"^(?!/|\./).*\b(warning|error)\b", output, re.MULTILINE | re.IGNORECASE))


def _forget_deleted_checkouts() -> None:
    for link in builds().parent.glob("*/checkout"):
        if not link.exists():
            shutil.rmtree(link.parent, ignore_errors=True)


def _index_modules(kernel: Kernel, objects: Path, root: Path) -> None:
    """Makes a /lib/modules that has ours beside the kernel's own, for modprobe."""
    modules = root / "lib/modules" / kernel.release
    for name in ("kernel", "modules.order", "modules.builtin", "modules.builtin.modinfo"):
        _link(modules / name, kernel.modules / name)
    (modules / "extra").mkdir(exist_ok=True)
    objcopy = f"{kernel.arch.tool_prefix}objcopy"
    for built in objects.rglob("*.ko"):
        run(objcopy, "--strip-debug", built, modules / "extra" / built.name)
    run(system_program("depmod"), "-b", root, kernel.release)


def module(kernel: Kernel) -> Path:
    """Returns the guest's /lib/modules/RELEASE."""
    directory = builds() / f"{kernel.release}-{fingerprint([kernel.image])}"
    with locked(directory):
        _link(builds() / "checkout", CHECKOUT)
        stamp = directory / "stamp"
        sources = fingerprint(_module_sources())
        if not stamp.exists() or stamp.read_text() != sources:
            say(f"building the module for Linux {kernel.release}")
            _forget_deleted_checkouts()
            suites = "y" if "\nCONFIG_KUNIT=y\n" in kernel.configuration() else ""
            option = f"CONFIG_SEFA_KUNIT_TEST={suites}"
            with progress.step("building the module", progress.objects_in(directory / "objects")):
                warnings = kbuild(kernel, directory / "objects", option)
            if warnings:
                say(warnings.rstrip())
            _index_modules(kernel, directory / "objects", directory)
            stamp.write_text(sources)
    return directory / "lib/modules" / kernel.release


def cmake(
    directory: Path,
    options: list[str],
    targets: list[str],
    env: dict[str, str],
    source: Path = CHECKOUT,
) -> None:
    with locked(directory):
        if not (directory / "Makefile").exists():
            say(f"building user space in {directory}")
            run("cmake", "-G", "Unix Makefiles", "-S", source, "-B", directory, *options, env=env)
        # One at a time: the first may regenerate the Makefile that has the second.
        with progress.step("building user space", progress.objects_in(directory)):
            for target in targets:
                run("make", "-s", f"-j{cpu_count()}", "-C", directory, target, env=env)


def _for_sysroot(top: Path, arch: Arch) -> tuple[list[str], dict[str, str]]:
    """CMake's options and environment, to build against a root that is no prefix."""
    libraries = f"{top}{arch.libraries}"
    options = [f"-DCMAKE_SYSROOT={top}"]
    if arch.is_foreign:
        packages.require(*packages.cross_groups(arch))
        options += [
            "-DCMAKE_SYSTEM_NAME=Linux",
            f"-DCMAKE_SYSTEM_PROCESSOR={arch.machine}",
            f"-DCMAKE_C_COMPILER={arch.tool_prefix}gcc",
            "-DCMAKE_FIND_ROOT_PATH_MODE_PROGRAM=NEVER",
            "-DCMAKE_FIND_ROOT_PATH_MODE_LIBRARY=ONLY",
            "-DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY",
        ]
    return options, {
        # Or gcc would link the caller's C library against the root's headers.
        "LDFLAGS": shlex.quote(f"-L{libraries}"),
        "PKG_CONFIG_SYSROOT_DIR": str(top),
        "PKG_CONFIG_LIBDIR": f"{libraries}/pkgconfig",
    }


def user_space(*more_targets: str, arch: Arch | None = None) -> Path:
    """Returns the build directory, which has lib/ and bin/. By default, for the caller's CPU."""
    arch = arch or host()
    system = foreign.system(arch)
    directory = user_build().with_name(system.name) if system else user_build()
    options, env = _for_sysroot(system, arch) if system else ([], {})
    cmake(directory, options, ["all", *more_targets], env)
    return directory


def stand_in_for(root: Root | None, arch: Arch) -> Path | None:
    """Returns a build directory that has the stand-in GPU, for that root's C library.

    None says to use the usual build, which loads unless the root's C library is older.
    """
    if not root or root.is_prefix or not (root.path / "usr/include/stdio.h").exists():
        return None
    directory = user_build().with_name(f"gpu-{digest(os.fsencode(root.path))}{arch.suffix}")
    options, env = _for_sysroot(root.path, arch)
    cmake(directory, options, ["all"], env, CHECKOUT / "runner/cuda")
    return directory


def providers_for(root: Root, arch: Arch) -> Path:
    """Builds the providers against the libraries of another root; returns their directory."""
    headers = root.path / ("include" if root.is_prefix else "usr/include")
    if not (headers / "infiniband/verbs.h").exists():
        raise Failure(
            f"link type sefa needs the headers of libibverbs and libfabric in {headers}; "
            "--type efa does not"
        )
    directory = user_build().with_name(f"root-{digest(os.fsencode(root.path))}{arch.suffix}")
    options = [f"-DCMAKE_PREFIX_PATH={root.path}"]
    env: dict[str, str] = {}
    if not root.is_prefix:
        options, env = _for_sysroot(root.path, arch)
    options += ["-DCMAKE_SKIP_RPATH=ON", "-DBUILD_TESTING=OFF"]
    cmake(directory, options, ["sefa", "sefa-fi"], env)
    return directory / "lib"


def sefa_on(arch: Arch) -> Path:
    """Static, so that it runs in any root and starts at once."""
    source = GUEST / "sefa-on.c"

    def compile_into(directory: Path) -> None:
        gcc = [f"{arch.tool_prefix}gcc", "-O2", "-Wall", "-Wextra", "-static", "-s"]
        if system := foreign.system(arch):
            gcc += [f"--sysroot={system}", f"-L{system}{arch.libraries}"]
        run(*gcc, "-o", directory / "sefa-on", source)

    return cached(f"sefa-on-{digest(source.read_bytes())}{arch.suffix}", compile_into) / "sefa-on"
