# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What sefa-run does without a command: a self-checking MPI job, and a summary of it."""

from . import qemu
from .cluster import Cluster

RANKS_PER_HOST = 2


def command(cluster: Cluster) -> list[str]:
    hosts = ",".join(f"host{host}:{RANKS_PER_HOST}" for host in cluster.hosts)
    program = cluster.user_build / "bin" / "sefa-demo"
    return ["mpirun", "--mca", "pml", "cm", "--host", hosts, str(program)]


def heading(cluster: Cluster) -> str:
    config = cluster.config
    return (
        f"Running {RANKS_PER_HOST * config.hosts} MPI ranks on {config.hosts} hosts: "
        f"Open MPI, libfabric provider {config.link_type}, Linux {cluster.kernel.release}\n"
        f"Link:       MTU {config.mtu}, {config.netem + ' each way' if config.netem else 'clean'}"
    )


def summary(cluster: Cluster) -> str:
    rails = range(cluster.config.rails)
    ports = [cluster.counters(host, rail) for host in cluster.hosts for rail in rails]
    sent, resent = (sum(port[name] for port in ports) for name in ("tx_pkts", "retrans_pkts"))
    lines = [f"Packets:    {sent} sent, {resent} resent"]
    arch = cluster.config.arch
    if arch.is_foreign:
        lines.append(f"The {arch.name} CPU is emulated, and far slower than a real one.")
    elif not qemu.has_kvm(arch):
        lines.append("There is no KVM here, so the CPU is emulated and far slower than a real one.")
    return "\n".join(lines)
