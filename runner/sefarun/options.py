# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""sefa-run's command line."""

import argparse
import dataclasses
import math
import re
from collections.abc import Callable
from fractions import Fraction
from typing import BinaryIO

from . import kernels, roots
from .config import LINK_TYPES, Config, Setting
from .instances import INSTANCES
from .network import LARGEST_MTU, MOST_BRIDGE_PORTS

PROFILES = ("efa0", "efa1", "efa2", "efa3", "efa4")
LIMITS = ("max_qp", "max_cq", "max_pd", "max_ah", "max_mr", "max_sq_wr", "max_rq_wr", "max_cqe")
EFA_LIMITS = ("max_comp_cntr", "max_tx_batch", "min_sq_wr", "sub_cqs")
# For these, 0 is none.
OPTIONAL_LIMITS = ("max_tx_batch", "min_sq_wr")
FEATURES = (
    "rdma_read",
    "rdma_write",
    "unsolicited_write_recv",
    "completion_counters",
    "request_ids_64",
    "polling_128",
)
SWITCH_VALUES = {
    **dict.fromkeys(("1", "on", "yes", "true"), "1"),
    **dict.fromkeys(("0", "off", "no", "false"), "0"),
}
HIGHEST_GBPS = 1600
MEGABITS = {"m": 1, "g": 10**3, "t": 10**6}
LARGEST_U32 = 2**32 - 1
FAULTS = {"reorder": 100, "delay": 100, "rnr": 90, "loss": 30, "unresponsive": 1}
FAULTS["seed"] = LARGEST_U32
SMALLEST_MEMORY = 256 << 20
DEMO_NETEM = "loss 1%"
LONGEST_GIVE_UP = 86400
TIME_UNITS = {
    **dict.fromkeys(("", "s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
}


@dataclasses.dataclass(frozen=True)
class Options:
    config: Config
    # Empty for the demo.
    command: list[str]
    timeout: float | None
    explain: bool
    pcap: BinaryIO | None


def _integer(low: int, high: int) -> Callable[[str], int]:
    def parse_integer(text: str) -> int:
        if not re.fullmatch("[0-9]+", text) or not low <= int(text) <= high:
            raise argparse.ArgumentTypeError(f"'{text}' is not a number from {low} to {high}")
        return int(text)

    return parse_integer


def _size(text: str) -> int:
    found = re.fullmatch("([0-9]{1,15})(?:([KMGT])(?:I?B)?)?", text.upper())
    if not found:
        raise argparse.ArgumentTypeError(f"'{text}' is not a size such as 64K, 8M or 2G")
    return int(found[1]) << 10 * " KMGT".index(found[2] or " ")


def _memory(text: str) -> int:
    if _size(text) < SMALLEST_MEMORY:
        raise argparse.ArgumentTypeError(f"'{text}' is less than {SMALLEST_MEMORY >> 20}M")
    return _size(text)


def _memlock(text: str) -> int | None:
    return None if text == "unlimited" else _size(text)


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < 1e9:
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive number of seconds")
    return seconds


def _give_up(text: str) -> int:
    found = re.fullmatch(r"([0-9]{0,15}\.?[0-9]{1,15}) *([a-z]*)", text.strip().lower())
    if not found or found[2] not in TIME_UNITS:
        raise argparse.ArgumentTypeError(f"'{text}' is not a time such as 90, 90s, 15m or 2h")
    seconds = Fraction(found[1]) * TIME_UNITS[found[2]]
    if seconds.denominator != 1 or not 1 <= seconds <= LONGEST_GIVE_UP:
        raise argparse.ArgumentTypeError(
            f"'{text}' is not a whole number of seconds from 1 to {LONGEST_GIVE_UP}"
        )
    return int(seconds)


def _new_file(path: str) -> BinaryIO:
    try:
        return open(path, "wb")
    except OSError as error:
        raise argparse.ArgumentTypeError(f"cannot write '{path}': {error.strerror}") from error


def _named(text: str, names: list[str]) -> Setting:
    name, equals, value = text.partition("=")
    name = name.lower().replace("-", "_")
    if name not in names or not equals:
        raise argparse.ArgumentTypeError(f"'{text}' is not NAME=N with NAME in {', '.join(names)}")
    return name, value


def _limit(text: str) -> Setting:
    name, value = _named(text, [*LIMITS, *EFA_LIMITS])
    return name, str(_integer(0 if name in OPTIONAL_LIMITS else 1, LARGEST_U32)(value))


def _feature(text: str) -> Setting:
    name, equals, value = text.lower().replace("-", "_").partition("=")
    if name not in FEATURES or (equals and value not in SWITCH_VALUES):
        names = ", ".join(FEATURES)
        raise argparse.ArgumentTypeError(f"'{text}' is not NAME[=0|1] with NAME in {names}")
    return name, SWITCH_VALUES.get(value, "1")


def _link_speed(text: str) -> int:
    pattern = r"([0-9]{1,9}(?:\.[0-9]{1,9})?) *(?:([mgt])(?:b|bit)?(?:ps|/s)?)?"
    found = re.fullmatch(pattern, text.strip().lower())
    gbps = Fraction(found[1]) * MEGABITS[found[2] or "g"] / 1000 if found else Fraction()
    if gbps % 1 or not 1 <= gbps <= HIGHEST_GBPS:
        raise argparse.ArgumentTypeError(
            f"'{text}' is not a whole number of Gb/s from 1 to {HIGHEST_GBPS}, such as 200 or 200G"
        )
    return int(gbps)


def _fault(text: str) -> Setting:
    name, value = _named(text, list(FAULTS))
    return f"fault_{name}", str(_integer(0, FAULTS[name])(value))


def _add_cluster_options(parser: argparse.ArgumentParser, default: Config) -> None:
    add = parser.add_argument_group("cluster").add_argument
    types = f"make each host an EC2 instance; other options override it: {', '.join(INSTANCES)}"
    add("--instance", type=str.lower, choices=INSTANCES, metavar="TYPE", help=types)
    add("--type", type=str.lower, choices=LINK_TYPES, help=f"link type ({default.link_type})")
    for name, low, high, meaning in (
        ("hosts", 1, 64, "number of hosts"),
        ("rails", 1, 32, "netdevs on each host, each with a device"),
        ("gpus", 0, 16, "stand-in GPUs on each host"),
        ("mtu", 1280, LARGEST_MTU, "MTU of those netdevs"),
    ):
        help_text = f"{meaning} ({getattr(default, name)})"
        add(f"--{name}", type=_integer(low, high), metavar="N", help=help_text)
    add("--separate-rails", action="store_true", help="give each rail a network of its own")
    add("--netem", metavar="'loss 1% ...'", help="impair the network, each way (see tc-netem)")
    add("--segment", action="store_true", help="cut batches into packets before netem sees them")
    add("--ipv6", action="store_true", help="give the netdevs only IPv6 addresses")
    add("--pcap", type=_new_file, metavar="FILE", help="save what the hosts send (sets --segment)")


def _add_machine_options(parser: argparse.ArgumentParser, default: Config) -> None:
    add = parser.add_argument_group("machine").add_argument
    kinds = "|".join((*kernels.NAMES, "RELEASE", "IMAGE"))
    add("--kernel", default=default.kernel, metavar=kinds, help="(%(default)s)")
    add(
        "--root",
        default=default.root,
        metavar="|".join((*roots.NAMES, "DIR")),
        help="user space (yours)",
    )
    add("--cpus", type=_integer(1, 64), default=default.cpus, metavar="N", help="(%(default)s)")
    add("--memory", type=_memory, metavar="SIZE", help="(4G, or more with --instance)")
    add("--memlock", type=_memlock, metavar="SIZE", help="limit on locked memory (unlimited)")
    add("--timeout", type=_seconds, metavar="SECONDS", help="stop the command then, and exit 124")


def _add_device_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("devices").add_argument
    add("--profile", type=str.lower, choices=PROFILES, help="the part, for --type efa (efa3)")
    features = f"for --type efa: {', '.join(FEATURES)}"
    add("--feature", type=_feature, action="append", metavar="NAME[=0|1]", help=features)
    add("--link-speed", type=_link_speed, metavar="GBPS", help="what the port reports (100)")
    add("--max-qp", type=_integer(1, LARGEST_U32), metavar="N", help="same as --limit max_qp=N")
    limits = f"{', '.join(LIMITS)}; for --type efa also {', '.join(EFA_LIMITS)}"
    add("--limit", type=_limit, action="append", metavar="NAME=N", help=limits)
    add("--shuffle", type=_integer(0, LARGEST_U32), metavar="SEED", help="reorder messages")
    faults = ", ".join(f"{name} (0..{high})" for name, high in FAULTS.items())
    add("--fault", type=_fault, action="append", metavar="NAME=N", help=faults)
    add(
        "--give-up",
        type=_give_up,
        metavar="SECONDS",
        help="fail requests when the peer is silent this long (925; 10 for --type efa)",
    )
    add("--explain", action="store_true", help="say why each failed request or command failed")


def _settings(given: argparse.Namespace) -> tuple[Setting, ...]:
    settings: list[Setting] = []
    # First, because writing a profile resets the features and limits.
    if given.profile:
        settings.append(("profile", given.profile))
    settings += given.feature or ()
    if given.link_speed:
        settings.append(("link_speed", str(given.link_speed)))
    if given.max_qp:
        settings.append(("max_qp", str(given.max_qp)))
    if given.shuffle is not None:
        settings += [("fault_seed", str(given.shuffle)), ("fault_reorder", "50")]
    if given.explain:
        settings.append(("explain", "1"))
    return (*settings, *(given.limit or ()), *(given.fault or ()))


def _config(given: argparse.Namespace, is_demo: bool) -> Config:
    fields = {
        **{field.name: getattr(given, field.name, None) for field in dataclasses.fields(Config)},
        "link_type": given.type,
        "netem": DEMO_NETEM if given.netem is None and is_demo else (given.netem or "").strip(),
        # A batch would look like one huge packet.
        "segment": given.segment or bool(given.pcap),
        "settings": _settings(given),
    }
    return Config.of(**{name: value for name, value in fields.items() if value is not None})


def parse(arguments: list[str]) -> Options:
    parser = argparse.ArgumentParser(
        prog="sefa-run",
        usage="%(prog)s [OPTION...] [-- COMMAND...]",
        description="Runs COMMAND on host1 of a cluster in a VM that sees your files. "
        "With no command, runs an MPI demo. Inside, 'sefa-on N COMMAND' runs on host N.",
        allow_abbrev=False,
    )
    _add_cluster_options(parser, Config())
    _add_machine_options(parser, Config())
    _add_device_options(parser)
    parser.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    given = parser.parse_args(arguments)
    command = given.command[1:] if given.command[:1] == ["--"] else given.command
    config = _config(given, is_demo=not command)
    for option, names in (("profile", ["profile"]), ("feature", FEATURES), ("limit", EFA_LIMITS)):
        if config.link_type != "efa" and any(name in names for name, _ in config.settings):
            parser.error(f"this --{option} needs --type efa")
    if (config.settings or config.give_up) and config.link_type == "none":
        parser.error("--type none makes no device to apply the device options to")
    if config.hosts * config.rails > MOST_BRIDGE_PORTS and not config.separate_rails:
        parser.error(f"one network holds {MOST_BRIDGE_PORTS} NICs; give fewer --hosts or --rails")
    if not command and (config.link_type == "none" or config.hosts < 2):
        parser.error("the demo needs two hosts with devices; give a command after --")
    return Options(config, command, given.timeout, given.explain, given.pcap)
