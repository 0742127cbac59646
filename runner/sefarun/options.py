# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""sefa-run's command line."""

import argparse
import dataclasses
import os
from pathlib import Path

from . import archive, kernels, roots, values
from .architectures import AMD64
from .command import Command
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
LARGEST_U32 = 2**32 - 1
FAULTS = {"reorder": 100, "delay": 100, "rnr": 90, "loss": 30, "unresponsive": 1}
FAULTS["seed"] = LARGEST_U32
PERCENTAGES = ("reorder", "delay", "rnr", "loss")
DEMO_NETEM = "loss 1%"
# Each takes a slot on the VM's PCI bus.
MOST_SHARES = 16

ACTIONS = ("start", "exec", "status", "stop")
# The options that belong to one command. All others but --name and --explain shape the cluster.
OF_A_COMMAND = {"host", "timeout", "server", "port"}
USAGE = """%(prog)s [OPTION...] [-- COMMAND...]
       %(prog)s [OPTION...] start [NAME]
       %(prog)s exec [--name NAME] [OPTION...] -- COMMAND...
       %(prog)s status|stop [NAME]"""
DESCRIPTION = """Runs COMMAND on host1 of a cluster in a VM that sees your files. With no command,
runs an MPI demo. Inside, 'sefa-on N COMMAND' runs on host N. 'start' boots a cluster that stays up
until 'stop', and 'exec' runs a command in it at once."""


@dataclasses.dataclass(frozen=True)
class Options:
    # One of ACTIONS, or empty for a plain run.
    action: str
    name: str
    # Whether the name was on the command line.
    is_named: bool
    config: Config
    # It has no words for the demo, or if the action takes none.
    command: Command
    explain: bool
    pcap: Path | None


def default_name() -> str:
    return os.environ.get("SEFA_CLUSTER") or "default"


def _named(text: str, names: list[str]) -> Setting:
    name, equals, value = text.partition("=")
    name = values.word(name).replace("-", "_")
    if name not in names or not equals:
        raise argparse.ArgumentTypeError(f"'{text}' is not NAME=N with NAME in {', '.join(names)}")
    return name, value


def _limit(text: str) -> Setting:
    name, value = _named(text, [*LIMITS, *EFA_LIMITS])
    return name, str(values.integer(0 if name in OPTIONAL_LIMITS else 1, LARGEST_U32)(value))


def _feature(text: str) -> Setting:
    name, equals, value = text.lower().replace("-", "_").replace(" ", "").partition("=")
    if name not in FEATURES or (equals and value not in SWITCH_VALUES):
        names = ", ".join(FEATURES)
        raise argparse.ArgumentTypeError(f"'{text}' is not NAME[=0|1] with NAME in {names}")
    return name, SWITCH_VALUES.get(value, "1")


def _fault(text: str) -> Setting:
    name, value = _named(text, list(FAULTS))
    number = value.strip().removesuffix("%") if name in PERCENTAGES else value
    return f"fault_{name}", str(values.integer(0, FAULTS[name])(number))


def _add_command_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("command").add_argument
    add("--host", type=values.host, metavar="N", help="run it on this host (1)")
    add("--timeout", type=values.timeout, metavar="TIME", help="show where it is then; exit 124")
    add("--server", metavar="'LINE'", help="run this on host2 first, and wait until it listens")
    add("--port", type=values.integer(1, 65535), metavar="N", help="on this TCP port (any)")
    add("--explain", action="store_true", help="say why each failed request or command failed")


def _add_cluster_options(parser: argparse.ArgumentParser, default: Config) -> None:
    add = parser.add_argument_group("cluster").add_argument
    naming = "of a cluster that stays up ($SEFA_CLUSTER, or default)"
    add("--name", type=values.cluster_name, help=naming)
    types = f"make each host an EC2 instance; other options override it: {', '.join(INSTANCES)}"
    add("--instance", type=values.word, choices=INSTANCES, metavar="TYPE", help=types)
    add("--type", type=values.word, choices=LINK_TYPES, help=f"link type ({default.link_type})")
    for name, low, high, meaning in (
        ("hosts", 1, 64, "number of hosts"),
        ("rails", 1, 32, "netdevs on each host, each with a device"),
        ("gpus", 0, 16, "stand-in GPUs on each host"),
        ("mtu", 1280, LARGEST_MTU, "MTU of those netdevs"),
    ):
        help_text = f"{meaning} ({getattr(default, name)})"
        add(f"--{name}", type=values.integer(low, high), metavar="N", help=help_text)
    add("--separate-rails", action="store_true", help="give each rail a network of its own")
    impair = "impair the network, each way (see tc-netem)"
    add("--netem", type=values.netem, metavar="'loss 1% ...'", help=impair)
    add("--segment", action="store_true", help="cut batches into packets before netem sees them")
    add("--ipv6", action="store_true", help="give the netdevs only IPv6 addresses")
    capture = "save what the hosts send (sets --segment)"
    add("--pcap", type=values.output_file, metavar="FILE", help=capture)


def _add_machine_options(parser: argparse.ArgumentParser, default: Config) -> None:
    add = parser.add_argument_group("machine").add_argument
    emulating = f"the CPU; if it is not yours, with Debian's programs ({default.arch.name})"
    add("--arch", type=values.architecture, metavar="amd64|arm64", help=emulating)
    kinds = "|".join((*kernels.NAMES, "RELEASE", "IMAGE"))
    usual = f"({default.kernel})"
    add("--kernel", type=values.name_or_path(kernels.NAMES), metavar=kinds, help=usual)
    kinds = "|".join((*roots.NAMES, "DIR"))
    add("--root", type=values.name_or_path(roots.NAMES), metavar=kinds, help="user space (yours)")
    sharing = "let writes there reach you, as those in the current directory do"
    add("--share", type=values.share, action="append", metavar="DIR", help=sharing)
    add("--cpus", type=values.integer(1, 64), metavar="N", help=f"({default.cpus})")
    add("--memory", type=values.memory, metavar="SIZE", help="(4G, or more with --instance)")
    add("--memlock", type=values.memlock, metavar="SIZE", help="limit on locked memory (none)")


def _add_device_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("devices").add_argument
    add("--profile", type=values.word, choices=PROFILES, help="the part, for --type efa (efa3)")
    features = f"for --type efa: {', '.join(FEATURES)}"
    add("--feature", type=_feature, action="append", metavar="NAME[=0|1]", help=features)
    add("--link-speed", type=values.link_speed, metavar="GBPS", help="what the port reports (100)")
    add(
        "--max-qp",
        type=values.integer(1, LARGEST_U32),
        metavar="N",
        help="same as --limit max_qp=N",
    )
    limits = f"{', '.join(LIMITS)}; for --type efa also {', '.join(EFA_LIMITS)}"
    add("--limit", type=_limit, action="append", metavar="NAME=N", help=limits)
    add("--shuffle", type=values.integer(0, LARGEST_U32), metavar="SEED", help="reorder messages")
    faults = ", ".join(f"{name} (0..{high})" for name, high in FAULTS.items())
    add("--fault", type=_fault, action="append", metavar="NAME=N", help=faults)
    add(
        "--give-up",
        type=values.give_up,
        metavar="TIME",
        help="fail requests when the peer is silent this long (925; 10 for --type efa)",
    )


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
        "netem": DEMO_NETEM if given.netem is None and is_demo else given.netem,
        # A batch would look like one huge packet.
        "segment": given.segment or bool(given.pcap),
        "memlock": None if given.memlock == values.UNLIMITED else given.memlock,
        "shares": tuple(given.share or ()),
        "live_files": True,
        "settings": _settings(given),
    }
    return Config.of(**{name: value for name, value in fields.items() if value is not None})


def _check_cluster(parser: argparse.ArgumentParser, config: Config, is_demo: bool) -> None:
    for option, names in (("profile", ["profile"]), ("feature", FEATURES), ("limit", EFA_LIMITS)):
        if config.link_type != "efa" and any(name in names for name, _ in config.settings):
            parser.error(f"this --{option} needs --type efa")
    if (config.settings or config.give_up) and config.link_type == "none":
        parser.error("--type none makes no device to apply the device options to")
    if config.hosts * config.rails > MOST_BRIDGE_PORTS and not config.separate_rails:
        parser.error(f"one network holds {MOST_BRIDGE_PORTS} NICs; give fewer --hosts or --rails")
    if is_demo and (config.link_type == "none" or config.hosts < 2):
        parser.error("the demo needs two hosts with devices; give a command after --")
    if len(config.shares) > MOST_SHARES:
        parser.error(f"give at most {MOST_SHARES} of --share; one may hold several directories")
    # Its programs need a loader in /lib64, which the guest takes from the caller's own root.
    if config.arch.is_foreign and config.arch == AMD64:
        parser.error("--arch amd64 needs an x86-64 machine; only arm64 can be emulated")
    if config.arch.is_foreign and not archive.is_debian():
        parser.error(f"--arch {config.arch.name} needs a Debian machine, or one with such a CPU")
    kernels.check(config.kernel, config.arch)
    roots.check(config.root, config.arch)


def _check_action(parser: argparse.ArgumentParser, given: argparse.Namespace, action: str) -> None:
    """Refuses the options and words that the action has no use for."""
    used = {name for name, value in vars(given).items() if value is not None and value is not False}
    used.remove("words")
    unwanted, reason = {
        "": (used & {"name"}, "is for start, exec, status and stop"),
        "start": (used & OF_A_COMMAND, "belongs to a command: give it to exec"),
        "exec": (used - OF_A_COMMAND - {"name", "explain"}, "shapes the cluster: give it to start"),
    }.get(action, (used - {"name"}, f"means nothing to {action}"))
    if unwanted:
        parser.error(f"--{min(unwanted).replace('_', '-')} {reason}")
    if given.words and action not in ("", "exec"):
        parser.error(f"{action} takes no command; use exec, or '-- {action}' for such a program")
    if not given.words and (action == "exec" or used & {"host", "server"}):
        parser.error(f"give {'the client' if given.server else 'a command'} after --")
    if given.server is not None and not given.server.strip():
        parser.error("--server is empty")
    if given.port and not given.server:
        parser.error("--port needs --server")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("sefa-run", USAGE, DESCRIPTION, allow_abbrev=False)
    default = Config(directory=Path("/"))
    _add_command_options(parser)
    _add_cluster_options(parser, default)
    _add_machine_options(parser, default)
    _add_device_options(parser)
    parser.add_argument("words", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    return parser


def _read(parser: argparse.ArgumentParser, arguments: list[str]) -> tuple[str, argparse.Namespace]:
    """Options may stand on both sides of the action and of its name. After -- all is a command."""
    given = parser.parse_args(arguments)

    def next_word() -> str:
        is_command = not given.words or "--" in arguments[: len(arguments) - len(given.words) + 1]
        return "" if is_command else str(given.words[0])

    action = next_word() if next_word() in ACTIONS else ""
    if action:
        parser.parse_args(given.words[1:], given)
    if action not in ("", "exec") and next_word() and not given.name:
        parser.parse_args([f"--name={given.words[0]}", *given.words[1:]], given)
    if given.words[:1] == ["--"]:
        del given.words[0]
    return action, given


def parse(arguments: list[str]) -> Options:
    """Checks all that it can, and writes nothing."""
    parser = _parser()
    action, given = _read(parser, arguments)
    _check_action(parser, given, action)
    try:
        name = given.name or (values.cluster_name(default_name()) if action else "")
        if action not in ("status", "stop"):
            os.getcwd()
    except FileNotFoundError:
        parser.error("the current directory has been removed")
    except argparse.ArgumentTypeError as error:
        parser.error(f"SEFA_CLUSTER: {error}")
    config = Config(directory=Path("/"))
    if action in ("", "start"):
        is_demo = not action and not given.words
        config = _config(given, is_demo)
        _check_cluster(parser, config, is_demo)
        if (given.host or 1) > config.hosts:
            parser.error(f"there is no host {given.host}; --hosts sets how many there are")
    command = Command(
        given.words,
        host=given.host or 1,
        timeout=given.timeout,
        explain=given.explain,
        server=given.server or "",
        port=given.port,
        leaves_processes=action == "exec",
    )
    return Options(action, name, bool(given.name), config, command, given.explain, given.pcap)
