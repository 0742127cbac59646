# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What a case asks of its hosts, and what every kind of testbed offers."""

import itertools
from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Protocol

from sefarun.network import await_listener
from sefarun.process import Result
from sefarun.shell import Failure

CLIENT, SERVER = 1, 2
RUN_SECONDS = 180
# Below the ephemeral ports. Each run takes the next, since the last may be in TIME_WAIT.
_ports = itertools.cycle(range(20000, 30000))


class Unavailable(Exception):
    """This testbed cannot be set up as a case asks."""


class Wiring(Enum):
    # One link from host 1 to host 2.
    DIRECT = "direct"
    # The same, with both ends in the initial network namespace: rxe works nowhere else.
    FOR_RXE = "for rxe"
    # Any number of hosts, and queues that their senders cannot see.
    SWITCH = "switch"


@dataclass(frozen=True)
class Setting:
    wiring: Wiring = Wiring.DIRECT
    hosts: int = 2
    # None is 9000 in a VM, and whatever real hosts have.
    mtu: int | None = None
    # In a VM, the root that has a recent enough tool; see sefarun/roots.py.
    root: str | None = None
    # "vlan" or "bond": the kind of netdev that the hosts use, on top of the link's own.
    upper: str = ""


class Job(Protocol):
    def wait(self, timeout: float) -> Result: ...

    def kill(self) -> None: ...


def next_port() -> int:
    return next(_ports)


class Testbed(ABC):
    def __init__(self) -> None:
        self.setting: Setting | None = None
        self._link_type = ""
        self._queues: tuple[str, ...] = ()
        self._module: Path | None = None

    @abstractmethod
    def describe(self) -> str: ...

    @abstractmethod
    def start(self, host: int, script: str) -> Job: ...

    @abstractmethod
    def administer(self, host: int, script: str) -> str:
        """Runs a script as root."""

    @abstractmethod
    def address(self, host: int) -> str: ...

    @abstractmethod
    def netdev(self, host: int) -> str: ...

    @abstractmethod
    def _wire(self, setting: Setting) -> None: ...

    @abstractmethod
    def _add_device(self, host: int, link_type: str) -> None: ...

    @abstractmethod
    def _replace_module(self, module: Path) -> None: ...

    @abstractmethod
    def change_queues(self, commands: tuple[str, ...]) -> None:
        """Gives tc the commands for each way from one host to another, which they call {dev}."""

    @abstractmethod
    def close(self) -> None: ...

    @property
    def hosts(self) -> range:
        return range(1, self.setting.hosts + 1 if self.setting else 1)

    def device(self, host: int) -> str:
        return f"{self._link_type}_bench{host}"

    def on_cpu_of(self, host: int) -> str:
        """What to put before a command to pin it there. Empty where hosts share no CPU."""
        return ""

    def prepare(
        self, setting: Setting, link_type: str, queues: tuple[str, ...], module: Path | None = None
    ) -> None:
        """An empty link type leaves the RDMA devices as they are, and no module the module."""
        if module and module != self._module:
            self.delete_devices()
            self._module = None
            self._replace_module(module)
            self._module = module
        if setting != self.setting:
            self.delete_devices()
            self._shape(())
            self.setting = None
            self._wire(setting)
            self.setting = setting
        self._shape(queues)
        if link_type not in ("", self._link_type):
            # One type at a time: libfabric's efa provider gives up if it sees another.
            self.delete_devices()
            self._link_type = link_type
            for host in self.hosts:
                self._add_device(host, link_type)

    def _shape(self, queues: tuple[str, ...]) -> None:
        if queues != self._queues:
            self.change_queues(("qdisc delete dev {dev} root",) * bool(self._queues) + queues)
            self._queues = queues

    def delete_devices(self) -> None:
        for host in self.hosts if self._link_type else ():
            name = self.device(host)
            self.administer(
                host, f"[ ! -e /sys/class/infiniband/{name} ] || rdma link delete {name}"
            )
        self._link_type = ""

    def run(self, host: int, script: str) -> str:
        job = self.start(host, script)
        try:
            return job.wait(RUN_SECONDS).stdout
        finally:
            job.kill()

    def serve(self, host: int, script: str, port: int) -> Job:
        """Returns once the script listens on the TCP port."""
        server = self.start(host, script)
        try:
            self.run(host, await_listener(port))
        except Failure:
            server.kill()
            server.wait(RUN_SECONDS)
            raise
        return server

    def run_pair(self, server: str, client: str, port: int, server_host: int = SERVER) -> str:
        """Returns what the client printed."""
        serving = self.serve(server_host, server, port)
        try:
            output = self.run(CLIENT, client)
        except Failure as failure:
            serving.kill()
            try:
                serving.wait(RUN_SECONDS)
            except Failure as other:
                raise Failure(f"{failure}\n{other}") from failure
            raise
        try:
            serving.wait(RUN_SECONDS)
        finally:
            serving.kill()
        return output

    def counter_file(self, host: int, name: str) -> str:
        return f"/sys/class/infiniband/{self.device(host)}/ports/1/hw_counters/{name}"
