# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Keeps the guest's view of the caller's files fresh, and saves what it writes outside the shares.

guest/files.py describes the layers.
"""

import contextlib
import itertools
import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from .cluster import ADMIN_ENV, ROOT, Cluster
from .command import Command
from .guest import protocol
from .network import SWITCH
from .paths import cache
from .process import Process, Sink
from .shell import Failure

# One of these changes when a package or a library is installed.
SYSTEM_SIGNS = (
    *("var/lib/dpkg/status", "etc/ld.so.cache"),
    *("usr/bin", "usr/include", "usr/lib", "usr/sbin", "usr/share"),
)
# What is written in these is not kept: scratch, cache and system directories.
DISPOSABLE = (
    *("/tmp", "/var/tmp", "/var/cache", "/var/log", "/var/spool", "/var/backups"),
    *("/bin", "/boot", "/etc", "/lib", "/lib64", "/sbin", "/usr", "/var/lib/apt", "/var/lib/dpkg"),
)
DISPOSABLE_VARIABLES = ("TMPDIR", "XDG_CACHE_HOME", "XDG_RUNTIME_DIR")
DISPOSABLE_NAMES = (
    *(".cache", ".ccache", ".nv", "__pycache__", ".sefa-root"),
    *(".bash_history", ".lesshst", ".python_history", ".viminfo", ".zsh_history"),
)
MOST_NAMED = 10
REFRESHING = "looking at the files again"

# For each file, by its upper layer and its path, a text that changes when the file does.
Stamps = dict[tuple[str, str], str]


class NotKept(Failure):
    """The VM has the only copy of some files."""


def kept_files() -> Path:
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state"
    return Path(os.path.abspath(state)) / "sefa/kept"


def disposable(env: Mapping[str, str]) -> list[Path]:
    """A variable that names / or the home directory must not make all of it scratch."""
    named = (Path(env[name]) for name in DISPOSABLE_VARIABLES if env.get(name, "").startswith("/"))
    home = Path(env.get("HOME", "/"))
    chosen = (path.resolve() for path in named if not home.is_relative_to(path))
    return [*map(Path, DISPOSABLE), cache(), *chosen]


def projects(directory: Path, skipped: Iterable[Path]) -> list[Path]:
    """The tree that a command works in is no scratch, even in /tmp: /tmp/a, for /tmp/a/b/c."""
    return [
        top / directory.relative_to(top).parts[0] for top in skipped if top in directory.parents
    ]


def scratch_of(command: Command) -> Callable[[Path], bool]:
    """Tells what is scratch by the command's own variables, but not by those of the cluster."""
    named = set(disposable(command.env)) - set(disposable(os.environ))
    trees = projects(Path(command.directory), named)
    return lambda path: (
        any(map(path.is_relative_to, named)) and not any(map(path.is_relative_to, trees))
    )


def describe(folder: Path, names: list[str]) -> str:
    count = "1 file was" if len(names) == 1 else f"{len(names)} files were"
    more = [f"and {len(names) - MOST_NAMED} more"] if len(names) > MOST_NAMED else []
    heading = f"{count} written outside the shared directories (see --share), and kept in {folder}:"
    return "\n    ".join([heading, *names[:MOST_NAMED], *more])


class Files:
    """Any thread may use it."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        other = cluster.other_root
        # Where the guest has what commands wrote, each with their / at its top.
        self._uppers = [f"{protocol.LAYERS}/{layer}/upper" for layer in ("live", "cached")]
        self._uppers += [f"{protocol.LAYERS}/cached/upper{other}"] if other else []
        self._folders = kept_files()
        self._shares = {path: path.stat() for path in cluster.config.shared_directories()}
        self._lock = threading.Lock()
        self._system = self._system_state()
        self._refreshing: Process | None = None
        self._kept: Stamps = {}
        # What is scratch for every command, and the trees to search despite that.
        self._skipped = {*disposable(os.environ), *filter(None, [other])}
        self._tops = {Path("/")}

    def _system_state(self) -> list[int]:
        tops = filter(None, (Path("/"), self._cluster.other_root))
        names = (*SYSTEM_SIGNS, self._cluster.config.arch.libraries.lstrip("/"))
        signs = [top / name for top in tops for name in names]
        return [path.stat().st_mtime_ns for path in signs if path.exists()]

    def _refresh_arguments(self, now: float | None) -> dict[str, object]:
        system = self._system_state()
        has_changed, self._system = system != self._system, system
        return {"system": has_changed, "now": now}

    def refresh(self) -> None:
        """Does not wait, nor pile up requests for a guest that hangs."""
        if not self._refreshing or self._refreshing.has_ended():
            arguments = self._refresh_arguments(None)
            request = self._cluster.machine.request
            self._refreshing = request(protocol.REFRESH, REFRESHING, arguments)

    def begin(self, directory: Path) -> Stamps:
        """Before a command. Returns what is kept so far."""
        for path, first in self._shares.items():
            # QEMU holds on to the directory that was there at first.
            if not path.exists() or not os.path.samestat(first, path.stat()):
                raise Failure(f"{path} was removed or replaced: stop and start the cluster")
        self._cluster.ask(protocol.REFRESH, REFRESHING, **self._refresh_arguments(time.time()))
        with self._lock:
            self._tops.update(projects(directory, self._skipped))
            return dict(self._kept)

    def write_back(self) -> None:
        self._cluster.ask(protocol.WRITE_BACK, "some output did not reach a shared directory")

    def _written(self) -> Stamps:
        found: Stamps = {}
        for upper, top in itertools.product(self._uppers, self._tops):
            listing = self._cluster.ask(
                protocol.LIST_WRITTEN,
                "listing the files that were written",
                top=f"{upper}{top}".rstrip("/"),
                skipped=[f"{upper}{path}" for path in self._skipped],
                skipped_names=list(DISPOSABLE_NAMES),
            )
            for record in os.fsdecode(listing).split("\0")[:-1]:
                stamp, _, path = record.partition(" ")
                found[upper, path.removeprefix(upper)] = stamp
        return found

    def keep(self, known: Stamps | None = None, command: Command | None = None) -> str:
        """Copies the files that differ from the known ones, or else from all kept, to a new folder.

        Leaves out the command's own scratch. Returns what to tell the caller, if anything.
        """
        with self._lock:
            known = self._kept if known is None else known
            written = self._written()
            new = sorted(file for file, stamp in written.items() if known.get(file) != stamp)
            if command:
                is_scratch = scratch_of(command)
                new = [(upper, name) for upper, name in new if not is_scratch(Path(name))]
            names = sorted(name for _, name in new)
            if not names:
                self._kept.update(written)
                return ""
            try:
                self._folders.mkdir(parents=True, exist_ok=True)
                prefix = time.strftime("%Y-%m-%d-%H%M%S-")
                folder = Path(tempfile.mkdtemp(prefix=prefix, dir=self._folders))
                for upper, group in itertools.groupby(new, lambda file: file[0]):
                    self._copy(upper, [name for _, name in group], folder)
            except (OSError, Failure) as error:
                raise NotKept(
                    f"cannot keep {names[0]}{' and others' * (len(names) > 1)} in {self._folders}: "
                    f"{error}\nUse --share, or set XDG_STATE_HOME to another place."
                ) from error
            self._kept.update(written)
        return describe(folder, names)

    def _copy(self, upper: str, names: list[str], folder: Path) -> None:
        # A process in the background may still be changing or removing its files.
        pack = ["tar", "--create", "--sparse", "--format=posix", "--ignore-failed-read"]
        pack += ["--no-recursion", "--no-unquote", "--null", "--files-from=-"]
        unpack = ["tar", "--extract", "--no-same-owner", "--no-same-permissions"]
        complaint = bytearray()
        with tempfile.TemporaryFile() as errors:
            with subprocess.Popen(
                unpack, cwd=folder, stdin=subprocess.PIPE, stderr=errors, start_new_session=True
            ) as unpacker:
                sinks = (_sink_of(unpacker), complaint.extend)
                packer = self._cluster.spawn(pack, SWITCH, ROOT, ADMIN_ENV, upper, sinks)
                packer.write(b"".join(os.fsencode(f".{name}\0") for name in names), None)
                packer.close_input()
                status = packer.wait(None, check=False).returncode
            errors.seek(0)
            complaint += errors.read()
        # 1 says that a file changed while it was read.
        if status > 1 or unpacker.returncode:
            raise Failure(complaint.decode(errors="replace").strip())


def _sink_of(process: "subprocess.Popen[bytes]") -> Sink:
    def write(data: bytes) -> None:
        assert process.stdin
        # If it has ended, its status says why.
        with contextlib.suppress(OSError, ValueError):
            process.stdin.write(data)

    return write
