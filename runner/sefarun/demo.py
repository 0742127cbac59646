# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What sefa-run does without a command: a self-checking MPI job, and a summary of it."""

import os

from . import qemu
from .cluster import Cluster

RANKS_PER_HOST = 2


def run(cluster: Cluster, timeout: float | None) -> int:
    config = cluster.config
    hosts = ",".join(f"host{host}:{RANKS_PER_HOST}" for host in cluster.hosts)
    program = cluster.user_build / "bin" / "sefa-demo"
    command = ["mpirun", "--mca", "pml", "cm", "--host", hosts, program]
    print(
        f"Running {RANKS_PER_HOST * config.hosts} MPI ranks on {config.hosts} hosts: "
        f"Open MPI, libfabric provider {config.link_type}, Linux {cluster.kernel.release}\n"
        f"Link:       MTU {config.mtu}, {config.netem + ' each way' if config.netem else 'clean'}",
        flush=True,
    )
    print(cluster.run(command, env=os.environ, timeout=timeout).stdout, end="")
    ports = [cluster.counters(host, rail) for host in cluster.hosts for rail in range(config.rails)]
    sent, resent = (sum(port[name] for port in ports) for name in ("tx_pkts", "retrans_pkts"))
    print(f"Packets:    {sent} sent, {resent} resent")
    if not qemu.has_kvm():
        print("There is no KVM here, so the CPU is emulated and far slower than a real one.")
    return 0
