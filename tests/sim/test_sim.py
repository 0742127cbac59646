# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The transport, in the simulator. `sefa-sim SEED` replays a failure."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from sefarun.paths import CHECKOUT


def simulate(program, first, count):
    command = [program, str(first), str(count)]
    return subprocess.run(command, capture_output=True, text=True, timeout=900, check=False)


def totals(result):
    assert result.returncode == 0, result.stderr
    words = result.stdout.split()
    return dict(zip(words[::2], map(int, words[1::2]), strict=True))


@pytest.mark.parametrize("count", [4000, pytest.param(50000, marks=pytest.mark.full)])
def test_every_request_completes_exactly_once(user_build, count):
    program = user_build / "bin/sefa-sim"
    with ThreadPoolExecutor() as pool:
        halves = pool.map(lambda first: totals(simulate(program, first, count)), (0, count))
        for found in halves:
            assert found["seeds"] == count
            kinds = ("succeeded", "refused", "failed", "resent", "sequels")
            assert min(found[kind] for kind in kinds) > count


def test_a_seed_replays(user_build):
    first, again, other = (totals(simulate(user_build / "bin/sefa-sim", s, 20)) for s in (5, 5, 6))
    assert first == again != other


def at_scale(user_build, pattern):
    """The clock is the simulator's, so the figures are the same on any machine."""
    command = [user_build / "bin/sefa-sim-scale", pattern]
    words = subprocess.check_output(command, text=True, timeout=600).split()
    return dict(zip(words[::2], map(float, words[1::2]), strict=True))


@pytest.mark.parametrize("pattern", ["incast", "incast-without-ecn"])
def test_an_incast_is_quick_and_fair(user_build, pattern):
    found = at_scale(user_build, pattern)
    assert 1 < found["time_over_ideal"] <= 1.2
    assert found["fairness"] >= 0.95


def test_an_all_to_all_fills_shallow_queues_without_overrunning_them(user_build):
    assert 1 < at_scale(user_build, "all-to-all")["time_over_ideal"] <= 1 / 0.9


@pytest.mark.full
def test_a_permutation_fills_a_multipath_fabric(user_build):
    assert 0.9 <= at_scale(user_build, "permutation")["mean_over_ideal_rate"] < 1


FAULTS = {
    "forgets decisions": ("inbound.c", "if (!is_decided(&c->in, id)) {", "{", "delivered twice"),
    "places again": ("assembly.c", "max(offset, assembly->filled)", "offset", "placed twice"),
    "ignores refusals": (
        "refusal.c",
        "srd_message_end(c, message, refusal->status);",
        "",
        "succeeded before",
    ),
    "never probes": ("timer.c", "\t\tprobe(c, now);", "c->probe.quiet_since = now;", "no cause"),
    "believes a stale ack": (
        "recovery.c",
        "le16_to_cpu(ack->delay_us) == U16_MAX",
        "0",
        "round trip is taken",
    ),
    "leaks": ("conn.c", "srd_schedule_trim(c);", "", "leaked|idle connection"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_broken_transport_is_caught(tmp_path, fault):
    name, right, wrong, complaint = FAULTS[fault]
    broken = shutil.copytree(CHECKOUT / "kernel/srd", tmp_path / "srd") / name
    assert right in broken.read_text()
    broken.write_text(broken.read_text().replace(right, wrong))
    sim = CHECKOUT / "tests/sim"
    includes = [f"-I{path}" for path in (tmp_path, sim, CHECKOUT / "include")]
    sources = [*sim.glob("*.c"), *broken.parent.glob("*.c")]
    subprocess.run(
        ["gcc", "-D_GNU_SOURCE", *includes, *sources, "-o", tmp_path / "sim"], check=True
    )
    result = simulate(tmp_path / "sim", 0, 3000)
    assert result.returncode == 1
    assert any(text in result.stderr for text in complaint.split("|")), result.stderr
