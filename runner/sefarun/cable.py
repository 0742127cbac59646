# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Host 1 in one VM and host 2 in another, joined by virtio-net through a local socket."""

import socket
from dataclasses import replace

from .cluster import Cluster
from .config import Config
from .network import DELETE_LINKS, SWITCH, mac_address


def boot_pair(*configs: Config) -> dict[int, Cluster]:
    """Each VM by the number of its host. The caller must stop both."""
    booted: dict[int, Cluster] = {}
    ends = socket.socketpair()
    try:
        for host, (end, config) in enumerate(zip(ends, configs, strict=True), 1):
            booted[host] = Cluster(replace(config, cable=end.fileno()))
            booted[host].administer(SWITCH, "modprobe virtio_net")
    except BaseException:
        for cluster in booted.values():
            cluster.stop()
        raise
    finally:
        for end in ends:
            end.close()
    return booted


def plug_in(cluster: Cluster, host: int, initial: bool = False) -> None:
    """The virtio device takes the place of the host's eth0, or stays in the initial namespace."""
    cluster.administer(host, f"{DELETE_LINKS}\nip link delete eth0")
    settings = f"address {mac_address(host)} mtu {cluster.config.mtu}"
    cluster.administer(
        SWITCH, f"ip link set eth0 {settings} {'' if initial else f'netns host{host}'}"
    )
    cluster.administer(
        SWITCH if initial else host,
        f"ip address replace {cluster.address(host)}/24 dev eth0; ip link set eth0 up",
    )


def unplug(cluster: Cluster, host: int) -> None:
    """Brings the virtio device back, so that the hosts can be made anew."""
    is_here = "ip -details -oneline link | grep -q ': eth0: .* parentbus virtio'"
    cluster.administer(host, f"if {is_here}; then ip link set eth0 netns 1; fi")
