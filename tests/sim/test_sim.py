# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The transport, in the simulator. `sefa-sim SEED` replays a failure."""

import functools
import re
import statistics
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from sefarun.paths import CHECKOUT

HERE = Path(__file__).parent
STORIES = [
    name
    for path in sorted(HERE.glob("stories/*.c"))
    for name in re.findall(r"^STORY\((\w+)\)", path.read_text(), re.MULTILINE)
]


def simulate(program, *arguments):
    command = [program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=1800, check=False)


def totals(result):
    assert result.returncode == 0, result.stderr
    words = result.stdout.split()
    return dict(zip(words[::2], map(int, words[1::2]), strict=True))


@pytest.mark.parametrize("count", [3000, pytest.param(50000, marks=pytest.mark.full)])
def test_every_request_completes_exactly_once(user_build, count):
    program = user_build / "bin/sefa-sim"
    with ThreadPoolExecutor() as pool:
        halves = pool.map(lambda first: totals(simulate(program, first, count)), (0, count))
        for found in halves:
            assert found["seeds"] == count
            kinds = ("succeeded", "refused", "failed", "resent", "coalesced")
            assert min(found[kind] for kind in kinds) > count
            assert found["given_up"] > count / 50


@pytest.mark.parametrize("count", [20, pytest.param(500, marks=pytest.mark.full)])
@pytest.mark.parametrize("story", STORIES)
def test_a_story(user_build, story, count):
    found = totals(simulate(user_build / "bin/sefa-sim", story, 0, count))
    assert found["succeeded"] + found["failed"] >= found["seeds"] == count


def test_a_seed_replays(user_build):
    first, again, other = (totals(simulate(user_build / "bin/sefa-sim", s, 20)) for s in (5, 5, 6))
    assert first == again != other


def measure(command, seeds):
    """Each figure's values. The clock is the simulator's, so they are the same on any machine."""
    figures = {}
    for seed in range(seeds):
        words = subprocess.check_output([*command, str(seed)], text=True, timeout=600).split()
        for name, value in zip(words[::2], words[1::2], strict=True):
            figures.setdefault(name, []).append(float(value))
    return figures


def at_scale(user_build, pattern, seeds):
    return measure([user_build / "bin/sefa-sim-scale", pattern], seeds)


def in_a_pair(user_build, arguments, seeds):
    return measure([user_build / "bin/sefa-sim-pair", *arguments.split()], seeds)


@pytest.mark.parametrize(("pattern", "least_fair"), [("incast", 0.99), ("incast-without-ecn", 0.9)])
def test_an_incast_is_quick_and_fair(user_build, pattern, least_fair):
    found = at_scale(user_build, pattern, 20)
    assert all(1 < time <= 1.1 for time in found["time_over_ideal"])
    assert statistics.median(found["fairness"]) >= 0.95
    assert min(found["fairness"]) >= least_fair


def test_an_all_to_all_fills_shallow_queues_without_overrunning_them(user_build):
    times = at_scale(user_build, "all-to-all", 20)["time_over_ideal"]
    assert all(1 < time <= 1.15 for time in times)
    assert statistics.mean(times) <= 1 / 0.9


@pytest.mark.full
def test_a_permutation_fills_a_multipath_fabric(user_build):
    rates = at_scale(user_build, "permutation", 3)["mean_over_ideal_rate"]
    assert all(0.9 <= rate < 1 for rate in rates)


@pytest.mark.parametrize("network", ["100g", "100g-mtu-1500", "100g-batch-loss"])
@pytest.mark.parametrize("cpu", ["fast", "slow-receiver", "emulated"])
def test_a_busy_cpu_gets_full_batches(user_build, network, cpu):
    assert min(in_a_pair(user_build, f"stream {network} {cpu}", 3)["batch_bytes"]) > 56000


@pytest.mark.parametrize("cpu", ["fast", "emulated"])
def test_a_new_connection_sends_full_batches(user_build, cpu):
    assert min(in_a_pair(user_build, f"first-64k 100g {cpu}", 3)["batch_bytes"]) == 32768
    assert min(in_a_pair(user_build, f"first-1m 100g {cpu}", 3)["batch_bytes"]) > 56000


# In MB/s, start included: at 10 Gb/s with 1 KiB, with longer messages, and on a noisy CPU with
# each. That CPU can do 150. At 100 ms, TCP's usual buffer of 4 MiB allows 42.
LONG_PATHS = {
    "2ms": (1000, 1150, 115, 140),
    "2ms-loss": (900, 1150, 105, 115),
    "20ms": (280, 900, 115, 140),
    "20ms-loss": (180, 850, 100, 130),
    "100ms": (58, 430, 54, 120),
    "100ms-loss": (35, 380, 33, 110),
}


@pytest.mark.parametrize("size", ["1k", "64k", pytest.param("16m", marks=pytest.mark.full)])
@pytest.mark.parametrize("cpu", [pytest.param("fast", marks=pytest.mark.full), "noisy"])
@pytest.mark.parametrize("network", LONG_PATHS)
def test_a_long_path_is_filled(user_build, network, cpu, size):
    least = LONG_PATHS[network][2 * (cpu == "noisy") + (size != "1k")]
    if (network, cpu, size) == ("100ms-loss", "fast", "16m"):
        # Only eight messages are under way, and each waits for the repair of its last losses.
        least = 300
    assert min(in_a_pair(user_build, f"stream-{size} {network} {cpu}", 1)["mb_per_s"]) > least


def test_only_a_long_path_is_paced(user_build):
    assert max(in_a_pair(user_build, "stream 100g-packet-loss fast", 1)["paced"]) == 0
    assert min(in_a_pair(user_build, "stream 10g-far-packet-loss fast", 1)["paced"]) > 0


def test_delayed_acks_and_cuts_of_the_window_are_counted(user_build):
    assert min(in_a_pair(user_build, "ping-pong 100g fast", 1)["delayed_acks"]) > 10000
    assert max(in_a_pair(user_build, "stream 100g fast", 1)["delayed_acks"]) == 0
    assert min(in_a_pair(user_build, "stream 1g-beside-tcp fast", 1)["window_cuts"]) > 0


@pytest.mark.parametrize("network", ["200m", "200m-20ms", "1g", "10g", "10g-ecn"])
def test_a_link_is_shared_with_tcp(user_build, network):
    shares = in_a_pair(user_build, f"stream {network}-beside-tcp fast", 8)["share"]
    assert all(0.25 < share < 0.9 for share in shares)
    assert statistics.mean(shares) < 0.8


def compile_object(source, directory):
    paths = ("kernel", "kernel/srd", "include", "tests/sim", "tests/engine/shim")
    includes = [f"-I{CHECKOUT / path}" for path in paths]
    output = directory / f"{source.stem}.o"
    subprocess.run(["gcc", "-D_GNU_SOURCE", *includes, "-c", source, "-o", output], check=True)
    return output


# The sources of each program, beside those that all have.
PROGRAMS = {
    "sefa-sim": ["*.c", "stories/*.c"],
    "sefa-sim-scale": ["scale/*.c"],
    "sefa-sim-pair": ["pair/*.c", "scale/hollow.c"],
}


@pytest.fixture(scope="module")
def build_broken(tmp_path_factory):
    """Builds a program with a mutation: a file, a text in it and its replacement."""
    intact = functools.cache(lambda source: compile_object(source, tmp_path_factory.mktemp("o")))

    def build(program, mutation):
        name, right, wrong = mutation
        directory = tmp_path_factory.mktemp("broken")
        broken = directory / Path(name).name
        broken.write_text((CHECKOUT / name).read_text().replace(right, wrong))
        patterns = ["clock.c", "nic.c", *PROGRAMS[program]]
        sources = {source for pattern in patterns for source in HERE.glob(pattern)}
        sources |= set(CHECKOUT.glob("kernel/srd/*.c")) - {CHECKOUT / name}
        objects = [*map(intact, sources), compile_object(broken, directory)]
        subprocess.run(["gcc", *objects, "-o", directory / program], check=True)
        return directory / program

    return build


def complaint_of(program, *arguments):
    result = simulate(program, *arguments)
    assert result.returncode == 1
    return result.stderr


# By the complaint that the seeds must raise.
FAULTS = {
    "delivered twice": ("kernel/srd/inbound.c", "if (!is_decided(&c->in, id)) {", "{"),
    "placed twice": ("kernel/srd/assembly.c", "max(offset, assembly->filled)", "offset"),
    "succeeded before": (
        "kernel/srd/nak.c",
        "srd_message_end(c, message, nak->status);",
        "",
    ),
    "status 1[35] for no cause": (
        "kernel/srd/timer.c",
        "\t\tsrd_probe_timeout(c, now);",
        "c->probe.quiet_since = now;",
    ),
    "status 8 for no cause": ("kernel/srd/timer.c", "limit_s * SRD_SECOND", "SRD_SECOND"),
    "round trip is taken": ("kernel/srd/recovery.c", "le16_to_cpu(ack->delay_us) == U16_MAX", "0"),
    "leaked|idle connection": ("kernel/srd/conn.c", "srd_schedule_trim(c);", ""),
    "one too many": ("kernel/srd/path.c", "(paths, SRD_NR_PATHS)", "(paths, SRD_NR_PATHS + 1)"),
}


@pytest.mark.parametrize("complaint", FAULTS)
def test_a_broken_transport_is_caught(build_broken, complaint):
    assert re.search(complaint, complaint_of(build_broken("sefa-sim", FAULTS[complaint]), 0, 3000))


# For each story, the transport without what it is about.
UNDONE = {
    "whatever_is_under_way_survives_an_outage": (
        "kernel/srd/recovery.c",
        "return SLOWEST_PROBE;",
        "return SLOW_PROBE;",
    ),
    "work_resumes_soon_after_an_outage_of_any_length": (
        "kernel/srd/recovery.c",
        "return SLOWEST_PROBE;",
        "return 4 * SLOWEST_PROBE;",
    ),
    "an_idle_peer_keeps_the_connection": (
        "kernel/srd/timer.c",
        "give_up_s = max(give_up_s, c->lease.peer_s);",
        "give_up_s = c->lease.told_s;",
    ),
    "a_firewall_that_rejects_is_an_outage": (
        "kernel/srd/timer.c",
        "limit_s = max(limit_s, c->lease.told_s);",
        ";",
    ),
    "the_window_grows_only_with_what_arrives": (
        "kernel/srd/congestion.c",
        "step = min_t(u64, step, 2ULL * cc->round.acked);",
        "",
    ),
    "sending_again_takes_few_records": ("kernel/srd/transmit.c", "if (!may_resend(c))", "if (0)"),
    "an_outage_leaves_no_scar": ("kernel/srd/recovery.c", "\t\tend_outage(c);", ";"),
    "each_request_has_its_own_give_up_time": (
        "kernel/srd/lease.c",
        "effective_give_up_s(request->give_up_s) * SRD_SECOND",
        "c->lease.told_s * SRD_SECOND",
    ),
    "a_request_fails_at_its_give_up_time": (
        "kernel/srd/timer.c",
        "if (since < c->contact.given_up_at)",
        "if (0)",
    ),
    "a_longer_give_up_time_holds_at_once": (
        "kernel/srd/lease.c",
        "lease->granted_s >= effective_give_up_s(request->give_up_s)",
        "1",
    ),
    "a_dead_senders_receive_is_released_at_its_give_up_time": (
        "kernel/srd/timer.c",
        "u32 limit_s = c->lease.peer_s;",
        "u32 limit_s = c->lease.told_s;",
    ),
    "an_idle_connection_is_freed": (
        "kernel/srd/timer.c",
        "c->contact.goodbye_at ? c->lease.told_s : 0",
        "c->lease.told_s",
    ),
    "reads_that_wait_behind_slow_ones_are_not_given_up": (
        "kernel/srd/lease.c",
        "list_empty(&state->unacked_link)",
        "state->kind == SRD_KIND_MORE",
    ),
    "a_goodbye_is_reported_at_once": (
        "kernel/srd/handshake.c",
        "\t\tpeer_unreachable(&conn->state, now, 0);",
        ";",
    ),
    "after_a_goodbye_silence_is_soon_final": (
        "kernel/srd/handshake.c",
        "c->contact.goodbye_at = now;",
        "",
    ),
    "a_host_with_no_link_is_reported_at_once": (
        "kernel/srd/handshake.c",
        "control->prefix.type == SRD_TYPE_DATA || ",
        "",
    ),
    "a_link_that_is_made_late_is_reached": (
        "kernel/srd/handshake.c",
        "c->contact = (struct srd_contact){ .answered = true };",
        "c->contact.answered = true;",
    ),
    "icmp_does_not_end_what_the_peer_has_begun": (
        "kernel/srd/handshake.c",
        "c->handshake.welcomed && !c->handshake.peer_id",
        "0",
    ),
    "a_new_job_does_not_inherit_a_dead_connection": (
        "kernel/srd/lease.c",
        "clamp(request->peer_known_at,",
        "clamp(0ULL,",
    ),
    "an_old_ack_confirms_nothing_for_a_new_job": (
        "kernel/srd/recovery.c",
        "max(c->lease.confirmed_at, record->sent_at)",
        "now",
    ),
    "a_new_job_gets_its_whole_give_up_time": (
        "kernel/srd/lease.c",
        "max(state->posted_at, c->recovery.progress_at)",
        "c->busy_since",
    ),
    "a_new_job_does_not_hold_up_an_old_one": (
        "kernel/srd/lease.c",
        "lease->confirmed_at >= confirmation_needed(request)",
        "lease->confirmed_at >= lease->needed_at",
    ),
    "a_dead_path_a_black_hole_and_heavy_loss_are_no_outage": (
        "kernel/srd/receive.c",
        "c->paths.ack_path = srd_path_random(&c->paths);",
        ";",
    ),
    "a_path_that_has_grown_long_is_soon_filled": (
        "kernel/srd/congestion.c",
        "\t\ttake_first_rtt(c, feedback->rtt);",
        ";",
    ),
    "many_naks_cross_in_one_round_trip": (
        "kernel/srd/nak.c",
        "serial = naks->unsent;",
        "naks->unsent = naks->end;",
    ),
    "a_burst_draws_one_ack": (
        "kernel/srd/transmit.c",
        "b->packet_flags = SRD_DATA_ACK_LATER;",
        "b->packet_flags = SRD_DATA_ACK_NOW;",
    ),
    "a_burst_ends_with_a_shorter_packet": (
        "kernel/srd/transmit.c",
        "#define LEAST_PADDING 1",
        "#define LEAST_PADDING 0",
    ),
    "ordered_data_stays_on_the_fast_path": (
        "kernel/srd/transmit.c",
        "return b->has_work && b->work.end",
        "return 0 && b->work.end",
    ),
    "ordered_data_stays_on_the_fast_path_when_resent": (
        "kernel/srd/transmit.c",
        "excess = (header->phase",
        "room = work->lost ? min(room, 256u) : room; excess = (header->phase",
    ),
}


@pytest.mark.parametrize("story", STORIES)
def test_a_story_can_fail(build_broken, story):
    assert "seed" in complaint_of(build_broken("sefa-sim", UNDONE[story]), story, 0, 200)


# For each heuristic: a run, a figure of it, a bound, and the transport without the heuristic.
HEURISTICS = {
    "cuts for delay": (
        "sefa-sim-scale incast-without-ecn",
        "fairness > 0.95",
        ("kernel/srd/congestion.c", "#define DELAY_CUTS 8", "#define DELAY_CUTS 0"),
    ),
    "a cut if most packets are marked": (
        "sefa-sim-scale incast",
        "resent < 0.045",
        ("kernel/srd/congestion.c", "round->packets * 15 / 16", "U32_MAX"),
    ),
    "no cut for a few marks in a fabric": (
        "sefa-sim-scale small-permutation",
        "mean_over_ideal_rate > 0.9",
        ("kernel/srd/congestion.c", "round->packets * 15 / 16", "0"),
    ),
    "a cut for any mark elsewhere": (
        "sefa-sim-pair stream 10g-ecn-beside-tcp fast",
        "share < 0.7",
        ("kernel/srd/congestion.c", "round->rtt > CLASSIC_ECN_RTT", "0"),
    ),
    "no cut for loss without a queue": (
        "sefa-sim-pair stream 10g-far-packet-loss fast",
        "mb_per_s > 790",
        ("kernel/srd/congestion.c", "cc->loss_rate <= HEAVY_LOSS", "0"),
    ),
    "a cut for heavy loss without a queue": (
        "sefa-sim-pair stream 10g-far-short-queue fast",
        "resent_per_message < 20",
        ("kernel/srd/congestion.c", "cc->loss_rate <= HEAVY_LOSS", "1"),
    ),
    "no cut for loss on a new path": (
        "sefa-sim-pair stream 200m-dead-path emulated",
        "mb_per_s > 52",
        ("kernel/srd/congestion.c", "record->flags & SRD_RECORD_NEW_PATH", "0"),
    ),
    "fast growth below the target delay": (
        "sefa-sim-pair stream 100g-packet-loss fast",
        "mb_per_s > 4000",
        ("kernel/srd/congestion.c", "div_u64((u64)cc->window / 4 *", "div_u64(0 *"),
    ),
    "growth in spite of light loss": (
        "sefa-sim-pair stream-64k 20ms-loss fast",
        "mb_per_s > 920",
        ("kernel/srd/congestion.c", "cc->loss_rate <= LIGHT_LOSS", "0"),
    ),
    "a target delay that follows a long path": (
        "sefa-sim-pair stream 20ms-loss noisy",
        "mb_per_s > 160",
        ("kernel/srd/congestion.c", "cc->min_rtt / 2, cpu_delay(cc)", "0U, cpu_delay(cc)"),
    ),
    "a window that covers a busy CPU's delay": (
        "sefa-sim-pair stream 100g noisy",
        "mb_per_s > 158",
        ("kernel/srd/congestion.c", "CPU_BACKLOG MAX_BURST", "CPU_BACKLOG 0"),
    ),
    "one ack for a burst of several messages": (
        "sefa-sim-pair stream-64k 100g fast",
        "acks_per_message < 0.6",
        (
            "kernel/srd/transmit.c",
            "return b->has_work && !b->work.lost",
            "return b->work.end - b->work.offset > SRD_BATCH_BYTES && b->has_work && !b->work.lost",
        ),
    ),
    "an early end to slow start on a long path": (
        "sefa-sim-pair stream-64k 20ms fast",
        "resent_per_message < 0.3",
        ("kernel/srd/congestion.c", "is_long_path(cc) ? c->recovery.srtt :", "0 ? 0 :"),
    ),
    "pacing": (
        "sefa-sim-pair stream 10g-far-short-queue fast",
        "mb_per_s > 450",
        ("kernel/srd/congestion.c", "cc->pace = paced ?", "cc->pace = 0 ?"),
    ),
    "short bursts after marks": (
        "sefa-sim-scale small-permutation",
        "mean_over_ideal_rate > 0.9",
        ("kernel/srd/congestion.c", "cc->round.marks ? MIN_BURST", "0 ? 0"),
    ),
    "bursts of several batches": (
        "sefa-sim-pair stream 100g fast",
        "mb_per_s > 5900",
        ("kernel/srd/congestion.c", "(18u * SRD_BATCH_BYTES)", "SRD_BATCH_BYTES"),
    ),
    "known paths after a loss": (
        "sefa-sim-pair stream 200m-dead-path emulated",
        "mb_per_s > 52",
        ("kernel/srd/path.c", "CAUTIOUS_RTTS 32ULL", "CAUTIOUS_RTTS 0"),
    ),
    "a reordering window that grows": (
        "sefa-sim-pair stream 200m-four-paths emulated",
        "mb_per_s > 80",
        ("kernel/srd/recovery.c", "\t\tspurious_loss(c, now);", ";"),
    ),
    "undoing a cut for a spurious loss": (
        "sefa-sim-pair stream 200m-dead-path emulated",
        "mb_per_s > 53.5",
        ("kernel/srd/recovery.c", "srd_congestion_undo(&c->congestion);", ""),
    ),
    "long bursts on one path": (
        "sefa-sim-pair stream 100g-batch-loss emulated",
        "acks_per_message < 13.5",
        ("kernel/srd/congestion.c", "if (cc->round.reordered)", ""),
    ),
    "short bursts on slow paths": (
        "sefa-sim-pair stream 200m-four-paths fast",
        "mb_per_s > 80",
        ("kernel/srd/congestion.c", "if (cc->round.reordered)", "if (0)"),
    ),
    "delayed acks": (
        "sefa-sim-pair ping-pong 100g fast",
        "us_per_message < 12.5",
        ("kernel/srd/ack.c", "acks->credit++;", ";"),
    ),
    "delayed acks with several messages in flight": (
        "sefa-sim-pair ping-pongs 100g fast",
        "us_per_message < 4.4",
        ("kernel/srd/transmit.c", "LIGHT_FLIGHT (32 * 1024u)", "LIGHT_FLIGHT 0u"),
    ),
    "no wait for an ack by another QP": (
        "sefa-sim-pair slow-ping-pongs 100g fast",
        "acks_per_message < 0.02",
        ("kernel/srd/ack.c", "qp == acks->requester", "true"),
    ),
    "no delayed acks for two requests to each reply": (
        "sefa-sim-pair two-senders-and-reports 100g fast",
        "us_per_message < 13",
        ("kernel/srd/ack.c", "++acks->unanswered > MOST_UNANSWERED", "0"),
    ),
    "no delayed acks for a peer that sends far more than it gets": (
        "sefa-sim-pair four-senders-and-reports 100g fast",
        "us_per_message < 9",
        ("kernel/srd/ack.c", "++acks->unanswered > MOST_UNANSWERED", "0"),
    ),
    "no delayed acks in short exchanges": (
        "sefa-sim-pair short-exchanges 100g fast",
        "us_per_message < 17",
        ("kernel/srd/ack.c", "STALL_COST 32", "STALL_COST 4"),
    ),
    "a longer timer in a long exchange": (
        "sefa-sim-pair ping-pong 100g fast",
        "timers_per_ms < 3",
        ("kernel/srd/ack.c", "acks->credit < U16_MAX", "acks->credit < STALL_COST"),
    ),
    "slack for a timer that runs for nothing": (
        "sefa-sim-pair ping-pong-1m 100g virtual",
        "us_per_message < 185",
        ("kernel/srd/timer.c", "MOST_EARNED_SLACK (10ULL * SRD_MS)", "MOST_EARNED_SLACK 0ULL"),
    ),
    "no slack after a loss": (
        "sefa-sim-pair ping-pong 100g-batch-loss virtual",
        "us_per_message < 20",
        ("kernel/srd/recovery.c", "c->earned_slack = 0;", ""),
    ),
    "less slack after a missing reply": (
        "sefa-sim-pair short-exchanges 100g virtual",
        "us_per_message < 20",
        ("kernel/srd/timer.c", "c->earned_slack /= 2;", ";"),
    ),
    "a shorter timer after a loss": (
        "sefa-sim-pair ping-pong 100g-batch-loss fast",
        "us_per_message < 16",
        ("kernel/srd/timer.c", "srd_acks_shorten_delay(&c->acks);", ""),
    ),
}


@pytest.mark.parametrize("heuristic", HEURISTICS)
def test_a_heuristic_is_needed(user_build, build_broken, heuristic):
    run, bound, mutation = HEURISTICS[heuristic]
    name, *arguments = run.split()
    figure, relation, limit = bound.split()
    seeds = 1 if "permutation" in run else 24 if "dead-path" in run else 4
    kept, removed = (
        statistics.mean(measure([program, *arguments], seeds)[figure])
        for program in (user_build / "bin" / name, build_broken(name, mutation))
    )
    print(f"{heuristic}: {figure} is {kept:.3f} with it, and {removed:.3f} without")
    low, high = (kept, removed) if relation == "<" else (removed, kept)
    assert low < float(limit) < high
