# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Reads the values of options as people type them. A refusal says what would do."""

import difflib
import os
import re
import shutil
from argparse import ArgumentTypeError
from collections.abc import Callable, Collection
from fractions import Fraction
from pathlib import Path

from .architectures import SPELLINGS, Arch
from .shell import SYSTEM_PATH, run

NUMBER = r"(?:[0-9]{1,20}(?:\.[0-9]{0,15})?|\.[0-9]{1,15})"
LARGEST_SIZE = 2**63 - 1
SMALLEST_MEMORY = 256 << 20
UNLIMITED = -1
HIGHEST_GBPS = 1600
MEGABITS = {"m": 1, "g": 10**3, "t": 10**6}
LONGEST_GIVE_UP = 86400
LONGEST_TIMEOUT = 10**9
TIME_UNITS = {
    **dict.fromkeys(("ms", "msec"), Fraction(1, 1000)),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), Fraction(1)),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), Fraction(60)),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), Fraction(3600)),
    **dict.fromkeys(("d", "day", "days"), Fraction(86400)),
}
NETEM_WORDS = (
    *("limit", "delay", "latency", "distribution", "corrupt", "duplicate", "loss", "drop"),
    *("random", "state", "gemodel", "ecn", "reorder", "gap", "rate", "slot", "packets", "bytes"),
    "seed",
)
# A share is mounted over its directory, and the guest has files of its own in these.
GUESTS_OWN = ("/dev/pts", "/etc", "/proc", "/run/sefa", "/sys", "/usr/bin", "/usr/lib/modules")


def word(text: str) -> str:
    return text.strip().lower()


def name_or_path(names: Collection[str]) -> Callable[[str], str]:
    def parse_name_or_path(text: str) -> str:
        is_name = word(text) in names and not os.path.exists(text)
        return word(text) if is_name else os.path.expanduser(text)

    return parse_name_or_path


def architecture(text: str) -> Arch:
    """Also as Docker's --platform has it."""
    if not (found := SPELLINGS.get(word(text).removeprefix("linux/"))):
        raise ArgumentTypeError(f"'{text}' is neither arm64 (aarch64) nor amd64 (x86_64)")
    return found


def integer(low: int, high: int) -> Callable[[str], int]:
    def parse_integer(text: str) -> int:
        if not re.fullmatch("[0-9]{1,20}", text.strip()) or not low <= int(text) <= high:
            raise ArgumentTypeError(f"'{text}' is not a number from {low} to {high}")
        return int(text)

    return parse_integer


def host(text: str) -> int:
    if not (found := re.fullmatch("(?:host)?([1-9][0-9]?)", word(text))):
        raise ArgumentTypeError(f"'{text}' is not a host such as 2 or host2")
    return int(found[1])


def cluster_name(text: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,59}", text):
        raise ArgumentTypeError(
            f"'{text}' is not a name of up to 60 letters, digits, '_', '.' and '-', "
            "with one of the first three at its start"
        )
    return text


def size(text: str) -> int:
    found = re.fullmatch(rf"({NUMBER}) *(?:([kmgt])i?)?b?", word(text))
    if not found or (not found[2] and Fraction(found[1]).denominator != 1):
        raise ArgumentTypeError(f"'{text}' is not a size such as 64K, 8M or 1.5G")
    count = int(Fraction(found[1]) * 1024 ** " kmgt".index(found[2] or " "))
    if count > LARGEST_SIZE:
        raise ArgumentTypeError(f"'{text}' is too large: a size must be below 8388608T")
    return count


def memory(text: str) -> int:
    if size(text) < SMALLEST_MEMORY:
        unit = "; a number without K, M or G is bytes" if text.strip().isdigit() else ""
        raise ArgumentTypeError(f"'{text}' is less than {SMALLEST_MEMORY >> 20}M{unit}")
    return size(text)


def memlock(text: str) -> int:
    """Also as ulimit, Docker and systemd spell no limit."""
    return UNLIMITED if word(text) in ("unlimited", "-1", "infinity") else size(text)


def _seconds(text: str) -> Fraction:
    if re.fullmatch(rf"\+?{NUMBER}(e[+-]?[0-9]{{1,2}})?", word(text)):
        return Fraction(word(text))
    # Splitting leaves what lies between the terms, and each term's number and unit.
    pieces = re.split(rf"({NUMBER}) *([a-z]+) *", word(text))
    between, numbers, units = pieces[::3], pieces[1::3], pieces[2::3]
    if any(between) or not units or not set(units) <= set(TIME_UNITS):
        raise ArgumentTypeError(f"'{text}' is not a time such as 90, 90s, 15m or 1h30m")
    terms = zip(numbers, units, strict=True)
    return sum((Fraction(number) * TIME_UNITS[unit] for number, unit in terms), Fraction())


def timeout(text: str) -> float:
    if not 0 < _seconds(text) < LONGEST_TIMEOUT:
        raise ArgumentTypeError(f"'{text}' is not a time above 0 and below 31 years")
    return float(_seconds(text))


def give_up(text: str) -> int:
    seconds = _seconds(text)
    if seconds.denominator != 1 or not 1 <= seconds <= LONGEST_GIVE_UP:
        raise ArgumentTypeError(
            f"'{text}' is not a whole number of seconds from 1 to {LONGEST_GIVE_UP}"
        )
    return int(seconds)


def link_speed(text: str) -> int:
    found = re.fullmatch(rf"({NUMBER}) *(?:([mgt])(?:b|bit)?(?:ps|/s)?)?", word(text))
    gbps = Fraction(found[1]) * MEGABITS[found[2] or "g"] / 1000 if found else Fraction()
    if gbps % 1 or not 1 <= gbps <= HIGHEST_GBPS:
        raise ArgumentTypeError(
            f"'{text}' is not a whole number of Gb/s from 1 to {HIGHEST_GBPS}, such as 200 or 200G"
        )
    return int(gbps)


def _ask_tc(words: list[str]) -> None:
    """tc reads all its arguments before it looks for the netdev, and none can have this name."""
    if tc := shutil.which("tc", path=SYSTEM_PATH):
        answer = run(tc, "qdisc", "add", "dev", "no/such", "root", "netem", *words, check=False)
        if "no/such" not in answer and "netlink" not in answer:
            reason = answer.partition("\n")[0].partition("Usage:")[0] or "a value is missing"
            raise ArgumentTypeError(f"tc refuses '{' '.join(words)}': {reason}; see tc-netem(8)")


def netem(text: str) -> str:
    """tc would take a slip, such as "los" or "d", for the first keyword that begins so."""
    joined = re.sub(r"(?<=[0-9]) +(?=%|([mu]?s|[kmg]?bit)\b)", "", text, flags=re.IGNORECASE)
    words = re.sub("=|,(?![0-9])", " ", joined).split()
    for place, given in enumerate(words):
        if not given[0].isalpha() or words[place - 1 : place] == ["distribution"]:
            continue
        words[place] = given.lower()
        if words[place] not in NETEM_WORDS:
            close = difflib.get_close_matches(words[place], NETEM_WORDS, 1)
            advice = f"did you mean '{close[0]}'?" if close else f"use {', '.join(NETEM_WORDS)}"
            raise ArgumentTypeError(f"netem has no '{given}'; {advice}")
    if words:
        _ask_tc(words)
    return " ".join(words)


def share(text: str) -> Path:
    path = Path(os.path.realpath(os.path.expanduser(text)))
    if not text or not path.is_dir():
        lack = "is not a directory" if path.exists() else "does not exist"
        raise ArgumentTypeError(f"'{text}' {lack}")
    if any(Path(own).is_relative_to(path) for own in GUESTS_OWN):
        raise ArgumentTypeError(f"the guest needs its own '{path}'; share a directory below it")
    if not os.access(path, os.R_OK | os.W_OK | os.X_OK):
        raise ArgumentTypeError(f"you may not write in '{text}'")
    return path


def output_file(text: str) -> Path:
    """Checks that it could be written, and leaves it as it is."""
    path = Path(os.path.expanduser(text)).absolute()
    if path.is_dir():
        raise ArgumentTypeError(f"cannot write '{text}': it is a directory")
    if not path.parent.is_dir():
        raise ArgumentTypeError(f"cannot write '{text}': there is no directory {path.parent}")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise ArgumentTypeError(f"cannot write '{text}': permission denied")
    return path
