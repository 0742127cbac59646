# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The files and links that one host alone sees, where the kernel has only one set for all."""

from . import gpus, topology
from .config import Config

DMI = "/sys/devices/virtual/dmi/id"


def _identity(config: Config, host: int) -> dict[str, str]:
    values = {
        **dict.fromkeys(("sys_vendor", "board_vendor", "bios_vendor"), "Amazon EC2"),
        "product_name": config.instance,
        # The instance id, which libfabric puts in its error messages.
        "board_asset_tag": f"i-{0x5EFA << 48 | host:017x}",
    }
    return {f"{DMI}/{name}": f"{value}\n" for name, value in values.items()}


def of_host(config: Config, host: int) -> dict[str, dict[str, str]]:
    files = _identity(config, host) if config.instance else {}
    if config.gpus:
        files[gpus.LIST] = topology.gpu_list(config, host)
    links = topology.pci_devices(config, host) if topology.is_on_pci(config) else {}
    return {"files": files, "links": links}
