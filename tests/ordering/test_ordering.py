# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The barriers of shared rings and words, under the kernel's memory model. See README.md."""

import re
from pathlib import Path

import pytest

from sefarun import archive, packages
from sefarun.paths import CHECKOUT, cached
from sefarun.shell import run

pytestmark = [
    pytest.mark.full,
    pytest.mark.parametrize(
        "litmus", sorted(Path(__file__).parent.glob("*.litmus")), ids=lambda path: path.stem
    ),
]

QUOTE = re.compile(r"^\t// (\S+\.[ch]) (\w+): (.+)$", re.MULTILINE)
# Each barrier of a litmus test: its pattern, its weaker form, and how the source may spell it.
BARRIERS = [
    (r"smp_store_release\(", "WRITE_ONCE(*", "smp_store_release|__ATOMIC_RELEASE"),
    (r"smp_load_acquire\(", "READ_ONCE(*", "smp_load_acquire|__ATOMIC_ACQUIRE"),
    (r"smp_mb\(\);", "", r"smp_mb\(|__atomic_thread_fence\(__ATOMIC_SEQ_CST"),
    (r"cmpxchg_release", "cmpxchg_relaxed", "__atomic_compare_exchange_n.*__ATOMIC_RELEASE"),
    (
        r"(\w+) = cmpxchg_relaxed\((\w+), (\w+), (\w+)\);",
        r"\1 = READ_ONCE(*\2); if (\1 == \3) WRITE_ONCE(*\2, \4);",
        "__atomic_compare_exchange_n",
    ),
    (r"(?s)spin_lock\(\w+\);(.*?)spin_unlock\(\w+\);", r"\1", "spin_lock"),
]


def definition(path, name):
    """A function or a macro, with each run of white space as one space."""
    function = rf"^\w[^\n;]*\b{name}\([^;{{]*\)\n\{{$.*?^\}}"
    macro = rf"^#define {name}\(.*?[^\\]$"
    found = re.search(f"{function}|{macro}", (CHECKOUT / path).read_text(), re.M | re.S)
    assert found, f"{path} has no {name}"
    return " ".join(found[0].split())


def test_the_source_has_the_quoted_lines_in_order(litmus):
    assert QUOTE.search(litmus.read_text())
    for thread in re.split(r"^P\d", litmus.read_text(), flags=re.MULTILINE):
        rest = {}
        for path, name, line in QUOTE.findall(thread):
            text = rest.get((path, name), definition(path, name))
            _, found, rest[path, name] = text.partition(line)
            assert found, f"{name} in {path} has changed at '{line}': revise {litmus.name}"


def test_each_barrier_is_in_the_line_that_it_quotes(litmus):
    text = litmus.read_text()
    # Comments are blanked, so that a barrier in a quote is not taken for one of the test's.
    code = re.sub("//.*", lambda comment: " " * len(comment[0]), text)
    for pattern, _, spelling in BARRIERS:
        for barrier in re.finditer(pattern, code):
            above = text[: barrier.start()].splitlines()[-2]
            quoted = QUOTE.match(above) and re.search(spelling, above)
            assert quoted or above.startswith("\t// The application"), barrier[0]


@pytest.fixture(scope="session")
def herd(tmp_path_factory):
    """Gives whether a test's bad outcome, or a data race, is possible: two booleans."""
    root = cached("herd", lambda path: archive.unpack(packages.listed("herd"), path, "sid"))
    source = cached(
        "memory-model", lambda path: archive.unpack_linux("6.12", path, "tools/memory-model")
    )
    model = source / "linux-source-6.12/tools/memory-model"
    # It needs a later C library than the machine's.
    loader = next(root.glob("usr/lib/*/ld-linux*"))
    library = next(root.glob("usr/**/stdlib.cat")).parent
    command = [loader, "--library-path", loader.parent, root / "usr/bin/herd7"]
    command += ["-set-libdir", library, "-conf", "linux-kernel.cfg"]
    file = tmp_path_factory.mktemp("herd") / "test.litmus"

    def judge(text):
        file.write_text(text)
        output = run(*command, file, cwd=model)
        counts = re.search(r"^Observation \S+ \w+ (\d+) (\d+)$", output, re.MULTILINE)
        assert counts, output
        assert int(counts[2]), f"no execution has the good outcome:\n{output}"
        return int(counts[1]) > 0, "Flag " in output

    return judge


def program(litmus):
    return re.sub(r"\t*//.*\n", "", litmus.read_text()).lstrip()


def test_the_bad_outcome_is_forbidden(litmus, herd):
    assert herd(program(litmus)) == (False, False)


def test_the_bad_outcome_is_allowed_if_any_barrier_is_weakened(litmus, herd):
    text = program(litmus)
    variants = [
        text[: barrier.start()] + barrier.expand(weaker) + text[barrier.end() :]
        for pattern, weaker, _ in BARRIERS
        for barrier in re.finditer(pattern, text)
    ]
    assert len(variants) >= 2
    for variant in variants:
        is_allowed, _ = herd(variant)
        assert is_allowed, variant
