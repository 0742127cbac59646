# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The command line of scripts/bench."""

import argparse
import contextlib
import fnmatch
import json
import re
import shutil
import signal
from dataclasses import asdict
from pathlib import Path

from sefarun import build, kernels, packages, parts
from sefarun.config import Config, usual_kernel
from sefarun.shell import Failure, say

from . import engine, plot, table
from .cases import CASES, USUAL_CASES, Case
from .real import RealHosts
from .rows import Row, measure
from .testbed import Testbed
from .virtual import OneVm, TwoVms


def _labelled_module(text: str) -> tuple[str, Path]:
    label, _, path = text.partition("=")
    if not label or not path:
        raise argparse.ArgumentTypeError(f"'{text}' is not LABEL=PATH.ko")
    if not Path(path).is_file():
        raise argparse.ArgumentTypeError(f"there is no file {path}")
    return label, Path(path).resolve()


def _add_module_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    add(
        "--module",
        type=_labelled_module,
        action="append",
        default=[],
        metavar="LABEL=PATH.ko",
        help="measure this build of the module; repeat it to compare the first with others",
    )
    add("--save-module", type=Path, metavar="PATH.ko", help="only build one, for --module")


def _cases_named(word: str, names: list[str]) -> list[str]:
    """The case of that name, or else those that match it as a pattern or begin with it."""
    word = word.lower()
    return fnmatch.filter(names, word) or fnmatch.filter(names, f"{word}-*")


def _parse() -> argparse.Namespace:
    names = [engine.NAME, *(case.name for case in CASES)]
    parser = argparse.ArgumentParser(prog="bench", description="Measures sefa beside its peers.")
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help=f"of {', '.join(names)} (all but av-*)")
    add("--repeat", type=int, default=5, metavar="N", help="runs of each (5)")
    add("--no-peers", action="store_true", help="measure only ours")
    add("--json", type=Path, metavar="FILE", help="also write every sample here")
    add("--plots", type=Path, metavar="DIR", help="draw the case 'sizes' as two SVG files here")
    add("--kernel", default=usual_kernel(), help="as for sefa-run")
    add("--root", default=Config.root, help="as for sefa-run")
    where = parser.add_mutually_exclusive_group().add_argument
    where("--two-vms", action="store_true", help="over virtio-net, rather than veth")
    where("--hosts", nargs=2, metavar="HOST", help="between real hosts, by ssh")
    add("--netdev", default="eth0", help="of the real hosts (eth0)")
    _add_module_options(parser)
    given = parser.parse_args()
    if given.module and (given.hosts or engine.NAME in given.cases):
        parser.error(f"--module needs a VM, which --hosts and the case '{engine.NAME}' do not use")
    if len(dict(given.module)) < len(given.module):
        parser.error("each --module needs a label of its own")
    if not given.cases:
        native = [] if given.module or given.hosts or given.two_vms else [engine.NAME]
        given.cases = [*native, *(case.name for case in USUAL_CASES)]
    matches = {word: _cases_named(word, names) for word in given.cases}
    if unknown := [word for word, found in matches.items() if not found]:
        parser.error(f"there is no case {unknown[0]}; choose from {', '.join(names)}")
    given.cases = [name for found in matches.values() for name in found]
    if given.repeat < 1:
        parser.error("--repeat must be at least 1")
    if not re.fullmatch(r"[\w.-]+", given.netdev):
        parser.error(f"'{given.netdev}' is not the name of a netdev")
    if given.plots and "sizes" not in given.cases:
        parser.error("--plots needs the case 'sizes'")
    for directory in (given.plots, given.json and given.json.parent):
        if directory and not directory.is_dir():
            parser.error(f"there is no directory {directory}")
    return given


def _open_testbed(given: argparse.Namespace, cases: list[Case]) -> Testbed:
    if given.hosts:
        return RealHosts(given.hosts, given.netdev)
    # A running guest does not see changes to the files that it has looked at.
    for root in {case.setting.root or given.root for case in cases}:
        parts.prepare(Config(kernel=given.kernel, root=root))
    with_siw = any("siw" in case.contenders for case in cases)
    return (TwoVms if given.two_vms else OneVm)(
        Config(kernel=given.kernel, root=given.root), with_siw
    )


def _print_table(description: str, header: str, repeats: int) -> None:
    print(f"{description}. The median of {repeats}, and the range.\n\n{header}", flush=True)


def _write_json(path: Path | None, description: str, rows: list[Row]) -> None:
    if path:
        report = {"testbed": description, "rows": [asdict(row) for row in rows]}
        path.write_text(json.dumps(report, indent=1) + "\n")


def _run(given: argparse.Namespace, cases: list[Case]) -> list[Row]:
    rows: list[Row] = []
    if engine.NAME in given.cases:
        description = "The engine as a user program"
        rows = engine.measure(given.repeat)
        _print_table(description, table.ENGINE_HEADER, given.repeat)
        print(*table.engine_lines(rows), "", sep="\n", flush=True)
        _write_json(given.json, description, rows)
    if not cases:
        return rows
    with contextlib.closing(_open_testbed(given, cases)) as bed:
        description = bed.describe()
        _print_table(description, table.HEADER, given.repeat)
        for case in cases:
            measured = measure(bed, case, given.repeat)
            print("\n".join(table.lines(case, measured)), flush=True)
            rows += measured
            _write_json(given.json, description, rows)
    if given.plots and (sized := [row for row in rows if row.size and row.case == "sizes"]):
        plot.draw(given.plots, sized)
    return rows


def _chosen_cases(given: argparse.Namespace) -> list[Case]:
    cases = [case for case in CASES if case.name in given.cases]
    if given.no_peers:
        cases = [case.without_peers() for case in cases]
    return [case.on_modules(dict(given.module)) for case in cases] if given.module else cases


def _save_module(kernel: str, destination: Path) -> None:
    packages.require("run")
    shutil.copy(build.module(kernels.find(kernel)) / "extra/sefa.ko", destination)


def main() -> int:
    """Fails if sefa does, but not for a peer or a missed target."""
    given = _parse()
    cases = _chosen_cases(given)
    try:
        if given.save_module:
            _save_module(given.kernel, given.save_module)
            return 0
        rows = _run(given, cases)
    except (Failure, OSError) as failure:
        say(str(failure))
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    # The rows of a contender's sizes share one failure.
    failed = {(r.case, r.contender): r.failure for r in rows if r.failure and not r.unavailable}
    for (case_name, name), reason in failed.items():
        say(f"{case_name}: {name} failed: {reason}")
    ours = {(c.name, name) for c in cases for name, who in c.contenders.items() if who.needs_module}
    return int(not ours.isdisjoint(failed))
