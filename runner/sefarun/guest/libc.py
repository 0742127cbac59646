# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The system calls that Python lacks."""

import ctypes
import os

REMOUNT = 0x20
BIND = 0x1000
BIND_TREE = BIND | 0x4000

_libc = ctypes.CDLL(None, use_errno=True)


def _check(result: int, what: str) -> None:
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), what)


def mount(source: str, target: str, kind: str = "", options: str = "", flags: int = 0) -> None:
    if not os.path.exists(target):
        os.makedirs(target)
    names = (os.fsencode(name) for name in (source, target, kind))
    _check(_libc.mount(*names, ctypes.c_ulong(flags), options.encode()), f"mount {target}")


def sethostname(name: str) -> None:
    _check(_libc.sethostname(name.encode(), len(name)), "sethostname")


def syncfs(descriptor: int, name: str) -> None:
    _check(_libc.syncfs(descriptor), name)


def unshare(flags: int) -> None:
    _check(_libc.unshare(flags), "unshare")
