# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""scripts/test --full --part."""

import subprocess

import pytest

from harness.full_parts import PARTS, part_of
from sefarun.paths import CHECKOUT


def collect(*arguments):
    command = [CHECKOUT / "scripts/test", "--collect-only", "-q", *arguments]
    return subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True, check=False)


def ids_of(*arguments):
    result = collect("--full", *arguments)
    assert result.returncode == 0, result.stdout + result.stderr
    return sorted(line for line in result.stdout.splitlines() if "::" in line)


def test_every_test_is_in_one_part_and_no_part_is_empty():
    everything = ids_of()
    assert {part_of(test) for test in everything} == set(PARTS)
    names = list(PARTS)
    halves = [ids_of(*(f"--part={name}" for name in names[start::2])) for start in (0, 1)]
    assert all(halves)
    assert sorted(halves[0] + halves[1]) == everything


def test_a_new_directory_has_a_part():
    assert part_of("tests/new/test_new.py::test_new") == "rest"


@pytest.mark.parametrize(
    ("arguments", "named"), [("--full --part verb", PARTS), ("--part VERBS", ["needs --full"])]
)
def test_a_wrong_choice_is_explained(arguments, named):
    result = collect(*arguments.split())
    assert result.returncode == pytest.ExitCode.USAGE_ERROR
    assert all(name in result.stderr for name in named)
