# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Where a host's NICs and GPUs are on PCI, and what they are called."""

import math
from dataclasses import dataclass
from os.path import basename

from .config import Config

# The hosts share a kernel, so host N has the PCI domain that is N past this one.
BASE_DOMAIN = 0xEFA0
# The root port, the switch's upstream port and its downstream ports each have a bus.
BRIDGE_BUSES = 3
DRIVER = "/sys/bus/pci/drivers/sefa"

DELETE_SWITCHES = f"""
    for bus in /sys/devices/pcief*; do
        [ ! -e "$bus" ] || echo "${{bus#*/pci}}" >{DRIVER}/delete_switch
    done
"""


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


def device_name(config: Config, host: int, rail: int) -> str:
    """Names are global in a kernel, so each host has its own."""
    if not config.instance or config.link_type != "efa":
        prefix = "efa_" if config.link_type == "efa" else "sefa"
        return f"{prefix}{(host - 1) * config.rails + rail}"
    index, switch = next((i, s) for i, s in enumerate(switches(config)) if rail in s.rails)
    # A type whose NIC is on bus 0 leaves no room for the bridges, but keeps its name.
    first = switch.buses.start if config.shape.buses[index] else 0
    return f"rdmap{first + switch.rails.index(rail)}s{config.shape.slot + host - 1}"


def is_on_pci(config: Config) -> bool:
    return bool(config.link_type == "efa" or config.instance or config.gpus)


def add_switches(config: Config, host: int) -> str:
    """A script. A link that is then added under one of these names takes that NIC."""
    shape, script = config.shape, ""
    for switch in switches(config):
        words = [_bus_name(host, switch.root_bus), str(switch.node), shape.switch_link]
        for index, rail in enumerate(switch.rails):
            name = device_name(config, host, rail)
            words.append(f"nic,{shape.nic_link},{name},{index % shape.nics_per_card}")
        words += [f"gpu,{shape.gpu.link},{shape.gpu.device_id:x}"] * switch.gpus
        script += f"echo {' '.join(words)} >{DRIVER}/add_switch\n"
    return script


def pci_devices(config: Config, host: int) -> dict[str, str]:
    """The links in the host's /sys/bus/pci/devices."""
    paths = []
    for switch in switches(config):
        root, upstream, downstream = (_bus_name(host, switch.root_bus + i) for i in range(3))
        paths.append(f"pci{root}/{root}:00.0")
        paths.append(top := f"{paths[-1]}/{upstream}:00.0")
        for index, bus in enumerate(switch.buses):
            paths.append(f"{top}/{downstream}:{index // 8:02x}.{index % 8}")
            paths.append(f"{paths[-1]}/{_bus_name(host, bus)}:00.0")
    return {f"/sys/bus/pci/devices/{basename(path)}": f"../../../devices/{path}" for path in paths}
