# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Where a host's NICs and GPUs are on PCI, and what they are called."""

import math
from dataclasses import dataclass

from .config import Config

# The hosts share a kernel, so host N has the PCI domain that is N past this one.
BASE_DOMAIN = 0xEFA0
# The root port, the switch's upstream port and its downstream ports each have a bus.
BRIDGE_BUSES = 3


@dataclass(frozen=True)
class Switch:
    """Its NICs, and then its GPUs, have a bus each, from the one after the bridges'."""

    root_bus: int
    node: int
    rails: range
    gpus: int

    @property
    def buses(self) -> range:
        first = self.root_bus + BRIDGE_BUSES
        return range(first, first + len(self.rails) + self.gpus)


def _share(total: int, index: int, count: int) -> range:
    return range(math.ceil(total * index / count), math.ceil(total * (index + 1) / count))


def switches(config: Config) -> list[Switch]:
    """As many of the type's switches as the GPUs fill, or else the NICs, but none without a NIC."""
    shape = config.shape
    if config.gpus and shape.gpus_per_switch:
        filled = math.ceil(config.gpus / shape.gpus_per_switch)
    else:
        filled = math.ceil(config.rails / shape.nics_per_switch)
    count = min(filled, len(shape.buses), config.rails)
    found: list[Switch] = []
    for index in range(count):
        first_free = found[-1].buses.stop if found else 0
        found.append(
            Switch(
                max(shape.buses[index] - BRIDGE_BUSES, first_free),
                index * config.numa_nodes // count,
                _share(config.rails, index, count),
                len(_share(config.gpus, index, count)),
            )
        )
    return found


def _bus_name(host: int, bus: int) -> str:
    return f"{BASE_DOMAIN + host:04x}:{bus:02x}"


def gpu_list(config: Config, host: int) -> str:
    """The text of /run/sefa/gpus, which the stand-in for CUDA reads."""
    gpu = config.shape.gpu
    return "".join(
        f"{_bus_name(host, bus)}:00.0 {gpu.mebibytes} {gpu.capability} {gpu.name}\n"
        for switch in switches(config)
        for bus in switch.buses[len(switch.rails) :]
    )
