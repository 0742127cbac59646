# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""A cluster of hosts in one VM: running commands on them, and their links and devices."""

import os
import shlex
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from . import environment, gpus, network, topology, view
from .config import Config
from .guest import protocol
from .machine import Machine
from .network import SWITCH
from .parts import Parts, prepare
from .paths import CHECKOUT, IS_INSTALLED, cache
from .process import Process, Result, Sink
from .shell import SYSTEM_PATH, Failure

Command = str | Sequence[object]
SETUP_SECONDS = 120
ANSWER_SECONDS = 60
ADMIN_ENV = {"PATH": SYSTEM_PATH}


@dataclass(frozen=True)
class User:
    uid: int
    gid: int
    groups: tuple[int, ...] = ()

    @classmethod
    def caller(cls) -> "User":
        return cls(os.getuid(), os.getgid(), tuple(os.getgroups()))


ROOT = User(0, 0)
NOBODY = User(65534, 65534)


class Cluster:
    """Making one installs, builds and boots; stop() must follow."""

    def __init__(self, config: Config, parts: Parts | None = None) -> None:
        self.config = config
        # Whether a link or a device is no longer as the configuration says.
        self.changed = False
        self._parts = parts or prepare(config)
        self.kernel = self._parts.kernel
        self.user_build = self._parts.user_build
        self.machine = Machine(config, self.kernel.image, self._parts.modules)
        try:
            self._make_hosts()
            self._connect()
        except BaseException as error:
            warnings = self.machine.console.take_warnings()
            shortage = self.machine.console.shortage(config.memory)
            self.stop()
            if shortage and isinstance(error, Failure):
                raise Failure(shortage) from error
            if warnings and isinstance(error, Failure):
                raise Failure(f"{error}\n{warnings}") from error
            raise

    @property
    def hosts(self) -> range:
        return range(1, self.config.hosts + 1)

    @property
    def other_root(self) -> Path | None:
        """The root that commands run in, if it is not the caller's own."""
        root = self._parts.root
        return root.path if root and not root.is_prefix else None

    def rebuild(self, config: Config) -> None:
        """Replaces all hosts, links and devices, which is much quicker than a new boot."""
        assert config.machine() == self.config.machine()
        self._delete_links()
        self.administer(SWITCH, network.delete_switch(self.config) + topology.DELETE_SWITCHES)
        old = self.config
        if (config.root, config.link_type, config.gpus) != (old.root, old.link_type, old.gpus):
            self._parts = self._parts.with_root_of(config)
        self.config = config
        self._make_hosts()
        self._connect()

    def unload(self) -> None:
        self._delete_links()
        self.administer(SWITCH, "[ ! -e /sys/module/sefa ] || rmmod sefa")

    def _delete_links(self) -> None:
        self.kill_all()
        self.administer_each((SWITCH, *self.hosts), lambda _: network.DELETE_LINKS)

    def _make_hosts(self) -> None:
        config, other = self.config, self.other_root
        links = {f"/lib/modules/{self.kernel.release}": str(self._parts.modules)}
        if self.user_build:
            links |= environment.provider_links(self.user_build / "lib", config.arch)
        if config.gpus:
            links |= gpus.links(self.user_build, config.arch)
        files: dict[str, str] = {}
        for top in filter(None, (Path("/"), other)):
            files |= environment.files(config, top)
            links |= environment.command_links(config, top)
        arguments = {
            "now": time.time(),
            "views": [view.of_host(config, host) for host in self.hosts],
            "shares": [str(path) for path in config.shared_directories()],
            "cached": [str(path) for path in (cache(), other) if path and config.live_files],
            "memlock": config.memlock,
            "files": files,
            "links": links,
            "root": str(other or ""),
            "visible": [str(self.user_build.parent if IS_INSTALLED else CHECKOUT)],
        }
        self.machine.request(protocol.MAKE_HOSTS, "making the hosts", arguments).wait(SETUP_SECONDS)

    def _connect(self) -> None:
        config = self.config
        loading = self.spawn(["modprobe", "-a", "ib_uverbs", "sefa"], SWITCH, ROOT, ADMIN_ENV)
        self.administer(SWITCH, network.build_switch(config))
        if config.gpus:
            self.administer(SWITCH, gpus.OPEN_UDMABUF)
        self.administer_each(self.hosts, lambda host: network.connect_host(config, host))
        if config.segment:
            self.set_link(segment=True)
        loading.wait(SETUP_SECONDS)
        if topology.is_on_pci(config):
            self.administer(SWITCH, "".join(topology.add_switches(config, h) for h in self.hosts))
        if config.link_type != "none":
            for host in self.hosts:
                links = {self.device(host, rail): f"eth{rail}" for rail in range(config.rails)}
                self.administer(SWITCH, network.add_links(host, config.link_type, links))
        for name, value in config.all_settings():
            self.set_device(name, value)
        if config.netem:
            self.set_link(netem=config.netem)
        self.changed = False

    def add_link(self, host: int, name: str, link_type: str, netdev: str = "eth0") -> None:
        """Makes an RDMA device that only this host sees."""
        self.changed = True
        self.administer(SWITCH, network.add_links(host, link_type, {name: netdev}))
        if self.config.give_up is not None:
            setting = f"/sys/class/infiniband/{name}/sefa/give_up"
            self.administer(host, f"echo {self.config.give_up} >{setting}")

    def spawn(
        self,
        command: Command,
        host: int,
        user: User,
        env: Mapping[str, str],
        directory: Path | str = "/",
        sinks: tuple[Sink, Sink] | None = None,
        terminal: Sequence[int] = (),
        options: Sequence[str] = (),
        size: bytes = b"",
        job: int = 0,
    ) -> Process:
        """Starts a command in the caller's own root, with exactly this environment.

        A string is run by the shell. The streams listed in terminal get a pseudo-terminal,
        of that size. The options are sefa-on's. With a number, the command is a job of
        guest/jobs.py, and its output needs Process.allow_output().
        """
        words = ["sh", "-c", command] if isinstance(command, str) else [str(w) for w in command]
        identity = ",".join(map(str, (user.uid, user.gid, *user.groups)))
        place = ["--user", identity, "--directory", str(directory), str(host)]
        arguments = {
            "argv": [*options, *place, *words],
            "env": dict(env),
            "terminal": list(terminal),
            "size": size,
            "job": job,
        }
        name = f"host{host}: {command if isinstance(command, str) else shlex.join(words)}"
        return self.machine.request(protocol.SPAWN, name, arguments, sinks)

    def start(
        self,
        command: Command,
        host: int = 1,
        *,
        user: User | None = None,
        env: Mapping[str, str] | None = None,
        directory: Path | str | None = None,
        sinks: tuple[Sink, Sink] | None = None,
        terminal: Sequence[int] = (),
        size: bytes = b"",
        job: int = 0,
    ) -> Process:
        """Starts a user's command: in the chosen root, with what finds the providers."""
        root = self._parts.root
        given = {"PATH": SYSTEM_PATH, "HOME": "/tmp", **(env or {})}
        given["PATH"] += f":{self.user_build / 'bin'}"
        cuda = gpus.libraries(self._parts.gpu_build or self.user_build)
        return self.spawn(
            command,
            host,
            user or User.caller(),
            environment.variables(self.config, given, root, self._parts.root_providers, cuda),
            directory or self.config.directory,
            sinks,
            terminal,
            ["--other-root"] if self.other_root else [],
            size,
            job,
        )

    def run(
        self,
        command: Command,
        host: int = 1,
        *,
        user: User | None = None,
        env: Mapping[str, str] | None = None,
        directory: Path | str | None = None,
        timeout: float | None = 60,
        check: bool = True,
    ) -> Result:
        """Starts a user's command, with no input, and waits for it."""
        process = self.start(command, host, user=user, env=env, directory=directory)
        process.close_input()
        return process.wait(timeout, check)

    def run_pair(
        self,
        server: Command,
        client: Command,
        port: int,
        *,
        hosts: tuple[int, int] = (2, 1),
        env: Mapping[str, str] | None = None,
        timeout: float = 120,
    ) -> Result:
        """Starts the client once the server listens on a TCP port. Returns the client's result."""
        serving = self.start(server, hosts[0], env=env)
        serving.close_input()
        try:
            self.run(network.await_listener(port), hosts[0], timeout=None)
            result = self.run(client, hosts[1], env=env, timeout=timeout)
        except Failure as failure:
            serving.kill()
            said = serving.wait(timeout, check=False)
            raise Failure(f"{failure}\nthe server said:\n{said.stdout}{said.stderr}") from failure
        serving.wait(timeout)
        return result

    def administer_each(self, hosts: Iterable[int], script: Callable[[int], str]) -> list[str]:
        """Runs a script as root on each host, all at once, and returns what each printed."""
        started = [self.spawn(f"set -e; {script(host)}", host, ROOT, ADMIN_ENV) for host in hosts]
        return [process.wait(SETUP_SECONDS).stdout for process in started]

    def administer(self, host: int, script: str) -> str:
        return self.administer_each([host], lambda _: script)[0]

    def address(self, host: int, rail: int = 0) -> str:
        return network.address(host, rail, self.config.ipv6)

    def device(self, host: int, rail: int = 0) -> str:
        return topology.device_name(self.config, host, rail)

    def set_link(
        self,
        *,
        mtu: int | None = None,
        netem: str | None = None,
        segment: bool | None = None,
        hosts: Iterable[int] | None = None,
    ) -> None:
        """Changes what is given. netem acts on packets to the hosts; "" removes it."""
        self.changed = True
        chosen = list(hosts or self.hosts)
        script = "" if mtu is None else network.set_mtu(self.config, mtu)
        script += "" if segment is None else network.set_segmentation(self.config, segment)
        if script:
            self.administer_each(chosen, lambda _: script)
        if netem is not None:
            try:
                self.administer(SWITCH, network.set_netem(self.config, chosen, netem))
            except Failure as failure:
                reason = str(failure).rpartition("END\n")[2].partition("\n")[2]
                raise Failure(f"tc refuses netem '{netem}':\n{reason or failure}") from failure

    def set_device(self, name: str, value: object, hosts: Iterable[int] | None = None) -> None:
        """Writes a file in the sysfs directory of each device."""
        self.changed = True
        script = f"""
            for device in /sys/class/infiniband/*; do
                echo {shlex.quote(str(value))} >"$device/sefa/{name}"
            done
        """
        try:
            self.administer_each(hosts or self.hosts, lambda _: script)
        except Failure as failure:
            reason = self.administer(SWITCH, "dmesg --notime | grep '^sefa' | tail -n 1")
            raise Failure(f"the device refuses {name}={value}\n{reason}".rstrip()) from failure

    def counters(self, host: int, rail: int = 0) -> dict[str, int]:
        """The port's counters."""
        directory = f"/sys/class/infiniband/{self.device(host, rail)}/ports/1/hw_counters"
        lines = self.administer(host, f"cd {directory}; exec grep -H '' *").splitlines()
        pairs = (line.split(":") for line in lines)
        return {name: int(value) for name, value in pairs if name != "lifespan"}

    def ask(self, kind: int, name: str, **arguments: object) -> bytes:
        """Makes a request that the agent answers itself, and returns the answer.

        A guest that does not answer is stopped, or each later step would wait for it in turn.
        """
        answer, complaint = bytearray(), bytearray()
        request = self.machine.request(kind, name, arguments, (answer.extend, complaint.extend))
        if not request.has_ended(ANSWER_SECONDS):
            self.machine.abandon(f"the VM did not answer for {ANSWER_SECONDS} s, and was stopped")
        if request.wait(None, check=False).returncode:
            raise Failure(f"{name}: {os.fsdecode(bytes(complaint)).strip()}")
        return bytes(answer)

    def kill_all(self, timeout: float = 30) -> None:
        """Ends every process in the guest, and writes back what they wrote."""
        self.machine.request(protocol.KILL_ALL, "ending all processes", {}).wait(timeout)

    def stop(self) -> None:
        self.machine.stop()
