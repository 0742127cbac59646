# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What cluster to boot."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from .architectures import ARM64, Arch, host
from .archive import is_debian
from .instances import INSTANCES, PLAIN, Instance
from .shell import cpu_count

LINK_TYPES = ("sefa", "efa", "none")
# A process on libfabric's fabric efa takes about this much for each NIC that it uses.
MEMORY_PER_NIC = 512 << 20

Setting = tuple[str, str]


def usual_kernel() -> str:
    """Only Debian's archive has the series that the tests use."""
    return "6.12" if is_debian() else "host"


@dataclass(frozen=True)
class Config:
    # A name in instances.py, or empty.
    instance: str = ""
    link_type: str = "sefa"
    hosts: int = 2
    rails: int = 1
    gpus: int = 0
    # A network for each rail, instead of one for all.
    separate_rails: bool = False
    mtu: int = 9000
    netem: str = ""
    segment: bool = False
    ipv6: bool = False
    arch: Arch = field(default_factory=host)
    kernel: str = field(default_factory=usual_kernel)
    # A name or a directory; see roots.py.
    root: str = "/"
    cpus: int = min(cpu_count(), 8)
    # This machine's CPUs to which all of QEMU's threads keep; empty for any.
    affinity: tuple[int, ...] = ()
    memory: int = 4 << 30
    # In bytes; None is unlimited.
    memlock: int | None = None
    # Where commands start. Changes there reach the caller, as do those in the shares.
    directory: Path = field(default_factory=Path.cwd)
    shares: tuple[Path, ...] = ()
    # Whether the guest can be made to look at the other files again; see files.py.
    live_files: bool = False
    # Seconds that a link waits for a silent peer; None leaves the link type's default.
    give_up: int | None = None
    # Files in each device's sysfs directory and their values, in the order to write them.
    settings: tuple[Setting, ...] = ()
    # A stream socket that carries a virtio-net device's frames, to another VM.
    cable: int | None = None

    @classmethod
    def of(cls, **given: Any) -> "Config":
        """The fields that are not given are the instance type's, if there is one."""
        config = cls(**given)
        if not config.instance:
            return config
        whole = replace(config, link_type="efa", rails=config.shape.nics, gpus=config.shape.gpus)
        config = replace(whole, **given)
        wanted = (2 << 30) + config.hosts * config.rails * MEMORY_PER_NIC
        spare = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") * 3 // 4
        return replace(config, memory=given.get("memory", max(cls.memory, min(wanted, spare))))

    @property
    def shape(self) -> Instance:
        return INSTANCES[self.instance] if self.instance else PLAIN

    @property
    def numa_nodes(self) -> int:
        """A node with no CPU would have no NIC near it."""
        return min(self.shape.numa_nodes, self.cpus)

    @property
    def needs_uefi(self) -> bool:
        """An instance's type is in its DMI tables, and only UEFI gives an arm64 kernel those."""
        return self.arch == ARM64 and bool(self.instance)

    def all_settings(self) -> list[Setting]:
        """The instance type's come first, so that the others override them."""
        if self.link_type == "none":
            return []
        found: list[Setting] = []
        if self.instance and self.link_type == "efa":
            found += [("profile", self.shape.profile), *((f, "1") for f in self.shape.features)]
        if self.instance:
            found.append(("link_speed", str(self.shape.link_speed)))
        if self.give_up is not None:
            found.append(("give_up", str(self.give_up)))
        return [*found, *self.settings]

    def shared_directories(self) -> list[Path]:
        """The outermost of them. Mounted over the root, / would hide the whole guest."""
        wanted = {self.directory, *self.shares} - {Path("/")}
        return sorted(path for path in wanted if wanted.isdisjoint(path.parents))

    def machine(self) -> tuple[object, ...]:
        """What only a new boot can change."""
        files = (self.directory, self.shares, self.live_files)
        board = (self.arch, self.needs_uefi, self.cpus, self.numa_nodes, self.memory)
        return (self.kernel, board, files, self.cable, self.affinity)
