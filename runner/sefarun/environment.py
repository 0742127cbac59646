# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What stock programs need in order to find our providers and to run in the guest."""

import os
from collections.abc import Mapping
from pathlib import Path

from . import network
from .architectures import Arch
from .config import Config
from .roots import Root


def _defaults(config: Config) -> dict[str, str]:
    settings = {
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        # The hosts share the CPUs, and each would put its first rank on the same one.
        "OMPI_MCA_hwloc_base_binding_policy": "none",
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
        "PRTE_MCA_hwloc_default_binding_policy": "none",
        # Without "slot", Open MPI 5 would put every rank on the first host.
        "PRTE_MCA_rmaps_default_mapping_policy": "slot:oversubscribe",
        "OMPI_MCA_mpi_yield_when_idle": "1",
        "OMPI_MCA_orte_tmpdir_base": "/dev/shm",
        "PRTE_MCA_prte_tmpdir_base": "/dev/shm",
        # They take seconds to look for displays and GPUs, which the VM lacks.
        "HWLOC_PLUGINS_PATH": "/dev/null",
    }
    if config.link_type != "none":
        # Debian's Open MPI has libfabric switched off in its configuration file.
        settings["OMPI_MCA_mtl"] = "ofi"
        settings["OMPI_MCA_opal_common_ofi_provider_include"] = config.link_type
    return settings


def variables(
    config: Config, given: Mapping[str, str], root: Root | None, providers: Path | None, cuda: Path
) -> dict[str, str]:
    """The given variables win over our defaults. providers is the build for the other root."""
    settings = {**_defaults(config), **given}

    def prepend(name: str, value: object) -> None:
        settings[name] = os.pathsep.join(filter(None, (str(value), settings.get(name))))

    if root and root.is_prefix:
        prepend("PATH", root.path / "bin")
        prepend("LD_LIBRARY_PATH", root.path / "lib")
    if providers:
        prepend("LD_LIBRARY_PATH", providers)
        prepend("FI_PROVIDER_PATH", providers)
        prepend("RDMAV_DRIVERS", "sefa")
    if config.gpus:
        # Ahead of a real CUDA in the loader's cache.
        prepend("LD_LIBRARY_PATH", cuda)
    return settings


def files(config: Config, top: Path) -> dict[str, str]:
    """What to write into the root with that top directory."""
    hosts = (f"{network.address(host)} host{host}\n" for host in range(1, config.hosts + 1))
    texts = {
        "etc/hosts": "127.0.0.1 localhost\n::1 localhost\n" + "".join(hosts),
        # There is no name server to wait for.
        "etc/resolv.conf": "",
    }
    if (top != Path("/") or config.arch.is_foreign) and os.getuid():
        texts["etc/passwd"] = Path("/etc/passwd").read_text(errors="surrogateescape")
    return {str(top / name): text for name, text in texts.items()}


def command_links(config: Config, top: Path) -> dict[str, str]:
    names = ["sefa-on", "ssh", "sudo"] + (["nvidia-smi"] if config.gpus else [])
    return {str(top / "usr/bin" / name): f"/run/sefa/bin/{name}" for name in names}


def provider_links(libraries: Path, arch: Arch) -> dict[str, str]:
    """Puts the build where a package would, so that no variable has to name it."""
    found = {"/etc/libibverbs.d/sefa.driver": "/run/sefa/guest/sefa.driver"}
    for pattern, directory in (
        ("libsefa.so*", arch.libraries),
        ("libsefa-rdmav*.so", f"{arch.libraries}/libibverbs"),
        ("libsefa-fi.so", f"{arch.libraries}/libfabric"),
    ):
        for library in libraries.glob(pattern):
            found[f"{directory}/{library.name}"] = str(library)
    return found
