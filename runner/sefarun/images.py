# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The formats of kernel images: x86's bzImage, and arm64's Image, which may be compressed."""

import os
import re
import struct
import subprocess
from pathlib import Path

from .architectures import ARM64, Arch

DECOMPRESSORS = {b"\x1f\x8b": "gzip", b"\xfd7zXZ": "xz", b"\x28\xb5\x2f\xfd": "zstd"}
# No kernel is as large, and a path such as /dev/zero has no end.
LARGEST = 1 << 29


def _is_bzimage(data: bytes) -> bool:
    return data[0x202:0x206] == b"HdrS"


def _payload(data: bytes) -> bytes:
    if _is_bzimage(data):
        offset, length = struct.unpack_from("<II", data, 0x248)
        start = (data[0x1F1] + 1) * 512 + offset
        # It ends with the size of the result.
        return data[start : start + length - 4]
    # An EFI program that decompresses the kernel.
    if data[4:8] == b"zimg":
        offset, length = struct.unpack_from("<II", data, 8)
        return data[offset : offset + length]
    return data


def decompress(data: bytes) -> bytes:
    """x86's ELF file or arm64's plain Image: QEMU boots those directly, seconds sooner."""
    payload = _payload(data)
    for magic, program in DECOMPRESSORS.items():
        if payload.startswith(magic):
            # They complain of what follows the stream, such as a size or a signature.
            done = subprocess.run([program, "-dc"], input=payload, capture_output=True, check=False)
            return done.stdout or data
    return data


def release(image: Path, arch: Arch) -> str:
    """Empty unless the file is a kernel for that architecture."""
    with image.open("rb") as file:
        data = file.read(LARGEST if arch == ARM64 else 0x10000)
    if arch == ARM64:
        data = decompress(data)
        found = data[0x38:0x3C] == b"ARM\x64" and re.search(rb"Linux version (\d\S+) \(", data)
        return os.fsdecode(found[1]) if found else ""
    if not _is_bzimage(data):
        return ""
    (offset,) = struct.unpack_from("<H", data, 0x20E)
    return os.fsdecode(data[offset + 0x200 :].split(b" ", 1)[0])
