# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Makes the hosts: network, UTS and mount namespaces that this process keeps open.

/run/sefa/hosts/N/{net,uts,mnt} name them for sefa-on. Host 0 is the initial set.
"""

import ctypes
import os
import resource
import time

NAMESPACES = {"net": 0x40000000, "uts": 0x04000000, "mnt": 0x00020000}
MS_BIND = 0x1000
# Files are cached, so that programs can be mapped, but names are looked up afresh.
WORK_OPTIONS = "trans=virtio,version=9p2000.L,msize=512000,cache=mmap"

libc = ctypes.CDLL(None, use_errno=True)


def _check(result: int, what: str) -> None:
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), what)


def _mount(source: str, target: str, kind: str, options: str = "", flags: int = 0) -> None:
    os.makedirs(target, exist_ok=True)
    names = (os.fsencode(name) for name in (source, target, kind))
    _check(libc.mount(*names, ctypes.c_ulong(flags), options.encode()), f"mount {target}")


def _clear(path: str) -> str:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    if os.path.lexists(path):
        os.unlink(path)
    return path


def _write(path: str, text: str) -> None:
    with open(path, "wb") as file:
        file.write(text.encode())


def _open_path_to(path: str) -> None:
    """Lets any user in the guest reach the path, even under a private home directory."""
    while (path := os.path.dirname(path)) != "/":
        mode = os.stat(path).st_mode
        if not mode & 0o001:
            os.chmod(path, mode | 0o001)


def _keep_namespaces(host: int) -> list[int]:
    name = f"host{host}".encode()
    _check(libc.sethostname(name, len(name)), "sethostname")
    if os.path.exists("/proc/sys/net/ipv6"):
        # Addresses work at once, and an idle link is silent.
        _write("/proc/sys/net/ipv6/conf/default/accept_dad", "0")
        _write("/proc/sys/net/ipv6/conf/default/router_solicitations", "0")
    descriptors = []
    for kind in NAMESPACES:
        descriptors.append(os.open(f"/proc/self/ns/{kind}", os.O_RDONLY))
        os.symlink(f"/proc/1/fd/{descriptors[-1]}", _clear(f"/run/sefa/hosts/{host}/{kind}"))
    os.symlink(f"/run/sefa/hosts/{host}/net", _clear(f"/run/netns/host{host}"))
    return descriptors


def _make_host(host: int, directory: str) -> None:
    _check(libc.unshare(sum(NAMESPACES.values())), "unshare")
    _keep_namespaces(host)
    # A sysfs shows the devices of the network namespace that mounted it.
    _mount("sysfs", "/sys", "sysfs")
    for kind, path in (("debugfs", "/sys/kernel/debug"), ("tracefs", "/sys/kernel/tracing")):
        if os.path.isdir(path):
            _mount(kind, path, kind)
    _mount("tmpfs", "/dev/shm", "tmpfs")
    # Mounted over the root, the caller's directory would hide the whole guest.
    if directory != "/":
        _mount("/run/sefa/work", directory, "", flags=MS_BIND)


def make(
    *,
    now: float,
    hosts: int,
    directory: str,
    memlock: int | None,
    files: dict[str, str],
    links: dict[str, str],
    reachable: list[str],
) -> None:
    time.clock_settime(time.CLOCK_REALTIME, now)
    limit = resource.RLIM_INFINITY if memlock is None else memlock
    resource.setrlimit(resource.RLIMIT_MEMLOCK, (limit, limit))
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 1 << 19))
    for path, text in files.items():
        _write(_clear(path), text)
    for path, target in links.items():
        os.symlink(target, _clear(path))
    for path in reachable:
        os.makedirs(path, exist_ok=True)
        _open_path_to(path)
    _mount("work", "/run/sefa/work", "9p", WORK_OPTIONS)
    initial = _keep_namespaces(0)
    for host in range(1, hosts + 1):
        _make_host(host, directory)
        for descriptor in initial:
            _check(libc.setns(descriptor, 0), "setns")
