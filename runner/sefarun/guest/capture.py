# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Writes what the hosts send, as the switch receives it, to standard output in pcap format.

It ends when its standard input does, and fails if the kernel had to drop a packet.
"""

import select
import socket
import struct
import sys

ETH_P_ALL = 3
SO_TIMESTAMP = 29
SO_RCVBUFFORCE = 33
SOL_PACKET = 263
PACKET_STATISTICS = 6
LARGEST_FRAME = 1 << 18
BACKLOG_BYTES = 1 << 29
FILE_HEADER = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, LARGEST_FRAME, 1)


def _drain(tap: socket.socket) -> None:
    while True:
        try:
            frame, stamps, _, (netdev, _, direction, *_) = tap.recvmsg(LARGEST_FRAME, 64)
        except BlockingIOError:
            return
        if netdev.startswith("host") and direction != socket.PACKET_OUTGOING:
            time = struct.unpack("qq", stamps[0][2])
            sys.stdout.buffer.write(struct.pack("<IIII", *time, len(frame), len(frame)) + frame)


def main() -> None:
    tap = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(ETH_P_ALL))
    tap.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, BACKLOG_BYTES)
    tap.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMP, 1)
    tap.setblocking(False)
    sys.stdout.buffer.write(FILE_HEADER)
    ending = False
    while not ending:
        sys.stdout.buffer.flush()
        ending = sys.stdin in select.select([sys.stdin, tap], [], [])[0]
        _drain(tap)
    _, dropped = struct.unpack("II", tap.getsockopt(SOL_PACKET, PACKET_STATISTICS, 8))
    if dropped:
        sys.exit(f"the capture could not keep up, and dropped {dropped}")


if __name__ == "__main__":
    main()
