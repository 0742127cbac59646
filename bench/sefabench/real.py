# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Two real hosts, reached by ssh. Only RDMA links are added there, and they go again."""

import contextlib
import os
import shlex
import subprocess
from pathlib import Path

from sefarun.paths import user_build
from sefarun.process import Result
from sefarun.shell import SYSTEM_PATH, Failure

from .testbed import RUN_SECONDS, Job, Setting, Testbed, Unavailable, Wiring

# The script ends when its input does, since a process outlives the ssh that started it.
SUPERVISED = """
exec 3<&0
PATH=$PATH:{path} setsid sh -c {script} & job=$!
(read -r _ <&3; kill -KILL -$job) >/dev/null 2>&1 &
wait $job
"""


class _RemoteJob:
    def __init__(self, destination: str, script: str) -> None:
        self._name = f"{destination}: {script}"
        path = shlex.quote(f"{SYSTEM_PATH}:{user_build()}/bin")
        supervised = SUPERVISED.format(path=path, script=shlex.quote(script))
        command = ["ssh", "-oBatchMode=yes", destination, shlex.join(["sh", "-c", supervised])]
        theirs, ours = os.pipe()
        self._input = os.fdopen(ours, "wb")
        with os.fdopen(theirs, "rb") as source:
            self._ssh = subprocess.Popen(
                command, stdin=source, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
            )

    def wait(self, timeout: float) -> Result:
        try:
            stdout, stderr = self._ssh.communicate(timeout=timeout)
        except subprocess.TimeoutExpired as error:
            raise Failure(f"{self._name}: still running after {timeout:g} s") from error
        if self._ssh.returncode:
            raise Failure(f"{self._name}: exit status {self._ssh.returncode}\n{stdout}{stderr}")
        return Result(0, stdout, stderr)

    def kill(self) -> None:
        self._input.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._ssh.wait(RUN_SECONDS)


class RealHosts(Testbed):
    def __init__(self, destinations: list[str], netdev: str) -> None:
        super().__init__()
        self._destinations = dict(enumerate(destinations, 1))
        self._netdev = netdev
        self._addresses = {host: self._find_address(host) for host in self._destinations}
        self._mtu = int(self.run(1, f"cat /sys/class/net/{netdev}/mtu"))

    def _find_address(self, host: int) -> str:
        words = self.run(host, f"ip -4 -brief address show dev {self._netdev}").split()
        if len(words) < 3:
            raise Failure(f"{self._netdev} of {self._destinations[host]} has no IPv4 address")
        return words[2].partition("/")[0]

    def describe(self) -> str:
        hosts = " and ".join(self._destinations.values())
        return f"{hosts}, Linux {self.run(1, 'uname -r').strip()}, MTU {self._mtu}"

    def start(self, host: int, script: str) -> Job:
        return _RemoteJob(self._destinations[host], script)

    def administer(self, host: int, script: str) -> str:
        shell = f"sh -ec {shlex.quote(script)}"
        return self.run(host, f'[ "$(id -u)" = 0 ] && exec {shell}; exec sudo -n {shell}')

    def address(self, host: int) -> str:
        return self._addresses[host]

    def netdev(self, host: int) -> str:
        return self._netdev

    def _wire(self, setting: Setting) -> None:
        if setting.wiring == Wiring.SWITCH:
            raise Unavailable("needs a switch that it can change")
        if setting.upper:
            raise Unavailable(f"needs a {setting.upper}")
        if setting.mtu not in (None, self._mtu):
            raise Unavailable(f"needs MTU {setting.mtu}")

    def _add_device(self, host: int, link_type: str) -> None:
        name = self.device(host)
        self.administer(host, f"rdma link add {name} type {link_type} netdev {self._netdev}")

    def _replace_module(self, module: Path) -> None:
        raise Unavailable("would replace the hosts' module")

    def change_queues(self, commands: tuple[str, ...]) -> None:
        raise Unavailable("would change the hosts' queues")

    def close(self) -> None:
        self.delete_devices()
