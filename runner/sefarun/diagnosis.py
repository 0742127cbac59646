# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What to tell a caller whose command timed out or failed."""

import re
from collections.abc import Iterable

from .cluster import ADMIN_ENV, ROOT, SETUP_SECONDS, Cluster
from .config import Config
from .network import SWITCH

WHEREABOUTS = ("/usr/bin/python3", "-BSm", "guest.whereabouts")
READ_COUNTERS = "grep -Hsv '^0$' /sys/class/infiniband/*/ports/1/hw_counters/* || true"
COUNTER = re.compile(r"^/sys/class/infiniband/([^/]+)/.*/(\w+):(\d+)$", re.MULTILINE)
OF_ERRORS = re.compile(r"err|_drop_|refused|rnr|timeout|unresponsive|impaired|restart")
# What one endpoint of the libfabric provider may pin.
ENDPOINT_MEMLOCK = 2 << 20


def whereabouts(cluster: Cluster, jobs: Iterable[int]) -> str:
    env = {**ADMIN_ENV, "PYTHONPATH": "/run/sefa", "LC_ALL": "C.UTF-8"}
    process = cluster.spawn([*WHEREABOUTS, *jobs], SWITCH, ROOT, env)
    if not process.has_ended(SETUP_SECONDS):
        process.kill()
    return (process.stdout + process.stderr).rstrip()


def error_counters(cluster: Cluster) -> str:
    """A line for each device that has counted any error."""
    devices: dict[str, list[str]] = {}
    listings = cluster.administer_each(cluster.hosts, lambda _: READ_COUNTERS)
    for host, listing in zip(cluster.hosts, listings, strict=True):
        for device, name, value in COUNTER.findall(listing):
            if OF_ERRORS.search(name):
                devices.setdefault(f"host{host}, {device}", []).append(f"{name} {value}")
    return "\n".join(f"{device}: {', '.join(found)}" for device, found in devices.items())


def memlock_hint(config: Config) -> str:
    """Open MPI hides why libfabric could not open an endpoint."""
    if config.memlock is None or config.memlock >= ENDPOINT_MEMLOCK:
        return ""
    return (
        f"--memlock is {config.memlock >> 10} KiB, and a libfabric endpoint needs up to 2 MiB. "
        'With too little, Open MPI may say only "PML cm cannot be selected"'
    )
