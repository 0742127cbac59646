# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Installs, fetches and builds all that a cluster needs before it can boot."""

from dataclasses import dataclass, replace
from pathlib import Path

from . import build, gpus, kernels, packages, qemu, roots
from .config import Config


@dataclass(frozen=True)
class Parts:
    kernel: kernels.Kernel
    # The guest's /lib/modules/RELEASE.
    modules: Path
    user_build: Path
    root: roots.Root | None = None
    root_providers: Path | None = None
    # The build that has the stand-in GPU for the root.
    gpu_build: Path | None = None

    def with_root_of(self, config: Config) -> "Parts":
        root = roots.find(config.root, config.arch)
        providers = None
        if root and config.link_type == "sefa":
            providers = build.providers_for(root, config.arch)
        gpu_build = build.stand_in_for(root, config.arch) if config.gpus else None
        return replace(self, root=root, root_providers=providers, gpu_build=gpu_build)


def prepare(config: Config) -> Parts:
    packages.require("run")
    qemu.program(config.arch)
    qemu.firmware(config)
    kernel = kernels.find(config.kernel, config.arch)
    if config.gpus:
        gpus.check_kernel(kernel)
    built = Parts(kernel, build.module(kernel), build.user_space(arch=config.arch))
    return built.with_root_of(config)
