# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The command line of scripts/bench."""

import argparse
import json
import re
import signal
from dataclasses import asdict
from pathlib import Path

from sefarun import parts
from sefarun.config import Config
from sefarun.shell import Failure, say

from . import plot, table
from .cases import CASES, USUAL_CASES, Case
from .real import RealHosts
from .rows import Row, measure
from .testbed import Testbed
from .virtual import OneVm, TwoVms


def _parse() -> argparse.Namespace:
    names = [case.name for case in CASES]
    parser = argparse.ArgumentParser(prog="bench", description="Measures sefa beside its peers.")
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help=f"of {', '.join(names)} (all but av-*)")
    add("--repeat", type=int, default=5, metavar="N", help="runs of each (5)")
    add("--json", type=Path, metavar="FILE", help="also write every sample here")
    add("--plots", type=Path, metavar="DIR", help="draw the case 'sizes' as two SVG files here")
    add("--kernel", default=Config.kernel, help="as for sefa-run")
    add("--root", default=Config.root, help="as for sefa-run")
    where = parser.add_mutually_exclusive_group().add_argument
    where("--two-vms", action="store_true", help="over virtio-net, rather than veth")
    where("--hosts", nargs=2, metavar="HOST", help="between real hosts, by ssh")
    add("--netdev", default="eth0", help="of the real hosts (eth0)")
    given = parser.parse_args()
    if unknown := set(given.cases) - set(names):
        parser.error(f"there is no case {min(unknown)}; choose from {', '.join(names)}")
    if given.repeat < 1:
        parser.error("--repeat must be at least 1")
    if not re.fullmatch(r"[\w.-]+", given.netdev):
        parser.error(f"'{given.netdev}' is not the name of a netdev")
    if given.plots and given.cases and "sizes" not in given.cases:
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


def _run(given: argparse.Namespace, cases: list[Case], rows: list[Row]) -> None:
    bed = _open_testbed(given, cases)
    try:
        description = bed.describe()
        print(f"{description}. The median of {given.repeat}, and the range.\n\n{table.HEADER}")
        for case in cases:
            measured = measure(bed, case, given.repeat)
            print("\n".join(table.lines(case, measured)), flush=True)
            rows += measured
            if given.json:
                report = {"testbed": description, "rows": [asdict(row) for row in rows]}
                given.json.write_text(json.dumps(report, indent=1) + "\n")
    finally:
        bed.close()
    if given.plots and (sized := [row for row in rows if row.size]):
        plot.draw(given.plots, sized)


def main() -> int:
    """Fails if sefa does, but not for a peer or a missed target."""
    given = _parse()
    cases = [case for case in CASES if case.name in given.cases] or list(USUAL_CASES)
    rows: list[Row] = []
    try:
        _run(given, cases, rows)
    except (Failure, OSError) as failure:
        say(str(failure))
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    failed = [row for row in rows if row.failure and not row.unavailable]
    for row in failed:
        say(f"{row.case}: {row.contender} failed: {row.failure}")
    link_types = {(c.name, n): who.link_type for c in cases for n, who in c.contenders.items()}
    return int(any(link_types[row.case, row.contender] in ("sefa", "efa") for row in failed))
