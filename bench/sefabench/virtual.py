# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Testbeds in QEMU: hosts that are namespaces in one VM, or two VMs that virtio-net joins."""

import os
import shlex
from abc import abstractmethod
from dataclasses import replace
from pathlib import Path

from sefarun import cable, kernels, network, packages, qemu
from sefarun.cluster import ROOT, Cluster
from sefarun.config import Config
from sefarun.guest.protocol import OTHER_ROOT
from sefarun.network import SWITCH
from sefarun.shell import Failure

from . import siw
from .testbed import CLIENT, SERVER, Job, Setting, Testbed, Unavailable, Wiring

INITIAL_NETWORK = "nsenter --net=/run/sefa/hosts/0/net"
STACKING = {
    "vlan": ("link set lower0 up", "link add eth0 link lower0 type vlan id 7"),
    "bond": ("link add eth0 mtu {mtu} type bond mode active-backup", "link set lower0 master eth0"),
}


class _Virtual(Testbed):
    def __init__(self, config: Config, with_siw: bool) -> None:
        super().__init__()
        packages.require("run", "bench")
        self._config = config
        self._loaders = {"rxe": "modprobe -a rdma_ucm rdma_rxe"}
        if with_siw:
            self._loaders["siw"] = siw.loader(kernels.find(config.kernel))

    @abstractmethod
    def _cluster(self, host: int) -> Cluster: ...

    def _config_for(self, setting: Setting) -> Config:
        usual = self._config
        return replace(
            usual,
            hosts=setting.hosts,
            mtu=setting.mtu or usual.mtu,
            root=setting.root or usual.root,
        )

    def _describe_cpus(self, count: int) -> str:
        return f"Linux {self._cluster(CLIENT).kernel.release}, {count} " + (
            "CPUs under KVM" if qemu.has_kvm(self._config.arch) else "emulated CPUs"
        )

    def _entry(self) -> list[str]:
        return INITIAL_NETWORK.split() if self._is_for_rxe() else []

    def _is_for_rxe(self) -> bool:
        return bool(self.setting and self.setting.wiring == Wiring.FOR_RXE)

    def start(self, host: int, script: str) -> Job:
        command = [*self.on_cpu_of(host).split(), *self._entry(), "sh", "-c", script]
        process = self._cluster(host).start(command, host, user=ROOT)
        process.close_input()
        return process

    def administer(self, host: int, script: str) -> str:
        return self._cluster(host).administer(SWITCH if self._is_for_rxe() else host, script)

    def address(self, host: int) -> str:
        return network.address(host)

    def netdev(self, host: int) -> str:
        return f"end{host}" if self._is_for_rxe() else "eth0"

    def _add_device(self, host: int, link_type: str) -> None:
        cluster, name = self._cluster(host), self.device(host)
        if self._is_for_rxe():
            adding = f"rdma link add {name} type {link_type} netdev {self.netdev(host)}"
            cluster.administer(SWITCH, f"{self._loaders.get(link_type, '')}\n{adding}")
        else:
            cluster.add_link(host, name, link_type)

    def _replace_module(self, module: Path) -> None:
        for cluster in {self._cluster(CLIENT), self._cluster(SERVER)}:
            cluster.unload()
            cluster.administer(SWITCH, f"insmod {shlex.quote(str(module))}")

    def _show_initial_devices(self, host: int) -> None:
        """A sysfs shows the devices of the network namespace that mounted it."""
        script = f"""
            for sys in /sys {OTHER_ROOT}/sys; do
                [ ! -d $sys/class ] || {INITIAL_NETWORK} mount -t sysfs sysfs $sys
            done
        """
        self._cluster(host).administer(host, script)

    def _change_own_queues(self, commands: tuple[str, ...]) -> None:
        for host in self.hosts:
            lines = (command.format(dev=self.netdev(host)) for command in commands)
            self.administer(host, network.batch("tc", lines))

    @staticmethod
    def _stop(*clusters: Cluster) -> None:
        warnings = "".join(cluster.machine.console.take_warnings() for cluster in clusters)
        for cluster in clusters:
            cluster.stop()
        if warnings:
            raise Failure(f"the guest kernel reported a fault:\n{warnings}")


class OneVm(_Virtual):
    def __init__(self, config: Config, with_siw: bool) -> None:
        super().__init__(config, with_siw)
        self._only = Cluster(config)

    def _cluster(self, host: int) -> Cluster:
        return self._only

    def describe(self) -> str:
        return f"{self._describe_cpus(self._config.cpus)}, veth, each host on its own CPU"

    def _cpu(self, host: int) -> int:
        """The client shares with no other host, unless the VM has only one CPU."""
        others = self._config.cpus - 1
        return 1 + (host - SERVER) % others if others and host != CLIENT else 0

    def on_cpu_of(self, host: int) -> str:
        return f"taskset -c {self._cpu(host)}"

    def prepare(
        self, setting: Setting, link_type: str, queues: tuple[str, ...], module: Path | None = None
    ) -> None:
        # Two of our links in one namespace would take the same-host path, and never the veth.
        if setting.wiring == Wiring.FOR_RXE and link_type in ("sefa", "efa"):
            setting = replace(setting, wiring=Wiring.DIRECT)
        super().prepare(setting, link_type, queues, module)

    def _wire(self, setting: Setting) -> None:
        if "\nCONFIG_RPS=y\n" not in self._only.kernel.configuration():
            raise Unavailable("needs a kernel with CONFIG_RPS")
        self._join_hosts(setting)
        for host in self._only.hosts:
            is_for_rxe = setting.wiring == Wiring.FOR_RXE
            place, netdev = (SWITCH, f"end{host}") if is_for_rxe else (host, _lowest(setting))
            self._only.administer(place, _steer_arrivals(netdev, self._cpu(host)))

    def _join_hosts(self, setting: Setting) -> None:
        cluster, config = self._only, self._config_for(setting)
        cluster.administer(SWITCH, UNDO_WIRING_FOR_RXE)
        cluster.rebuild(config)
        cluster.administer_each(cluster.hosts, lambda _: network.DELETE_LINKS)
        if setting.wiring == Wiring.SWITCH:
            return
        cluster.administer(SWITCH, network.delete_switch(config))
        if setting.wiring == Wiring.FOR_RXE:
            cluster.administer(SWITCH, _wiring_for_rxe(config.mtu))
            for host in cluster.hosts:
                self._show_initial_devices(host)
        else:
            end = f"name {_lowest(setting)} mtu {config.mtu}"
            ends = (f"{end} netns host{host}" for host in cluster.hosts)
            cluster.administer(SWITCH, "ip link add {} type veth peer {}".format(*ends))
            if setting.upper:
                stacking = network.batch("ip", STACKING[setting.upper]).format(mtu=config.mtu)
                cluster.administer_each(cluster.hosts, lambda _: stacking)
            cluster.administer_each(cluster.hosts, lambda host: network.connect_host(config, host))

    def change_queues(self, commands: tuple[str, ...]) -> None:
        if not self.setting or self.setting.wiring != Wiring.SWITCH:
            self._change_own_queues(commands)
            return
        ports = [network.port(host, 0) for host in self.hosts]
        lines = (command.format(dev=port) for port in ports for command in commands)
        self._only.administer(SWITCH, network.batch("tc", lines))

    def close(self) -> None:
        self._stop(self._only)


class TwoVms(_Virtual):
    def __init__(self, config: Config, with_siw: bool) -> None:
        super().__init__(replace(config, cpus=max(config.cpus // 2, 1)), with_siw)
        cpus, each = sorted(os.sched_getaffinity(0)), self._config.cpus
        halves = (cpus[:each], cpus[-each:])
        self._both = cable.boot_pair(*(replace(self._config, affinity=tuple(h)) for h in halves))

    def _cluster(self, host: int) -> Cluster:
        return self._both[host]

    def describe(self) -> str:
        return f"{self._describe_cpus(2 * self._config.cpus)} in two VMs, virtio-net"

    def netdev(self, host: int) -> str:
        return "eth0"

    def _wire(self, setting: Setting) -> None:
        if setting.wiring == Wiring.SWITCH:
            raise Unavailable("needs a switch")
        if setting.upper:
            raise Unavailable(f"needs a {setting.upper}")
        for host, cluster in self._both.items():
            cable.unplug(cluster, host)
            own = cluster.config
            config = self._config_for(setting)
            cluster.rebuild(replace(config, cable=own.cable, affinity=own.affinity))
            cable.plug_in(cluster, host, initial=setting.wiring == Wiring.FOR_RXE)
            if setting.wiring == Wiring.FOR_RXE:
                self._show_initial_devices(host)

    def change_queues(self, commands: tuple[str, ...]) -> None:
        self._change_own_queues(commands)

    def close(self) -> None:
        self._stop(*self._both.values())


def _lowest(setting: Setting) -> str:
    return "lower0" if setting.upper else "eth0"


def _steer_arrivals(netdev: str, cpu: int) -> str:
    """Without RPS, veth runs the receiver's softirq on the sender's CPU."""
    return f"""
        for queue in /sys/class/net/{netdev}/queues/rx-*; do
            echo {1 << cpu:x} >$queue/rps_cpus
        done
    """


def _wiring_for_rxe(mtu: int) -> str:
    """Rules send each end's traffic out over the veth, before the local table can keep it in."""
    lines = [f"link add end{CLIENT} mtu {mtu} type veth peer name end{SERVER} mtu {mtu}"]
    lines += ["rule add priority 100 lookup local", "rule delete priority 0"]
    settings = ""
    for host, other in ((CLIENT, SERVER), (SERVER, CLIENT)):
        own, far = network.address(host), network.address(other)
        lines.append(f"address add {own}/24 dev end{host}")
        lines.append(f"link set end{host} up")
        lines.append(f"route add {far} dev end{host} src {own} table {host}")
        lines.append(f"rule add priority {host} iif lo to {far} lookup {host}")
        settings += f"echo 1 >/proc/sys/net/ipv4/conf/end{host}/accept_local\n"
    return network.batch("ip", lines) + settings


UNDO_WIRING_FOR_RXE = f"[ ! -e /sys/class/net/end{CLIENT} ] || " + network.batch(
    "ip",
    [
        f"link delete end{CLIENT}",
        "rule add priority 0 lookup local",
        *(f"rule delete priority {priority}" for priority in (CLIENT, SERVER, 100)),
    ],
)
