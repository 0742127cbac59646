# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The NIC and the transport as a user program, under sanitizers; see README.md."""

import itertools
import os
import re
import shutil
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from sefarun.paths import CHECKOUT
from sefarun.shell import cpu_count

HERE = Path(__file__).parent
COMPILE = ["clang", "-g", "-O1", "-fno-omit-frame-pointer", "-fno-sanitize-recover=all"]
COMPILE += ["-fno-strict-aliasing", "-fno-strict-overflow", "-D_GNU_SOURCE", "-DSHIM_THREADS=1"]
SANITIZERS = {"tsan": "thread", "asan": "address,undefined"}
OPTIONS = {"TSAN_OPTIONS": "halt_on_error=1", "ASAN_OPTIONS": "detect_leaks=1:handle_abort=1"}
REQUESTS = 20000


def build(directory, sanitizer, kernel=CHECKOUT / "kernel"):
    compiler = [*COMPILE, f"-fsanitize={SANITIZERS[sanitizer]}"]
    includes = [f"-I{path}" for path in (HERE, HERE / "shim", kernel, CHECKOUT / "include")]
    sources = [*HERE.rglob("*.c"), *kernel.glob("nic/**/*.c"), *kernel.glob("srd/*.c")]
    objects = [directory / f"{number}.o" for number in range(len(sources))]

    def compile_one(source, output):
        options = [*includes, "-include", "prelude.h", "-c", source, "-o", output]
        subprocess.run([*compiler, *options], check=True)

    with ThreadPoolExecutor(cpu_count()) as pool:
        list(pool.map(compile_one, sources, objects))
    subprocess.run([*compiler, *objects, "-o", directory / "stress"], check=True)
    return directory / "stress"


def run(program, *arguments):
    # The sanitizers of clang 14 cannot place their shadow memory under every random layout.
    command = ["setarch", "-R", program, *map(str, arguments)]
    env = {**os.environ, **OPTIONS}
    return subprocess.run(
        command, env=env, capture_output=True, text=True, timeout=300, check=False
    )


def counts_of(result):
    command = " ".join(map(str, result.args))
    assert (result.returncode, result.stderr) == (0, ""), f"{command}\n{result.stderr[:12000]}"
    return {name: int(count) for name, count in map(str.split, result.stdout.splitlines())}


@pytest.fixture(scope="module", params=SANITIZERS)
def stress(request, tmp_path_factory):
    return build(tmp_path_factory.mktemp(request.param), request.param)


def stress_until(stress, is_done):
    totals = Counter()
    for seed in itertools.count(1):
        totals.update(counts_of(run(stress, seed, REQUESTS)))
        if is_done(seed):
            break
    print(f"{seed} seeds: {dict(totals)}")
    # Every kind of work and of damage happened, and most was traffic that arrived.
    assert [name for name, count in totals.items() if not count] == []
    assert min(totals[name] for name in ("receives", "writes", "reads")) > seed * REQUESTS / 20


def test_random_damage_breaks_no_rule(stress, minutes):
    end = time.monotonic() + 60 * minutes
    stress_until(stress, lambda seed: seed >= 2 and time.monotonic() >= end)


@pytest.mark.full
def test_many_seeds_break_no_rule(stress):
    stress_until(stress, lambda seed: seed == 25)


def test_every_request_succeeds_on_a_bad_wire(stress):
    counts = counts_of(run(stress, 1, 5000, "calm"))
    succeeded = ("sends", "datagrams", "writes", "reads", "writes_read_back")
    assert sum(counts[name] for name in succeeded) == 5000
    assert min(counts[name] for name in (*succeeded, "retransmits", "same_host_requests")) > 0
    assert counts["stripes_joined"] > 0


def test_only_posts_from_several_cpus_stripe_a_connection(stress):
    result = run(stress, "crowd")
    assert (result.returncode, result.stderr) == (0, "")


# What the program says without a fix, and the mutations that take the fix out.
RACES = {
    "a_send_against_a_flushed_receive": (
        "succeeded, and never arrived|ThreadSanitizer: data race.*sefa_inbound_unstage",
        (
            "kernel/nic/link/receive.c",
            "srd_placed(&peer->conn, rx->now, rx->scratch->placements, count);\n\t\tleave_qps(rx);",
            "leave_qps(rx);\n\t\tsrd_placed(&peer->conn, rx->now, rx->scratch->placements, count);",
        ),
    ),
    "a_staged_send_against_a_deregistered_receive": (
        "succeeded, and never arrived",
        (
            "kernel/srd/receive.c",
            "srd_inbound_fail(c, &inbound->state, status);",
            "inbound->state.assembly.status = status, srd_table_remove(&c->in.open, "
            "&inbound->state.entry);",
        ),
    ),
    "a_same_host_send_against_a_flushed_receive": (
        "succeeded, and never arrived",
        ("kernel/nic/requester/local.c", "status = status ?: SEFA_STATUS_REMOTE_BAD_QP;", ";"),
    ),
    "the_rnr_timer_in_a_destroyed_qp": (
        "freed with a timer|ThreadSanitizer.*(retry_timer|shim_queue)",
        ("kernel/nic/requester/control.c", "hrtimer_cancel(&sq->timer);", ""),
        (
            "kernel/nic/requester/control.c",
            "cancel_all(qp, ANY_AH);",
            "cancel_all(qp, ANY_AH); hrtimer_cancel(&sq->timer);",
        ),
    ),
    "two_tasks_in_one_cpus_scratch": (
        "ThreadSanitizer: data race.*(sefa_receive|sefa_peer_transmit)",
        (
            "kernel/nic/base/scratch.h",
            "this_cpu_xchg(scratch->slots->piece, NULL)",
            "raw_cpu_ptr(scratch->slots)->piece",
        ),
        (
            "kernel/nic/base/scratch.h",
            "this_cpu_cmpxchg(scratch->slots->piece, NULL, piece)",
            "0",
        ),
    ),
    "a_post_against_the_move_to_err": (
        "a QP in ERR never completed",
        (
            "kernel/nic/qp.c",
            "{ SEFA_IN_KICK, SEFA_READ_WORD }",
            "{ SEFA_IN_KICK, SEFA_READ_NOTHING }",
        ),
    ),
}


# The same for rules that one thread can break alone.
MISTAKES = {
    "a_missing_lock": (
        r"(peer|transport|account)\.[ch]:\d+: assertion failed.*owner",
        (
            "kernel/nic/link/peer.c",
            "spin_lock_bh(&peer->lock);\n\tsrd_conn_close(",
            "spin_lock_bh(&peer->lock); spin_unlock(&peer->lock); srd_conn_close(",
        ),
    ),
    "sleeping_in_softirq": (
        "assertion failed: !shim_task.rcu_depth",
        ("kernel/nic/responder/admit.c", "*response), GFP_ATOMIC", "*response), GFP_KERNEL"),
    ),
    "a_leak": (
        "LeakSanitizer.*sefa_route_refresh",
        ("kernel/nic/link/peer.c", "sefa_route_release(&peer->route);", ""),
    ),
}


def assert_found(directory, sanitizer, complaint, *mutations):
    shutil.copytree(CHECKOUT / "kernel", directory / "kernel")
    for name, right, wrong in mutations:
        (directory / name).write_text((directory / name).read_text().replace(right, wrong))
    program = build(directory, sanitizer, directory / "kernel")
    for seed in range(1, 101):
        if (result := run(program, seed, REQUESTS)).returncode:
            break
    print(f"seed {seed}: {result.stderr[:200]}")
    assert re.search(complaint, result.stderr, re.DOTALL), result.stderr[:12000]


@pytest.mark.full
@pytest.mark.parametrize("race", RACES)
def test_a_race_is_found_without_its_fix(tmp_path, race):
    assert_found(tmp_path, "tsan", *RACES[race])


@pytest.mark.full
@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_is_found(tmp_path, mistake):
    assert_found(tmp_path, "asan", *MISTAKES[mistake])


def test_the_benchmark_gives_every_figure(user_build):
    output = subprocess.check_output([user_build / "bin/sefa-engine-bench"], text=True)
    lines = map(str.split, output.splitlines())
    figures = {(case, figure): value for case, figure, value, _ in lines}
    assert len({case for case, _ in figures}) == 10
    assert ("ping-8", "lock-longest") in figures
    # Both depend on whether the two threads have a CPU each.
    may_be_0 = ("lock-wait", "striped")
    assert min(float(value) for key, value in figures.items() if key[1] not in may_be_0) > 0
