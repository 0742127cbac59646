# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The parts of sefa-run that need no VM."""

import os
import re
import select
import socket
import threading
from dataclasses import replace
from pathlib import Path

import pytest
from calling import User

from sefarun import diagnosis, files, progress, registry, streams
from sefarun.command import Command
from sefarun.config import Config
from sefarun.console import Console
from sefarun.explain import Folder
from sefarun.guest.files import list_written
from sefarun.shell import Failure

ABOUT = registry.Description(1, True, 0, 2, "/", ["start"])
OUT_OF_MEMORY = """\
[ 9.1] tail invoked oom-killer: gfp_mask=0x140dca(GFP_HIGHUSER_MOVABLE), order=0, oom_score_adj=0
[ 9.1] CPU: 1 UID: 0 PID: 212 Comm: tail Tainted: G           OE      6.12.0
[ 9.1] Hardware name: QEMU Standard PC (Q35 + ICH9, 2009)
[ 9.1] Call Trace:
[ 9.1]  dump_header+0x43/0x1aa
[ 9.2] Out of memory: Killed process 212 (tail) total-vm:3817148kB, anon-rss:3811584kB
"""


@pytest.fixture
def run_directory(tmp_path, monkeypatch):
    """Longer than a socket's path may be."""
    path = tmp_path / ("long" * 30)
    monkeypatch.setenv("SEFA_RUN_DIR", str(path))
    return path


def test_a_cluster_lives_while_its_lock_is_held(run_directory, capsys):
    entry = registry.Entry("a")
    lock, listener = entry.claim(ABOUT)
    with listener:
        assert [each.description() for each in registry.entries()] == [ABOUT]
        entry.connect().close()
        with pytest.raises(Failure, match="'a' is already running"):
            entry.claim(ABOUT)
    entry.log.write_text("the VM stopped\n")
    os.close(lock)
    assert entry.connect() is None
    assert "is now cleared. Its last words:\nthe VM stopped" in capsys.readouterr().err
    assert not list(run_directory.iterdir())


def test_a_caller_waits_for_a_cluster_that_is_starting(run_directory, monkeypatch, capsys):
    entry = registry.Entry("a")
    lock, listener = entry.claim(replace(ABOUT, is_ready=False))

    def become_ready(_seconds):
        assert not select.select([listener], [], [], 0)[0]
        entry.describe(ABOUT)

    monkeypatch.setattr("time.sleep", become_ready)
    with listener:
        entry.connect().close()
        assert entry.description() == ABOUT
    os.close(lock)
    assert "waiting for the cluster 'a' to start" in capsys.readouterr().err


def test_only_the_owner_reaches_a_cluster(run_directory, monkeypatch):
    registry.Entry("a")
    assert run_directory.stat().st_mode & 0o777 == 0o700
    run_directory.chmod(0o750)
    with pytest.raises(Failure, match="nobody else can use"):
        registry.Entry("a")
    run_directory.chmod(0o700)
    one, other = socket.socketpair()
    with one, other:
        assert registry.is_owner(one)
        monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
        assert not registry.is_owner(one)
    with pytest.raises(Failure, match="a directory of yours"):
        registry.Entry("a")


def test_with_no_cluster(tmp_path):
    user = User(tmp_path)
    assert [user.run(action).returncode for action in ("status", "stop")] == [1, 0]


def test_a_command_keeps_its_text_and_is_refused_by_another_release():
    command = Command(["a 'b'\n", os.fsdecode(b"\xff")], env={"é": "$x"})
    assert Command.decode(command.encode()) == command
    with pytest.raises(Failure, match="another release"):
        Command.decode(b"[0, {}]")


def test_a_stalled_reader_is_given_up_after_a_signal(monkeypatch):
    monkeypatch.setattr(streams, "STALLED_SECONDS", 0)
    reading, writing = os.pipe()
    errors = []
    with open(reading, "rb"), open(writing, "wb"):
        saved = os.dup(1)
        os.dup2(writing, 1)
        try:
            output = streams.Output(1, lambda: errors.append(output.error.strerror))
            output.is_patient = False
            output.write(bytes(1 << 21))
            output.write(b"more")
        finally:
            os.dup2(saved, 1)
            os.close(saved)
    assert errors == ["its reader has stalled"]


def test_what_counts_as_written(tmp_path):
    names = "out/x.xml tmp/x home/.cache/x home/target/CACHEDIR.TAG home/target/x home/tmp/x"
    for name in names.split():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "link").symlink_to("out")
    os.mkfifo(tmp_path / "fifo")
    listing = list_written(top=str(tmp_path), skipped=[f"{tmp_path}/tmp"], skipped_names=[".cache"])
    found = {record.split(" ", 1)[1] for record in listing.decode().split("\0")[:-1]}
    assert found == {f"{tmp_path}/{name}" for name in ("out/x.xml", "home/tmp/x", "link")}


def test_scratch_is_neither_the_home_nor_the_project():
    skipped = files.disposable({"HOME": "/home/a", "TMPDIR": "/home/a", "XDG_CACHE_HOME": "/c"})
    assert (Path("/c") in skipped, Path("/home/a") in skipped) == (True, False)
    assert files.projects(Path("/usr/src/app"), skipped) == [Path("/usr/src")]
    assert files.projects(Path("/tmp"), skipped) == files.projects(Path("/srv/a"), skipped) == []


def test_a_long_list_of_kept_files_is_cut():
    lines = files.describe(Path("/kept"), [f"/{n}" for n in range(25)]).splitlines()
    assert (lines[0][:13], len(lines), lines[-1]) == ("25 files were", 12, "    and 15 more")


def test_a_lack_of_memory_is_told_from_a_fault():
    console = Console()
    os.write(console.descriptor, OUT_OF_MEMORY.encode())
    assert console.shortage(3 << 29).endswith(
        "tail. All hosts share 1536M: give more with --memory"
    )
    assert not console.fault()
    since = len(console.text())
    os.write(console.descriptor, b"[ 9.3] WARNING: at a.c:1\n")
    assert console.fault() == "[ 9.3] WARNING: at a.c:1\n"
    assert not console.shortage(1 << 30, since)
    console.close()


def test_a_rare_failure_stands_out_among_repeats():
    def failed(device, qp, status):
        cause = f"QP {qp}: a send of {qp} bytes to QP 1 at ::{qp} failed with status {status}: x"
        return f"sefa_request_failed: {device} wr_err {cause}"

    shown = []
    folder = Folder(shown.append)
    for record in [*(failed("efa_0", qp, 10) for qp in range(160)), "CPU:0 [LOST 7 EVENTS]"]:
        folder.take(record)
    folder.take(failed("efa_0", 3, 7))
    folder.take(failed("efa_1", 3, 10))
    folder.sum_up()
    starts = [
        "efa_0: QP 0:",
        "efa_0: QP 3:",
        "efa_1: QP 3:",
        "159 more like efa_0: QP 0:",
        "7 more",
    ]
    assert len(shown) == len(starts)
    assert all(line.startswith(f"sefa: {start}") for line, start in zip(shown, starts, strict=True))


def test_a_low_memlock_limit_is_named():
    assert "--memlock is 64 KiB" in diagnosis.memlock_hint(Config(memlock=64 << 10))
    assert not diagnosis.memlock_hint(Config(memlock=8 << 20)) + diagnosis.memlock_hint(Config())


@pytest.mark.parametrize(
    ("width", "shown"),
    [(0, "sefa-run: still building (0 s, 2 files)\n"), (20, "\r\x1b[Ksefa-run: building \r\x1b[K")],
    ids=["log", "terminal"],
)
def test_a_long_step_shows_progress(monkeypatch, capsys, width, shown):
    monkeypatch.setattr(progress, "_terminal_width", lambda: width)
    with progress.step("quick"):
        pass
    monkeypatch.setattr(progress, "LOG_SECONDS", 0.01)
    monkeypatch.setattr(progress, "TERMINAL_SECONDS", 0.01)
    measured = threading.Event()
    with progress.step("building", lambda: measured.set() or "2 files"):
        assert measured.wait(60)
    assert re.sub(r"\d+ s", "0 s", capsys.readouterr().err).startswith(shown)
