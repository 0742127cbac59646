# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The wire format cannot change unnoticed, and a peer cannot pass the limits of security.md."""

import subprocess
from pathlib import Path

import pytest
from packets import COOKIE, FIRST_MESSAGE, HELLO, OURS, READ, SEND, WRITE, control, data, request


@pytest.fixture
def converse(user_build):
    def run(lines):
        text = "".join(f"{line}\n" for line in lines)
        return subprocess.check_output(user_build / "bin/sefa-converse", input=text, text=True)

    return run


@pytest.mark.parametrize("name", ["initiator", "target"])
def test_recorded_packets(converse, name):
    recorded = Path(__file__).with_name(f"version1-{name}.txt").read_text().splitlines()
    given = [line for line in recorded if not line.startswith(("<", "="))]
    assert converse(given).splitlines() == recorded


def flood(converse, make_chunk, count):
    packets = (data(number, make_chunk(number)) for number in range(count))
    return converse([control(HELLO, OURS, COOKIE), *packets])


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
    half = [control(HELLO, OURS, COOKIE), data(0, request(SEND, FIRST_MESSAGE, 100, 0, 1))]
    assert "= abandoned" not in converse([*half, *["wait 1000000"] * 9])
    assert "= abandoned" in converse([*half, *["wait 1000000"] * 11])
