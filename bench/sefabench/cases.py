# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What is measured, beside whom, and the targets."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from . import tools
from .testbed import CLIENT, Setting, Testbed, Wiring

KIB = 1 << 10
MIB = 1 << 20
PATHS = 4


@dataclass(frozen=True)
class Contender:
    # One figure, or one for each message size.
    measure: Callable[[Testbed], float | dict[int, float]]
    link_type: str = ""
    # Commands for tc.
    queues: tuple[str, ...] = ()
    # A build of the module to load first.
    module: Path | None = None
    # In place of the case's.
    setting: Setting | None = None

    @property
    def needs_module(self) -> bool:
        return self.link_type in ("sefa", "efa")


@dataclass(frozen=True)
class Target:
    least: float = -math.inf
    most: float = math.inf


@dataclass(frozen=True)
class Case:
    name: str
    title: str
    unit: str
    # Ours comes first.
    contenders: dict[str, Contender]
    # For our figure divided by that contender's; under our own name, for the figure itself.
    targets: dict[str, Target] = field(default_factory=dict)
    setting: Setting = field(default_factory=Setting)

    def without_peers(self) -> "Case":
        return replace(self, contenders=dict([next(iter(self.contenders.items()))]))

    def on_modules(self, modules: dict[str, Path]) -> "Case":
        """Ours, once on each labelled build. A peer that needs the module gets the first."""
        (name, ours), *peers = self.contenders.items()
        builds = {f"{name} [{label}]": replace(ours, module=ko) for label, ko in modules.items()}
        first = next(iter(modules.values()))
        others = {
            n: replace(peer, module=first) if peer.needs_module else peer for n, peer in peers
        }
        title = f"{self.title} [{next(iter(modules))}]"
        return replace(self, title=title, contenders=builds | others)


LINK_TYPE_OF_PROVIDER = {"sefa": "sefa", "efa": "efa", "verbs;ofi_rxm": "rxe"}
LOSS = ("qdisc add dev {dev} root netem loss 1%",)
BESIDE_RXE = Setting(Wiring.FOR_RXE)
# Debian 12's perftest cannot write on SRD.
PERFTEST = Setting(Wiring.FOR_RXE, root="debian13")
SHAPED = Setting(Wiring.SWITCH, root="debian13")


def _bytes(size: int) -> str:
    if size >= MIB:
        return f"{size // MIB} MiB"
    return f"{size // KIB} KiB" if size >= KIB else f"{size} B"


def _word(size: int) -> str:
    return _bytes(size).replace(" ", "").lower()


def _providers(
    tool: Callable[..., Any], names: str, queues: tuple[str, ...] = (), **arguments: Any
) -> dict[str, Contender]:
    return {
        name: Contender(
            partial(tool, provider=name, **arguments), LINK_TYPE_OF_PROVIDER.get(name, ""), queues
        )
        for name in names.split()
    }


def _libfabric_cases() -> list[Case]:
    latency = partial(_providers, tools.pingpong_latency)
    bandwidth = partial(_providers, tools.pingpong_bandwidth)
    others = "sefa udp;ofi_rxd verbs;ofi_rxm efa"
    return [
        Case(
            "latency",
            "fi_pingpong, 8 B",
            "us",
            latency("sefa tcp", rounds=5000),
            {"tcp": Target(most=0.7)},
        ),
        Case(
            "bandwidth",
            "fi_pingpong, 1 MiB",
            "MB/s",
            bandwidth("sefa tcp", rounds=300),
            {"tcp": Target(1.5)},
        ),
        Case(
            "sizes",
            "Ping-pong, worst of 8 B to 4 MiB",
            "us",
            _providers(tools.latency_by_size, "sefa tcp"),
            {"tcp": Target(most=1)},
        ),
        Case(
            "stream",
            "Stream of 8 B tagged messages",
            "k/s",
            _providers(tools.stream, "sefa tcp", count=50000),
            {"tcp": Target(3)},
        ),
        Case(
            "lossy-latency",
            "fi_pingpong, 8 B, 1% loss",
            "us",
            latency("sefa tcp", LOSS, rounds=1500),
            {"tcp": Target(most=0.1)},
        ),
        Case(
            "lossy-bandwidth",
            "fi_pingpong, 1 MiB, 1% loss",
            "MB/s",
            {
                **bandwidth("sefa tcp", LOSS, rounds=200),
                "sefa, no loss": bandwidth("sefa", rounds=200)["sefa"],
            },
            {"tcp": Target(2), "sefa, no loss": Target(0.85)},
        ),
        Case(
            "local-latency",
            "fi_pingpong, 8 B, same host",
            "us",
            latency("sefa shm", rounds=20000, server=CLIENT),
            {"shm": Target(most=1.2)},
        ),
        Case(
            "local-bandwidth",
            "fi_pingpong, 1 MiB, same host",
            "MB/s",
            bandwidth("sefa shm", rounds=500, server=CLIENT),
            {"shm": Target(1)},
        ),
        Case(
            "local-sizes",
            "Ping-pong, same host, worst of 8 B to 4 MiB",
            "us",
            _providers(tools.latency_by_size, "sefa shm", server=CLIENT),
            {"shm": Target(most=1.3)},
        ),
        Case(
            "bandwidth-1500",
            "fi_pingpong, 1 MiB, MTU 1500",
            "MB/s",
            bandwidth("sefa tcp", rounds=200),
            {"tcp": Target(1.2)},
            Setting(mtu=1500),
        ),
        Case(
            "others-latency", "fi_pingpong, 8 B", "us", latency(others, rounds=2000), {}, BESIDE_RXE
        ),
        Case(
            "others-bandwidth",
            "fi_pingpong, 1 MiB",
            "MB/s",
            bandwidth(others, rounds=20),
            {},
            BESIDE_RXE,
        ),
    ]


def _perftest_case(
    name: str, test: str, size: int, counts: tuple[int, int], targets: dict[str, Target]
) -> Case:
    """The counts are ours and the peers', for runs of about the same length."""
    figure, unit = ("latency", "us") if test.endswith("lat") else ("message_rate", "k/s")
    options = f"-s {size} -I {size}"
    if size == MIB:
        figure, unit, options = "bandwidth", "MB/s", f"-s {size} -t 16"
    measure = partial(tools.perftest, test=f"{test} {options}", figure=figure)
    contenders = {
        kind: Contender(partial(measure, link_type=kind, count=counts[kind != "efa"]), kind)
        for kind in ("efa", "rxe", "siw")
    }
    title = f"Type efa, {test}, {_bytes(size)}"
    return Case(name, title, unit, contenders, targets, PERFTEST)


def _verbs_cases() -> list[Case]:
    quick = {"rxe": Target(most=0.4), "siw": Target(most=0.8)}
    bulk = {"rxe": Target(12), "siw": Target(6)}
    return [
        _perftest_case("send-lat", "ib_send_lat", 8, (10000, 5000), quick),
        _perftest_case("read-bw", "ib_read_bw", MIB, (1000, 100), bulk),
        _perftest_case("write-bw", "ib_write_bw", MIB, (1000, 100), bulk),
        _perftest_case("send-bw", "ib_send_bw", 8, (100000, 20000), {"rxe": Target(5)}),
    ]


def _bottleneck(place: str) -> str:
    return f"qdisc add dev {{dev}} {place} tbf rate 200mbit burst 72kb limit 512kb"


def _paths(count: int) -> tuple[str, ...]:
    """A UDP source port's low bits choose the path. TCP takes the second, which is never lost."""
    commands = [f"qdisc add dev {{dev}} root handle 1: prio bands {PATHS}"]
    for path in range(count):
        commands.append(_bottleneck(f"parent 1:{path + 1}"))
        commands.append(
            f"filter add dev {{dev}} parent 1: protocol ip priority 1"
            f" u32 match ip protocol 17 0xff match ip sport {path} {count - 1:#x}"
            f" flowid 1:{path + 1}"
        )
    return tuple(commands)


def _lose_a_path(bed: Testbed) -> float:
    try:
        return tools.one_flow(bed, ("qdisc replace dev {dev} parent 1:4 pfifo limit 0",))
    finally:
        bed.change_queues(("qdisc delete dev {dev} parent 1:4", _bottleneck("parent 1:4")))


def _shaped_cases() -> list[Case]:
    # A delay takes packets off their socket's account, as leaving a real host does. Without it,
    # TCP sees the queue as its own host's, and keeps only four packets in it.
    shared = ("qdisc add dev {dev} root handle 1: netem delay 10us", _bottleneck("parent 1:1"))
    return [
        Case(
            "multipath",
            "One flow on four paths of 25 MB/s",
            "MB/s",
            {
                "efa": Contender(tools.one_flow, "efa", _paths(PATHS)),
                "a path lost": Contender(_lose_a_path, "efa", _paths(PATHS)),
                "tcp": Contender(tools.tcp_flow, "", _paths(PATHS)),
                "one path": Contender(tools.one_flow, "efa", _paths(1)),
            },
            {"one path": Target(3.2)},
            SHAPED,
        ),
        Case(
            "sharing",
            "Share of a 25 MB/s link beside TCP",
            "%",
            {"efa": Contender(tools.share_beside_tcp, "efa", shared)},
            {"efa": Target(25, 75)},
            SHAPED,
        ),
    ]


def _mpi_case(operation: str, size: int) -> Case:
    ofi = "--mca pml cm --mca mtl ofi --mca opal_common_ofi_provider_include"
    own = "Open MPI's tcp and shared memory"
    options = {
        "sefa": f"{ofi} sefa",
        "tcp": f"{ofi} tcp",
        own: "--mca pml ob1 --mca btl self,vader,tcp",
    }
    rounds = 5 if size == MIB else 300
    measure = partial(tools.collective, operation=operation, size=size, rounds=rounds)
    contenders = {n: Contender(partial(measure, options=o), "sefa") for n, o in options.items()}
    targets = {"tcp": Target(most=1), own: Target(most=1)}
    if operation == "barrier":
        return Case(operation, "MPI barrier, 8 ranks", "us", contenders, targets)
    title = f"MPI {operation}, {_bytes(size)}, 8 ranks"
    return Case(f"{operation}-{_word(size)}", title, "us", contenders, targets)


def _path_case(round_trip_ms: int, size: int, loss: bool) -> Case:
    queue = f"qdisc add dev {{dev}} root netem delay {round_trip_ms / 2}ms limit 100000"
    queue += " loss 1%" * loss
    return Case(
        f"path-{round_trip_ms}ms-{_word(size)}" + "-lossy" * loss,
        f"Stream of {_bytes(size)}, {round_trip_ms} ms round trip" + ", 1% loss" * loss,
        "MB/s",
        _providers(tools.message_goodput, "sefa tcp", (queue,), size=size),
        {"tcp": Target(5 if loss else 1)},
        Setting(Wiring.SWITCH),
    )


def _waiting_case(name: str, what: str, count: int, order: str) -> Case:
    measure = partial(tools.waiting_seconds, provider="sefa", order=order)
    contenders = {
        f"{number:,} {what}": Contender(partial(measure, count=number), "sefa")
        for number in (count, count // 10)
    }
    most, fewer = contenders
    return Case(name, most, "s", contenders, {fewer: Target(most=12)})


def _flow_control_cases() -> list[Case]:
    goodput = partial(tools.message_goodput, provider="sefa", size=KIB)
    return [
        _waiting_case("unmatched", "unmatched sends", 1_000_000, "forward"),
        _waiting_case("reverse", "tags in reverse order", 100_000, "reverse"),
        Case(
            "unmatched-memory",
            "One of 1,000,000 unmatched sends, on the dearer side",
            "B",
            _providers(tools.waiting_bytes, "sefa", count=1_000_000),
            {"sefa": Target(most=256)},
        ),
        Case(
            "stopped-peers",
            "Stream of 1 KiB beside 100 stopped peers",
            "MB/s",
            {
                "sefa": Contender(partial(goodput, stopped_peers=100), "sefa"),
                "alone": Contender(goodput, "sefa"),
            },
            {"alone": Target(0.9)},
        ),
    ]


def _upper_case(kind: str, title: str) -> Case:
    plain = _providers(tools.pingpong_bandwidth, "sefa", rounds=300)["sefa"]
    contenders = {"sefa": replace(plain, setting=Setting(upper=kind)), "plain netdev": plain}
    targets = {"plain netdev": Target(0.9)}
    return Case(kind, f"fi_pingpong, 1 MiB, {title}", "MB/s", contenders, targets)


def _growth_case(kind: str, name: str, few: int) -> Case:
    contenders = {
        f"{count:,} {name}": Contender(partial(tools.write_cost, **{kind: count}), "sefa")
        for count in (10 * few, few)
    }
    case = Case(kind, f"8 B write, {10 * few:,} {name}", "us", contenders)
    case.targets[f"{few:,} {name}"] = Target(most=1.2)
    return replace(case, setting=Setting(Wiring.SWITCH, 10 * few + 1)) if kind == "peers" else case


def _idle_case(name: str, title: str, unit: str, tool: Callable[..., float], most: int) -> Case:
    contenders = {"sefa": Contender(partial(tool, qps=256), "sefa")}
    return Case(name, f"Idle with 256 QPs, {title}", unit, contenders, {"sefa": Target(most=most)})


def _av_case(name: str, title: str, unit: str, figure: str, count: int) -> Case:
    contenders = _providers(tools.av, "sefa efa", figure=figure, count=count)
    # libfabric 2.6, whose efa provider also keeps its peers in the AV.
    return Case(name, f"AV of {count:,}: {title}", unit, contenders, {}, Setting(root="conda"))


USUAL_CASES = (
    *_libfabric_cases(),
    *_verbs_cases(),
    *_shaped_cases(),
    *(_mpi_case(name, size) for name in ("allreduce", "alltoall") for size in (8, KIB, MIB)),
    _mpi_case("barrier", 8),
    *_flow_control_cases(),
    _upper_case("vlan", "on a VLAN"),
    _upper_case("bond", "on a bond"),
    *(
        _path_case(round_trip_ms, size, loss)
        for loss in (False, True)
        for round_trip_ms in (2, 20, 100)
        for size in (KIB, 64 * KIB, 16 * MIB)
    ),
    _idle_case("idle-wake-ups", "wake-ups", "/s", tools.idle_wake_ups, 0),
    _idle_case("idle-memory", "a connection", "B", tools.idle_connection_bytes, 4096),
    _growth_case("qps", "QPs", 25),
    _growth_case("mrs", "MRs", 1000),
    _growth_case("peers", "peers", 2),
)
CASES = (
    *USUAL_CASES,
    _av_case("av-address", "one address", "B", "address-bytes", 1_000_000),
    _av_case("av-pair", "one peer in use", "B", "pair-bytes", 5000),
    _av_case("av-fill", "filling, per address", "ns", "fill", 1_000_000),
    _av_case("av-insert-100", "insertion", "ns", "insert", 100),
    _av_case("av-insert-1m", "insertion", "ns", "insert", 1_000_000),
    _av_case("av-look-up-100", "look-up", "ns", "look-up", 100),
    _av_case("av-look-up-1m", "look-up", "ns", "look-up", 1_000_000),
)
