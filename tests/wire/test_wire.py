# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The wire format cannot change unnoticed, and a peer cannot pass the limits of security.md."""

import subprocess
from pathlib import Path

import pytest
from packets import FIRST_MESSAGE, PROBE, READ, SEND, SOURCE, WRITE, data, hello, request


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


def test_a_half_received_message_is_given_up(converse):
    half = [hello(), data(0, request(SEND, FIRST_MESSAGE, 100, 0, 1))]
    assert "= abandoned" not in converse([*half, *["wait 1000000"] * 9])
    assert "= abandoned" in converse([*half, *["wait 1000000"] * 11])


def held_acks(converse, exchanges):
    """How many were held in the last exchange. Each has that many replies, and then a stall."""
    lines, number = [hello()], 0
    for replies in exchanges:
        for then in ["post 0 0 8"] * replies + ["wait 20000"]:
            lines += [data(number, request(SEND, FIRST_MESSAGE + number, 8, 0, 8)), then]
            number += 1
    said = converse(lines).split("= received\n")
    assert len(said) == number + 1
    return sum(not after.startswith("<") for after in said[-exchanges[-1] - 1 :])


def test_acks_are_held_only_in_exchanges_that_pay_for_their_stall(converse):
    assert held_acks(converse, [20]) > 10
    assert held_acks(converse, [20] * 4) == 0
    assert held_acks(converse, [5, 9, 17, 33, 65, 100, 100]) > 75


@pytest.mark.parametrize(("delay_us", "held_again"), [(1, True), (150, False)])
def test_only_a_probe_that_finds_an_old_hold_ends_the_holding(converse, delay_us, held_again):
    def send(number, message):
        return data(number, request(SEND, FIRST_MESSAGE + message, 8, 0, 8))

    lines = [hello()]
    for number in range(10):
        lines += [send(number, number), "post 0 0 8"]
    lines += [send(10, 10), f"wait {delay_us}", data(11, flags=SOURCE | PROBE), "post 0 0 8"]
    *_, probed, after = converse([*lines, send(12, 11)]).split("= received\n")
    assert not probed.startswith("<")
    assert after.startswith("<") != held_again
