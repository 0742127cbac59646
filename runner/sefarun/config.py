# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What cluster to boot."""

from dataclasses import dataclass, field
from pathlib import Path

from .archive import is_debian
from .instances import INSTANCES, PLAIN, Instance
from .shell import cpu_count

LINK_TYPES = ("sefa", "efa", "none")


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
    kernel: str = field(default_factory=usual_kernel)
    # A name or a directory; see roots.py.
    root: str = "/"
    cpus: int = min(cpu_count(), 8)
    memory: int = 4 << 30
    # In bytes; None is unlimited.
    memlock: int | None = None
    # The one directory whose changes reach the caller.
    directory: Path = field(default_factory=Path.cwd)
    # Seconds that a link waits for a silent peer; None leaves the link type's default.
    give_up: int | None = None
    # Files in each device's sysfs directory and their values, in the order to write them.
    settings: tuple[tuple[str, str], ...] = ()
    # A stream socket that carries a virtio-net device's frames, to another VM.
    cable: int | None = None

    @property
    def shape(self) -> Instance:
        return INSTANCES[self.instance] if self.instance else PLAIN

    @property
    def numa_nodes(self) -> int:
        """A node with no CPU would have no NIC near it."""
        return min(self.shape.numa_nodes, self.cpus)

    def machine(self) -> tuple[str, int, int, Path, int | None]:
        """What only a new boot can change."""
        return (self.kernel, self.cpus, self.memory, self.directory, self.cable)
