# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Makes the hosts: network, UTS and mount namespaces that this process keeps open.

/run/sefa/hosts/N/{net,uts,mnt} name them for sefa-on. Host 0 is the initial set.
"""

import os
import resource
import threading
import time
from collections.abc import Callable

from . import libc, protocol
from .files import Shares, use_cached_layer
from .libc import BIND, BIND_TREE, mount

NAMESPACES = {"net": 0x40000000, "uts": 0x04000000, "mnt": 0x00020000}

# The arguments of _mount_view.
View = dict[str, dict[str, str]]


def _clear(path: str) -> str:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    if os.path.lexists(path):
        os.unlink(path)
    return path


def _write(path: str, text: str) -> None:
    with open(path, "wb") as file:
        file.write(os.fsencode(text))


def _open_path_to(path: str) -> None:
    """Lets any user in the guest reach the path, even under a private home directory."""
    os.makedirs(path, exist_ok=True)
    while (path := os.path.dirname(path)) != "/":
        mode = os.stat(path).st_mode
        if not mode & 0o001:
            os.chmod(path, mode | 0o001)


def _namespace_links(host: int) -> dict[str, str]:
    return {kind: f"/run/sefa/hosts/{host}/{kind}" for kind in NAMESPACES}


def _keep_namespaces(host: int) -> list[int]:
    libc.sethostname(f"host{host}")
    # As systemd has it. ping's own capability does not come through the mount.
    _write("/proc/sys/net/ipv4/ping_group_range", "0 2147483647")
    if os.path.exists("/proc/sys/net/ipv6"):
        # Addresses work at once, and an idle link is silent.
        _write("/proc/sys/net/ipv6/conf/default/accept_dad", "0")
        _write("/proc/sys/net/ipv6/conf/default/router_solicitations", "0")
    descriptors = []
    for kind, link in _namespace_links(host).items():
        descriptors.append(os.open(f"/proc/thread-self/ns/{kind}", os.O_RDONLY))
        os.symlink(f"/proc/1/fd/{descriptors[-1]}", _clear(link))
    os.symlink(_namespace_links(host)["net"], _clear(f"/run/netns/host{host}"))
    return descriptors


def _drop_namespaces(host: int, descriptors: list[int]) -> None:
    for link in (*_namespace_links(host).values(), f"/run/netns/host{host}"):
        os.unlink(link)
    for descriptor in descriptors:
        os.close(descriptor)


def _mount_host_files() -> None:
    # A sysfs shows the devices of the network namespace that mounted it.
    mount("sysfs", "/sys", "sysfs")
    for kind, path in (("debugfs", "/sys/kernel/debug"), ("tracefs", "/sys/kernel/tracing")):
        if os.path.isdir(path):
            mount(kind, path, kind)
    mount("tmpfs", "/dev/shm", "tmpfs")
    # libfabric reads all of it each time that it starts, which takes an emulated CPU a second.
    if os.path.exists("/proc/kallsyms"):
        mount("/dev/null", "/proc/kallsyms", flags=BIND)


def _mount_view(files: dict[str, str], links: dict[str, str]) -> None:
    """Each directory that is named holds these and nothing else, for this host alone."""
    for directory in {protocol.OWN_FILES, *(os.path.dirname(path) for path in files | links)}:
        mount("tmpfs", directory, "tmpfs", "mode=755")
    for path, text in files.items():
        _write(path, text)
    for path, target in links.items():
        os.symlink(target, path)


def _mount_other_root(root: str, visible: list[str]) -> None:
    mount(root, protocol.OTHER_ROOT, flags=BIND)
    for path in ("/run", protocol.OWN_FILES, *visible):
        mount(path, protocol.OTHER_ROOT + path, flags=BIND)
    for path in ("/proc", "/sys", "/dev"):
        mount(path, protocol.OTHER_ROOT + path, flags=BIND_TREE)


def _in_a_thread(function: Callable[..., None], *arguments: object) -> None:
    """Waits for it, and raises what it raised."""
    errors: list[Exception] = []

    def call() -> None:
        try:
            function(*arguments)
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=call)
    thread.start()
    thread.join()
    if errors:
        raise errors[0]


class Hosts:
    def __init__(self, shares: Shares) -> None:
        self._shares = shares
        resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 1 << 19))
        _keep_namespaces(0)
        self._others: dict[int, list[int]] = {}
        self._links: set[str] = set()

    def make(
        self,
        *,
        now: float,
        views: list[View],
        shares: list[str],
        cached: list[str],
        memlock: int | None,
        files: dict[str, str],
        links: dict[str, str],
        root: str,
        visible: list[str],
    ) -> None:
        """Replaces the hosts with one for each view.

        root is another distribution's, or empty; visible shows in it. The directories in cached
        are taken from that layer.
        """
        while self._others:
            _drop_namespaces(*self._others.popitem())
        time.clock_settime(time.CLOCK_REALTIME, now)
        limit = resource.RLIM_INFINITY if memlock is None else memlock
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (limit, limit))
        for path in cached:
            use_cached_layer(path)
        for path, text in files.items():
            _write(_clear(path), text)
        for top in {"", root}:
            for path in (*visible, *shares):
                _open_path_to(top + path)
        for path in self._links.difference(links):
            _clear(path)
        self._links = set(links)
        for path, target in links.items():
            os.symlink(target, _clear(path))
        if root:
            # sefa-on looks for this, to keep its caller in the root.
            _write(f"{root}/.sefa-root", "")
        places = self._shares.mount(shares)
        for host, view in enumerate(views, 1):
            _in_a_thread(self._make_host, host, view, places, root, visible)

    def _make_host(
        self, host: int, view: View, shares: dict[str, str], root: str, visible: list[str]
    ) -> None:
        """Not for the main thread: since Linux 7.3, once that of process 1 leaves its mount
        namespace, the kernel has no root to find modprobe in.
        """
        libc.unshare(sum(NAMESPACES.values()))
        self._others[host] = _keep_namespaces(host)
        _mount_host_files()
        _mount_view(**view)
        if root:
            _mount_other_root(root, visible)
        for directory, place in shares.items():
            for top in {"", root and protocol.OTHER_ROOT}:
                mount(place, top + directory, flags=BIND)
