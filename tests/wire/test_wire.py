# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The wire format cannot change unnoticed, and a peer cannot pass the limits of security.md."""

import struct
import subprocess
from pathlib import Path

import pytest
from packets import (
    ACK_LATER,
    CHALLENGE,
    FIRST_MESSAGE,
    HELLO,
    LEASE,
    MISMATCH,
    NO_LINK,
    ONLY_OUR_ID,
    OURS,
    PROBE,
    READ,
    SEND,
    SOURCE,
    THEIRS,
    VERSION,
    WRITE,
    control,
    data,
    hello,
    request,
)


@pytest.fixture
def converse(user_build):
    def run(lines):
        text = "".join(f"{line}\n" for line in lines)
        return subprocess.check_output(user_build / "bin/sefa-converse", input=text, text=True)

    return run


@pytest.mark.parametrize("name", ["initiator", "target"])
def test_recorded_packets(converse, name):
    recorded = Path(__file__).with_name(f"version2-{name}.txt").read_text().splitlines()
    given = [line for line in recorded if not line.startswith(("<", "="))]
    assert converse(given).splitlines() == recorded


def flood(converse, make_chunk, count):
    packets = (data(number, make_chunk(number)) for number in range(count))
    return converse([hello(), *packets])


@pytest.mark.parametrize(
    ("limit", "kind", "length", "qp"),
    [
        pytest.param(4096, SEND, 1, 2, id="half-received"),
        pytest.param(2048, READ, 0, 2, id="reads"),
        pytest.param(4096, SEND, 1, 0, id="refusals"),
    ],
)
def test_open_messages_are_limited(converse, limit, kind, length, qp):
    said = flood(converse, lambda n: request(kind, FIRST_MESSAGE + n, 100, 0, length, qp), 5000)
    assert said.count("= request") == limit
    assert said.count("= dropped") == 5000 - limit


def test_gaps_are_limited(converse):
    def scattered(number):
        return request(WRITE, FIRST_MESSAGE + number // 2048, 1 << 20, 1 + number % 2048 * 2, 1)

    assert 8192 < flood(converse, scattered, 24000).count("= placed") <= 16384


def seconds(count):
    return ["wait 1000000"] * count


@pytest.mark.parametrize("give_up_s", [10, 925])
def test_a_half_received_message_is_held_for_its_senders_give_up_time(converse, give_up_s):
    half = [hello(give_up_s), data(0, request(SEND, FIRST_MESSAGE, 100, 0, 1))]
    assert "= abandoned" not in converse([*half, *seconds(give_up_s - 1)])
    assert "= abandoned" in converse([*half, *seconds(give_up_s + 1)])


def test_the_latest_give_up_time_counts_in_any_order(converse):
    def tell(number, give_up_s):
        sections = ONLY_OUR_ID + struct.pack("<I", give_up_s)
        half = request(SEND, FIRST_MESSAGE, 100, number, 1)
        return data(number, half, flags=SOURCE | LEASE, sections=sections)

    lines = [hello(), tell(1, 50), tell(0, 20)]
    assert "= abandoned" not in converse([*lines, *seconds(49)])
    assert "= abandoned" in converse([*lines, *seconds(51)])


@pytest.mark.parametrize(("give_up_s", "taken"), [(0, False), (86400, True), (86401, False)])
def test_a_give_up_time_is_limited(converse, give_up_s, taken):
    assert ("= dropped" not in converse([hello(give_up_s)])) == taken


def as_sent(line):
    return line.replace(">", "<")


def as_icmp(line):
    return f"icmp {line.split()[1]}"


# What a host of this version sends, to draw a word from one of version 1.
VERSION_CHECK = control(HELLO, THEIRS, VERSION, version=1)


@pytest.mark.parametrize(
    ("answer", "state"),
    [
        (lambda to: control(NO_LINK, to), "no link 1, other version 0"),
        (lambda to: as_icmp(control(HELLO, to)), "no link 1, other version 0"),
        (lambda to: control(CHALLENGE, to, 0x99, version=1), "no link 0, other version 1"),
        (lambda to: control(MISMATCH, to, version=3), "no link 0, other version 3"),
    ],
    ids=["no-link", "icmp", "older", "newer"],
)
def test_a_hello_is_turned_away_only_by_who_has_seen_it(converse, answer, state):
    start = ["give-up 925", "post 0 0 8"]
    said = converse([*start, answer(THEIRS), "state"])
    assert "= completed with status 15" in said
    assert state in said
    assert "= completed" not in converse([*start, answer(THEIRS ^ 1 << 40), answer(0)])


def test_icmp_must_quote_all_of_the_id(converse):
    quoted = as_icmp(control(HELLO, THEIRS))[: len("icmp ") + 2 * 12]
    assert "= completed" in converse(["post 0 0 8", quoted])
    assert "= completed" not in converse(["post 0 0 8", quoted[:-2]])


def test_only_the_peers_own_goodbye_ends_a_connection(converse):
    start = [hello(), data(0), "post 0 0 8"]
    others = [control(NO_LINK, THEIRS), control(NO_LINK, OURS ^ 1), as_icmp(control(HELLO, THEIRS))]
    others += [control(CHALLENGE, THEIRS, 0x99, version=1), control(NO_LINK, OURS, version=1)]
    assert "= completed" not in converse([*start, *others])
    assert "= completed with status 8" in converse([*start, control(NO_LINK, OURS)])


def test_a_silent_peer_is_soon_asked_whether_it_speaks_version_1(converse):
    assert as_sent(VERSION_CHECK) not in converse(["post 0 0 8", "wait 5000"])
    assert as_sent(VERSION_CHECK) in converse(["post 0 0 8", *["wait 5000"] * 40])


def test_a_version_check_is_not_taken_for_a_host_of_version_1(converse):
    assert converse([VERSION_CHECK]).splitlines() == [VERSION_CHECK]
    said = converse([control(HELLO, OURS, version=1)]).splitlines()
    assert said[1:] == ["= dropped", as_sent(control(MISMATCH, OURS))]


def send(number, floor=0):
    """The floor is how many packets before it still await their ack."""
    return data(number, request(SEND, FIRST_MESSAGE + number, 8, 0, 8), floor=floor)


def delayed_acks(converse, exchanges, pause="wait 20000", floor=0):
    """How many were delayed in the last exchange. Each has that many replies, and then a pause."""
    lines, number = [hello()], 0
    for replies in exchanges:
        for then in ["post 0 0 8"] * replies + [pause]:
            lines += [send(number, floor), then]
            number += 1
    said = converse(lines).split("= received\n")
    assert len(said) == number + 1
    return sum(not after.startswith("<") for after in said[-exchanges[-1] - 1 :])


def test_acks_are_delayed_only_while_32_prompt_replies_would_pay_for_a_stall(converse):
    assert delayed_acks(converse, [31] * 4) == 0
    assert delayed_acks(converse, [100]) == 101 - 32
    assert delayed_acks(converse, [50] * 3) == 51


@pytest.mark.parametrize("pause", ["wait 20000", "wait 1"], ids=["timer", "next-request"])
def test_a_missing_reply_ends_the_delaying(converse, pause):
    assert delayed_acks(converse, [40, 20], pause) == 0


def test_a_request_that_did_not_wait_shares_the_delayed_ack(converse):
    assert delayed_acks(converse, [40, 20], "wait 1", floor=1) == 21


def test_a_request_of_two_packets_may_have_waited_too(converse):
    lines = [hello()]
    for number in range(40):
        lines += [send(number), "post 0 0 8"]
    halves = [request(SEND, FIRST_MESSAGE + 41, 16, offset, 8) for offset in (0, 8)]
    first = data(41, halves[0], flags=SOURCE | ACK_LATER, floor=0)
    said = converse([*lines, send(40), first, data(42, halves[1])])
    assert said.split("= received\n")[-1].startswith("<")


def test_a_probe_fetches_a_delayed_ack_and_ends_the_delaying(converse):
    lines = [hello()]
    for number in range(40):
        lines += [send(number), "post 0 0 8"]
    probe = data(1000, flags=SOURCE | PROBE)
    said = converse([*lines, send(40), probe, "post 0 0 8", send(41)])
    *_, probed, after = said.split("= received\n")
    assert probed.startswith(f"{probe}\n<")
    assert after.startswith("<")
