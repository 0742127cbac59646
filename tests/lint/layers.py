# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The order of the folders in the module and in the libfabric provider, and the check of it.

A file uses another if it includes it, or if its object leaves a symbol undefined that the other's
defines. A call upward goes through a table of operations, which is neither.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePath

from sefarun.shell import run


@dataclass(frozen=True)
class Layout:
    """Paths are relative to the top of the tree. In the rules, a folder has its subfolders too."""

    # Lowest first. A folder uses only lower ones: those in one string do not know each other.
    order: tuple[str, ...]
    # Any file may call what this header declares.
    interface: str = ""
    # (folder, other): the first uses nothing of the second but through the interface.
    apart: tuple[tuple[str, str], ...] = ()
    # (folder, header): the folder includes no other header from that header's folder.
    only_header: tuple[tuple[str, str], ...] = ()
    # (folder, pattern): what its code may not name.
    banned: tuple[tuple[str, str], ...] = ()

    def ranks(self) -> dict[str, int]:
        return {name: rank for rank, names in enumerate(self.order) for name in names.split()}


KERNEL = Layout(
    order=(
        ".",
        "srd net memory",
        "nic/base",
        "nic/objects",
        "nic/responder",
        "nic/link",
        "nic/requester",
        "nic",
        "driver/efa driver/pci",
        "driver",
        "tests",
    ),
    interface="host.h",
    apart=(("nic", "net"), ("nic", "memory")),
    only_header=(("driver", "nic/nic.h"),),
    banned=(("nic", r"\bsk_buff\w*|\bstruct\s+page\b"),),
)
PROVIDER = Layout(order=("base", "channel", "state", "protocol", "progress", "api"))

# <net/...> is Linux's own, although the module has a folder of that name.
INCLUDE = re.compile(r'^\s*#\s*include\s*(?:"|<(?!net/))([^">]+)', re.MULTILINE)
COMMENT_OR_STRING = re.compile(r'/\*.*?\*/|//[^\n]*|("(?:\\.|[^"\\\n])*")', re.DOTALL)


@dataclass(frozen=True, order=True)
class Use:
    user: PurePath
    used: PurePath
    # Empty for an include.
    symbol: str = ""

    def __str__(self) -> str:
        how = f"uses {self.symbol} of" if self.symbol else "includes"
        return f"{self.user} {how} {self.used}"


def _code(path: Path) -> str:
    return COMMENT_OR_STRING.sub(lambda found: found[1] or " ", path.read_text())


def sources(top: Path) -> list[PurePath]:
    """Without those that kbuild generates, and the one that only includes others."""
    found = (path.relative_to(top) for path in top.rglob("*.[ch]"))
    return sorted(name for name in found if not name.name.endswith((".mod.c", "data_path.c")))


def _includes(code: Mapping[PurePath, str]) -> Iterator[Use]:
    for user, text in code.items():
        for name in INCLUDE.findall(text):
            places = (PurePath(os.path.normpath(base / name)) for base in (user.parent, PurePath()))
            if used := next((place for place in places if place in code), None):
                yield Use(user, used)


def _calls(objects: Mapping[PurePath, Path]) -> Iterator[Use]:
    definers: dict[str, PurePath] = {}
    wanted: list[tuple[PurePath, str]] = []
    for source, built in objects.items():
        # gcc-nm also reads objects that were compiled for link-time optimisation.
        listing = run("gcc-nm", "--extern-only", "--portability", "--quiet", built)
        for symbol, kind, *_ in map(str.split, listing.splitlines()):
            if kind in "Uvw":
                wanted.append((source, symbol))
            else:
                definers[symbol] = source
    return (Use(user, definers[symbol], symbol) for user, symbol in wanted if symbol in definers)


def _objection(layout: Layout, use: Use) -> str:
    ranks, here, there = layout.ranks(), str(use.user.parent), str(use.used.parent)
    if here != there and ranks[there] >= ranks[here]:
        return f"{there}/ is not below {here}/"
    for folder, other in layout.apart:
        if use.user.is_relative_to(folder) and use.used.is_relative_to(other):
            return f"{folder}/ knows {other}/ only through {layout.interface}"
    for folder, header in layout.only_header:
        hidden = PurePath(header).parent
        is_hidden = use.used.is_relative_to(hidden) and use.used != PurePath(header)
        if use.user.is_relative_to(folder) and is_hidden and not use.symbol:
            return f"{folder}/ includes only {header} of {hidden}/"
    return ""


def _cycles(uses: list[Use]) -> Iterator[str]:
    """Of three or more modules in one folder. A module is x.c with x.h."""
    edges: dict[PurePath, dict[PurePath, Use]] = defaultdict(dict)
    for use in uses:
        user, used = use.user.with_suffix(""), use.used.with_suffix("")
        if user != used and user.parent == used.parent:
            edges[user].setdefault(used, use)
    reach = {module: set(used) for module, used in edges.items()}
    for middle in reach:
        for reached in reach.values():
            if middle in reached:
                reached |= reach[middle]
    groups = {tuple(sorted(m for m in reach[one] if one in reach.get(m, ()))) for one in reach}
    for group in sorted(group for group in groups if len(group) > 2):
        inside = (use for module in group for used, use in edges[module].items() if used in group)
        names = ", ".join(module.name for module in group)
        yield "\n    ".join([f"{group[0].parent}/ has a cycle: {names}", *map(str, inside)])


def check(layout: Layout, top: Path, objects: Mapping[PurePath, Path]) -> list[str]:
    """Returns what is wrong. The objects are keyed by their sources, which are relative to top."""
    code = {name: _code(top / name) for name in sources(top)}
    strays = {str(name.parent) for name in code} - set(layout.ranks())
    faults = [f"{folder}/ has sources, but no place in the order" for folder in sorted(strays)]
    for folder, pattern in layout.banned:
        for name in (name for name in code if name.is_relative_to(folder)):
            if found := re.search(pattern, code[name]):
                faults.append(f"{name} names {found[0]}, which {folder}/ may not")
    declared = set(re.findall(r"\w+", code.get(PurePath(layout.interface), "")))
    uses = sorted({*_includes(code), *_calls(objects)})
    for use in uses:
        is_placed = strays.isdisjoint((str(use.user.parent), str(use.used.parent)))
        if is_placed and use.symbol not in declared and (reason := _objection(layout, use)):
            faults.append(f"{use}: {reason}")
    return [*faults, *_cycles(uses)]
