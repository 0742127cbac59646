# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What is measured."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from sefarun.cluster import Cluster

PINGPONG_PORT = 47592
MIB = 1 << 20

Measure = Callable[[Cluster], float]


@dataclass(frozen=True)
class Case:
    name: str
    title: str
    unit: str
    # Ours comes first.
    contenders: dict[str, Measure]
    # Fields of sefarun.config.Config.
    link: dict[str, Any] = field(default_factory=dict)


def _pingpong(cluster: Cluster, provider: str, size: int, rounds: int, server: int) -> float:
    """Microseconds one way for a short message, and MB/s for a long one."""
    command = f"exec fi_pingpong -p {provider} -e rdm -S {size} -I {rounds}"
    client = f"{command} {cluster.address(server)}"
    result = cluster.run_pair(command, client, PINGPONG_PORT, hosts=(server, 1))
    *_, bandwidth, latency, _ = result.stdout.split()
    return float(bandwidth if size >= MIB else latency)


def _pingpong_case(
    name: str, size: int, rounds: int, where: str, peer: str = "tcp", **link: Any
) -> Case:
    server = 1 if peer == "shm" else 2
    measure = partial(_pingpong, size=size, rounds=rounds, server=server)
    return Case(
        name,
        f"fi_pingpong, {'1 MiB' if size == MIB else f'{size} B'}{where}",
        "MB/s" if size >= MIB else "us",
        {provider: partial(measure, provider=provider) for provider in ("sefa", peer)},
        link,
    )


def _av(cluster: Cluster, provider: str, figure: str, count: int) -> float:
    """Each provider runs on the link type of its name."""
    if cluster.config.link_type != provider:
        cluster.rebuild(replace(cluster.config, link_type=provider))
    command = ["av-bench", provider, figure, count]
    return float(cluster.run(command, env={"FI_PROVIDER": provider}, timeout=300).stdout)


def _av_case(name: str, title: str, unit: str, figure: str, count: int) -> Case:
    measure = partial(_av, figure=figure, count=count)
    return Case(
        name,
        f"AV of {count:,}: {title}",
        unit,
        {provider: partial(measure, provider=provider) for provider in ("sefa", "efa")},
        # libfabric 2.6, whose efa provider also keeps its peers in the AV.
        {"root": "conda"},
    )


CASES = (
    _pingpong_case("latency", 8, 10000, ""),
    _pingpong_case("bandwidth", MIB, 300, ""),
    _pingpong_case("bandwidth-1500", MIB, 200, ", MTU 1500", mtu=1500),
    _pingpong_case("lossy-latency", 8, 1500, ", 1% loss", netem="loss 1%"),
    _pingpong_case("lossy-bandwidth", MIB, 200, ", 1% loss", netem="loss 1%"),
    _pingpong_case("local-latency", 8, 10000, ", same host", "shm"),
    _pingpong_case("local-bandwidth", MIB, 500, ", same host", "shm"),
    _av_case("av-address", "one address", "B", "address-bytes", 1_000_000),
    _av_case("av-pair", "one peer in use", "B", "pair-bytes", 5000),
    _av_case("av-fill", "filling, per address", "ns", "fill", 1_000_000),
    _av_case("av-insert-100", "insertion", "ns", "insert", 100),
    _av_case("av-insert-1m", "insertion", "ns", "insert", 1_000_000),
    _av_case("av-look-up-100", "look-up", "ns", "look-up", 100),
    _av_case("av-look-up-1m", "look-up", "ns", "look-up", 1_000_000),
)
