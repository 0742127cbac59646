# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What sefa-run chooses for each kind of machine and guest. Nothing is fetched or booted."""

import os
import platform
from pathlib import Path

import pytest

from sefarun import archive, environment, kernels, options, packages, qemu
from sefarun.architectures import AMD64, ARM64
from sefarun.shell import Failure


@pytest.fixture
def machine(monkeypatch):
    """Makes this a Debian machine with that CPU and a /dev/kvm that it may use."""
    monkeypatch.setattr(archive, "is_debian", lambda: True)
    monkeypatch.setattr(os, "access", lambda *_: True)
    return lambda name: monkeypatch.setattr(platform, "machine", lambda: name)


def command_line(monkeypatch, *arguments):
    monkeypatch.setattr(qemu, "program", lambda arch: [f"qemu-system-{arch.machine}"])
    monkeypatch.setattr(qemu, "_emulates_in_threads", lambda *_: True)
    return " ".join(qemu.command(options.parse(list(arguments)).config, Path("image"), 3, 4, 5))


@pytest.mark.parametrize(
    ("arch", "texts"),
    [
        (ARM64, ["arm64", "ARM64", " aarch64", "AArch64", "linux/arm64"]),
        (AMD64, ["amd64", "x86_64", "X86-64", "x64", "linux/amd64"]),
    ],
)
def test_ways_to_write_an_architecture(machine, arch, texts):
    machine("x86_64")
    for text in texts:
        assert options.parse(["--arch", text]).config.arch == arch


def test_an_arm64_machine_uses_kvm_and_its_own_tools(machine, monkeypatch):
    machine("aarch64")
    line = command_line(monkeypatch)
    for words in ("qemu-system-aarch64", "-machine virt", "-accel kvm -cpu host", "=ttyAMA0"):
        assert words in line
    assert (ARM64.tool_prefix, ARM64.kbuild_options, packages.cross_groups(ARM64)) == ("", [], [])


def test_an_arm64_machine_takes_its_own_kernels_and_libraries(machine, monkeypatch, tmp_path):
    machine("aarch64")
    flavours = ("amd64", "arm64", "arm64-16k", "cloud-arm64")
    offered = [f"linux-image-6.12.{n}+deb12-{flavour}" for n in (9, 10) for flavour in flavours]
    monkeypatch.setattr(archive, "_options", lambda *_: [])
    monkeypatch.setattr(archive, "run", lambda *_: " ".join(offered))
    monkeypatch.setattr(kernels, "_packaged", lambda _name, release, *_: release())
    assert kernels.find("6.12") == "6.12.10+deb12-arm64"
    assert kernels.find("16k") == "6.12.10+deb12-arm64-16k"
    (tmp_path / "libsefa-fi.so").touch()
    links = environment.provider_links(tmp_path, options.parse([]).config.arch)
    assert "/usr/lib/aarch64-linux-gnu/libfabric/libsefa-fi.so" in links


def test_another_cpu_is_emulated_even_with_kvm(machine, monkeypatch):
    machine("x86_64")
    line = command_line(monkeypatch, "--arch", "arm64")
    assert "qemu-system-aarch64" in line
    assert "-accel tcg" in line
    assert packages.listed(*packages.cross_groups(ARM64)) == ["gcc-aarch64-linux-gnu"]


@pytest.mark.parametrize(
    ("own", "arguments", "named"),
    [
        ("x86_64", "--arch arm", "neither arm64 (aarch64) nor amd64 (x86_64)"),
        ("x86_64", "--kernel 16K", "add --arch arm64"),
        ("x86_64", "--arch arm64 --kernel host", "not for arm64"),
        ("x86_64", "--arch arm64 --kernel /etc/passwd", "not an arm64 kernel image"),
        ("x86_64", "--arch arm64 --root conda", "only debian13 or a root directory"),
        ("x86_64", "exec --arch arm64 true", "give it to start"),
        ("aarch64", "--arch x86_64", "needs an x86-64 machine"),
        ("riscv64", "", "this machine is riscv64"),
    ],
)
def test_what_cannot_work_is_refused_at_once(machine, capsys, own, arguments, named):
    machine(own)
    with pytest.raises((SystemExit, Failure)) as refusal:
        options.parse(arguments.split())
    assert named in capsys.readouterr().err + str(refusal.value)
