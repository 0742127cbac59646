# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Carries the packets of the tun device "top" over UDP, to the host that the argument names."""

import contextlib
import fcntl
import os
import select
import socket
import struct
import sys

TUNSETIFF = 0x400454CA
TUN_WITHOUT_HEADER = 0x1001
PORT = 5000

tun = os.open("/dev/net/tun", os.O_RDWR)
fcntl.ioctl(tun, TUNSETIFF, struct.pack("16sH", b"top", TUN_WITHOUT_HEADER))
wire = socket.socket(type=socket.SOCK_DGRAM)
wire.bind(("", PORT))
print("ready", flush=True)
while True:
    for ready in select.select([tun, wire], [], [])[0]:
        if ready == tun:
            wire.sendto(os.read(tun, 65536), (sys.argv[1], PORT))
        else:
            # It fails while the netdev is down.
            with contextlib.suppress(OSError):
                os.write(tun, wire.recv(65536))
