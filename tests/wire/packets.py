# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Lines for sefa-converse, with packets built as docs/protocol.md says and by none of our C."""

import struct

VERSION = 2
DATA, HELLO, CHALLENGE, WELCOME, RESET, NO_LINK, MISMATCH = range(7)
SEND, READ, WRITE, MORE, RESPONSE, ABANDON, FAIL = range(7)
SOURCE, PROBE, ACK_LATER, LEASE = 0x01, 0x10, 0x20, 0x40
# The ids of the transport under test and of its peer, and the cookie that it hands out.
THEIRS = 0x8877665544332211
OURS = 0x8000000000000100
COOKIE = 0x0C0C0C0C0C0C0C0C
FIRST_MESSAGE = OURS & 0xFFFFFFFF
ONLY_OUR_ID = struct.pack("<Q", OURS)


def _line(kind, rest, payload=0, version=VERSION):
    return f"> {(struct.pack('<BBH', version, kind, 4 + len(rest)) + rest).hex()} {payload}"


def control(kind, connection, value=0, version=VERSION):
    return _line(kind, struct.pack("<QQ", connection, value), version=version)


def hello(give_up_s=10):
    """With the right cookie."""
    return _line(HELLO, struct.pack("<QQI", OURS, COOKIE, give_up_s))


def chunk(kind, message, offset=0, length=0, flags=0, rest=b""):
    """A header, and the size of its payload."""
    return struct.pack("<BBHII", kind, flags, length, message, offset) + rest, length


def request(kind, message, total, offset=0, length=0, qp=2):
    remote = b"" if kind == SEND else struct.pack("<QI", 0x1000, 0x55)
    return chunk(kind, message, offset, length, 0, struct.pack("<IIHH", total, 7, qp, 3) + remote)


def data(number, *chunks, flags=SOURCE, sections=ONLY_OUR_ID, floor=0xFFFF):
    header = struct.pack("<QQHBB", THEIRS, number, floor, flags, len(chunks)) + sections
    return _line(DATA, header + b"".join(c[0] for c in chunks), sum(c[1] for c in chunks))
