# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What stock programs need in order to find our providers and to run in the guest."""

from pathlib import Path

from . import network
from .config import Config

LIBRARIES = "/usr/lib/x86_64-linux-gnu"


def variables(config: Config) -> dict[str, str]:
    """Defaults; the caller's own environment wins."""
    settings = {
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        # The hosts share the CPUs, and each would put its first rank on the same one.
        "OMPI_MCA_hwloc_base_binding_policy": "none",
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
        "OMPI_MCA_mpi_yield_when_idle": "1",
        "OMPI_MCA_orte_tmpdir_base": "/dev/shm",
    }
    if config.link_type != "none":
        # Debian's Open MPI has libfabric switched off in its configuration file.
        settings["OMPI_MCA_mtl"] = "ofi"
        settings["OMPI_MCA_opal_common_ofi_provider_include"] = config.link_type
    return settings


def files(config: Config) -> dict[str, str]:
    hosts = (f"{network.address(host)} host{host}\n" for host in range(1, config.hosts + 1))
    return {
        "/etc/hosts": "127.0.0.1 localhost\n::1 localhost\n" + "".join(hosts),
        # There is no name server to wait for.
        "/etc/resolv.conf": "",
        "/etc/libibverbs.d/sefa.driver": "driver sefa\n",
    }


def links(user_build: Path) -> dict[str, str]:
    """Puts the build where a package would, so that no variable has to name it."""
    found = {f"/usr/bin/{name}": f"/run/sefa/bin/{name}" for name in ("sefa-on", "ssh", "sudo")}
    for pattern, directory in (
        ("libsefa.so*", LIBRARIES),
        ("libsefa-rdmav*.so", f"{LIBRARIES}/libibverbs"),
        ("libsefa-fi.so", f"{LIBRARIES}/libfabric"),
    ):
        for library in (user_build / "lib").glob(pattern):
            found[f"{directory}/{library.name}"] = str(library)
    return found
