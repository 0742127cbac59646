# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The Wireshark dissector, on recorded packets and on a capture."""

import subprocess
from collections import Counter

import pytest

from sefarun.paths import CHECKOUT

HELLO = "0101140011223344556677880000000000000000"


def tshark(capture, *fields):
    """A row for each datagram."""
    command = ["tshark", "-n", "-r", capture, "-X", f"lua_script:{CHECKOUT}/tools/sefa.lua"]
    command += ["-Y", "udp", "-T", "fields", *(f"-e{field}" for field in fields)]
    return [row.split("\t") for row in subprocess.check_output(command, text=True).splitlines()]


def dissect(directory, datagrams, *fields):
    dump = "".join(f"0000 {bytes.fromhex(datagram).hex(' ')}\n" for datagram in datagrams)
    capture = directory / "made.pcap"
    command = ["text2pcap", "-q", "-u", "50000,4793", "-", capture]
    subprocess.run(command, input=dump, text=True, check=True)
    return tshark(capture, *fields)


def recorded(name, version=2, marks="<"):
    lines = (CHECKOUT / f"tests/wire/version{version}-{name}.txt").read_text().splitlines()
    packets = (line.split() for line in lines if line.startswith(marks))
    return [header + "00" * int(payload) for _, header, payload in packets]


@pytest.mark.parametrize(("version", "types"), [(1, "01234"), (2, "0123456")])
def test_every_recorded_packet_is_understood(tmp_path, version, types):
    packets = recorded("initiator", version) + recorded("target", version)
    rows = dissect(tmp_path, packets, "sefa.type", "sefa.chunk.kind", "sefa.malformed")
    assert len(rows) == len(packets)
    assert not any(malformed for _, _, malformed in rows)
    assert {row[0] for row in rows} == set(types)
    assert {kind for row in rows for kind in row[1].split(",")} >= set("01234")


def test_the_fields_that_version_2_added(tmp_path):
    packets = recorded("initiator", marks=("<", ">"))
    rows = dissect(tmp_path, packets, "sefa.type", "sefa.give_up", "sefa.refusal.phase")
    assert {("1", "10", ""), ("3", "925", ""), ("0", "925", ""), ("0", "", "32")} <= {
        tuple(row) for row in rows
    }


@pytest.mark.parametrize("version", [1, 2])
def test_the_fields_of_a_write(tmp_path, version):
    expected = {
        "_ws.col.Info": "#1; WRITE 0+1120 of 2600, QP 61936 to 57824",
        "sefa.request.address": "0xa7a6a5a4a3a2a1a0",
        "sefa.request.key": "0xb3b2b1b0",
        "sefa.request.imm": "0xc3c2c1c0",
        "sefa.request.key_high": "0xb7b6b5b4",
        "sefa.request.phase": "32",
    }
    write = recorded("initiator", version)[3:4]
    assert dissect(tmp_path, write, *expected) == [list(expected.values())]


def test_the_stripe_is_read_from_the_id(tmp_path):
    hello = recorded("initiator")[0]
    packets = [hello, hello[:22] + "d8" + hello[24:]]
    assert dissect(tmp_path, packets, "sefa.stripe") == [["0"], ["5"]]


def test_a_batch_is_taken_apart(tmp_path):
    batch = "".join(recorded("initiator")[3:6])
    assert dissect(tmp_path, [batch], "sefa.chunk.offset") == [["0,1120,2144"]]


@pytest.mark.parametrize(
    ("packet", "named"),
    [
        ("03" + HELLO[2:], "unknown version"),
        ("0109" + HELLO[4:], "unknown type"),
        (HELLO[:-2], "the header is longer than the packet"),
        ("0100" + HELLO[4:], "the header ends before floor"),
        (recorded("initiator")[2][:-2], "the payload is cut short"),
    ],
)
def test_a_bad_packet_is_named(tmp_path, packet, named):
    assert dissect(tmp_path, [packet], "_ws.expert.message") == [[named]]


def test_a_capture_of_sefa_run(own_vm, tmp_path):
    pingpong = "fi_pingpong -p sefa -e rdm -S 1048576 -I 1"
    command = [CHECKOUT / "scripts/sefa-run", "--pcap", "all.pcap", "--timeout", "120"]
    subprocess.run(
        [*command, "--server", pingpong, *pingpong.split(), "host2"], cwd=tmp_path, check=True
    )
    fields = ("ip.src", "sefa.type", "sefa.chunk.length", "sefa.malformed")
    rows = tshark(tmp_path / "all.pcap", *fields)
    assert {row[1] for row in rows} >= {"0", "1", "3"}
    assert not any(row[3] for row in rows)
    carried = Counter()
    for source, _, lengths, _ in rows:
        carried[source] += sum(int(length) for length in lengths.split(",") if length)
    assert min(carried[f"192.0.2.{host}"] for host in (1, 2)) >= 1 << 20
