# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""A cluster that stays up. The tests of one kernel share it, and the last one stops it."""

import fcntl
import os
import pty
import re
import select
import signal
import struct
import termios
from pathlib import Path

import pytest
from calling import User, kept

pytestmark = pytest.mark.usefixtures("own_vm")
# Its arguments are a port, and the status with which it exits once a client has come.
SERVER = """perl -MSocket -e 'socket(S, AF_INET, SOCK_STREAM, 0);
    bind(S, sockaddr_in(shift, INADDR_ANY)); listen(S, 1);
    accept(C, S); print "served"; exit shift'"""


@pytest.fixture(scope="module", params=["6.12", pytest.param("6.1", marks=pytest.mark.full)])
def user(request, shared_vm, tmp_path_factory):
    shared_vm.stop()
    user = User(tmp_path_factory.mktemp("running"))
    (user.top / "a share, 'too'").mkdir()
    options = ["--type", "efa", "--max-qp", "2", "--share", "../a share, 'too'"]
    options += ["--profile", "efa1", "--shuffle", "5", "--give-up", "2m", "--link-speed", "400G"]
    options += ["--feature", "polling_128", "--limit", "sub_cqs=2"]
    started = user.run(*options, "--kernel", request.param, "start")
    assert started.returncode == 0, started.stderr
    yield user
    user.run("stop")


def shell(user, script, *options, **more):
    return user.run("exec", *options, "--", "sh", "-c", script, **more)


def test_status_and_a_name_that_is_taken(user):
    heading, row = user.run("status").stdout.splitlines()
    assert heading.split()[:2] == ["NAME", "STATE"]
    assert re.match(rf"default +running +\d:\d\d:\d\d +2 +\d+ +{user.directory} +--type efa", row)
    again = user.run("start")
    assert (again.returncode, "is already running" in again.stderr) == (125, True)
    absent = shell(user, "true", "--name", "other")
    assert (absent.returncode, "(running: default)" in absent.stderr) == (125, True)
    beyond = shell(user, "true", "--host", "3")
    assert (beyond.returncode, "there is no host 3" in beyond.stderr) == (125, True)


def test_the_device_options(user):
    names = "profile max_qp fault_seed fault_reorder give_up polling_128 sub_cqs link_speed"
    result = shell(user, f"cd /sys/class/infiniband/efa_0/sefa; cat {names}")
    assert result.stdout.split() == ["efa1", "2", "5", "50", "120", "1", "2", "400"]


def test_streams_status_host_directory_and_environment(user):
    (user.directory / "below").mkdir()
    word = "it's $HOME; \\ é"
    script = "cat; hostname; pwd; printenv WORD; echo to stderr >&2; exit 7"
    env = {**user.env, "WORD": word}
    text = "x" * 200_000 + "\n"
    result = shell(user, script, "--host", "2", text=text, env=env, cwd=user.directory / "below")
    assert (result.returncode, result.stderr) == (7, "to stderr\n")
    assert result.stdout == f"{text}host2\n{user.directory}/below\n{word}\n"


def test_files_are_seen_as_they_are_now(user):
    """Changes that keep a file's size, within the same second if exec is that quick."""
    places = [user.top / "outside", user.directory / "inside"]
    for place in places:
        place.mkdir()
        for name in ("edited", "replaced", "removed"):
            (place / name).write_text("old ")
    script = "for d in ../outside inside; do cat $d/edited $d/replaced $d/removed $d/made; done"
    assert shell(user, script).stdout == "old old old " * 2
    for place in places:
        (place / "edited").write_text("new ")
        (place / "draft").write_text("NEW ")
        (place / "draft").replace(place / "replaced")
        (place / "removed").unlink()
        (place / "made").write_text("made ")
    assert shell(user, script).stdout == "new NEW made " * 2


def test_a_running_command_sees_a_change(user):
    script = "test -e ../flag; echo looked; until test -e ../flag; do sleep 0.1; done"
    with user.popen("exec", "--timeout", "60", "--", "sh", "-c", script) as process:
        assert process.stdout.readline() == "looked\n"
        (user.top / "flag").touch()
        assert process.wait(120) == 0


def test_writes_go_through_or_are_kept(user):
    odd = user.top / "out/-a b\\n\n'é"
    (user.top / "mine").write_text("mine\n")
    script = """
        echo 1 >here; (cd ../a*too*; echo 2 >there); echo 3 >>../mine;
        mkdir ../out ../.cache
        echo 4 >"$ODD"; echo >../.cache/x; echo >/tmp/scratch; sudo touch /etc/x /usr/lib/x
    """
    result = shell(user, script, env={**user.env, "ODD": str(odd)})
    assert result.returncode == 0, result.stderr
    assert (user.directory / "here").read_text() == "1\n"
    assert (user.top / "a share, 'too'/there").read_text() == "2\n"
    assert kept(result.stderr) == {user.top / "mine": "mine\n3\n", odd: "4\n"}
    assert f"\n    {user.top}/mine\n" in result.stderr
    assert ((user.top / "mine").read_text(), odd.parent.exists()) == ("mine\n", False)
    # Only what is new is kept again.
    assert kept(shell(user, "echo 5 >../mine").stderr) == {user.top / "mine": "5\n"}


def test_one_commands_scratch_is_not_anothers(user):
    env = {**user.env, "TMPDIR": "/srv/scratch"}
    script = "sudo mkdir -p /srv/scratch; echo 1 | sudo tee /srv/scratch/first"
    assert shell(user, script, env=env).stderr == ""
    result = shell(user, "echo 2 | sudo tee /srv/scratch/second")
    assert kept(result.stderr) == {Path("/srv/scratch/second"): "2\n"}


def test_stop_leaves_the_cluster_up_if_files_cannot_be_kept(user):
    state, aside = user.top / "state", user.top / "state-aside"
    state.mkdir(exist_ok=True)
    state.rename(aside)
    state.touch()
    assert shell(user, "echo 7 >../precious").returncode == 125
    stopped = user.run("stop")
    assert (stopped.returncode, "stays up" in stopped.stderr) == (125, True)
    state.unlink()
    aside.rename(state)
    assert kept(shell(user, "true").stderr) == {user.top / "precious": "7\n"}


def test_output_that_is_not_delivered_fails(user):
    with open("/dev/full", "wb") as full:
        result = shell(user, "echo lost", stdout=full)
    assert result.returncode == 125
    assert "cannot write to standard output: No space left on device" in result.stderr


def test_a_stalled_reader_holds_up_nobody_and_ends_the_command_when_it_goes(user):
    with user.popen("exec", "--", "yes") as process:
        assert process.stdout.readline() == "y\n"
        # Several times what a command may send ahead of its reader.
        assert len(shell(user, "head -c 4000000 /dev/zero").stdout) == 4_000_000
        process.stdout.close()
        assert (process.wait(60), process.stderr.read()) == (128 + signal.SIGPIPE, "")


def test_a_signal_ends_the_command_on_every_host_and_no_other(user):
    shell(user, "sleep 601 >/dev/null 2>&1 &")
    script = "trap 'echo caught; exit' INT; setsid sefa-on 2 sh -c 'echo up; exec sleep 602' & wait"
    with user.popen("exec", "--", "sh", "-c", script) as process:
        assert process.stdout.readline() == "up\n"
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stdout.read()) == (130, "caught\n")
    assert shell(user, "grep -ahos 'sleep.60[12]' /proc/*/cmdline").stdout == "sleep\x00601\n"


@pytest.mark.full
def test_the_command_of_a_caller_that_was_killed_ends(user):
    with user.popen("exec", "--", "sh", "-c", "echo $$; exec sleep 603") as process:
        pid = int(process.stdout.readline())
        process.kill()
    waiting = shell(user, f"while test -e /proc/{pid}; do sleep 0.1; done", "--timeout", "60")
    assert waiting.returncode == 0


def test_a_terminal(user):
    ours, theirs = pty.openpty()
    seen = bytearray()

    def expect(text):
        while text not in seen:
            assert select.select([ours], [], [], 60)[0], seen
            seen.extend(os.read(ours, 4096))

    def resize(rows, columns):
        fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    resize(30, 100)
    before = termios.tcgetattr(theirs)
    script = """
        trap 'stty size' WINCH; trap 'exit 9' INT
        stty size; read -r line; echo "got $line"; while :; do sleep 0.1; done
    """
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    login = {"preexec_fn": lambda: os.login_tty(os.dup(0))}
    with user.popen("exec", "--timeout", "120", "sh", "-c", script, **streams, **login) as process:
        expect(b"30 100")
        os.write(ours, b"typed\n")
        expect(b"got typed")
        resize(40, 120)
        expect(b"40 120")
        os.write(ours, b"\x03")
        assert process.wait(60) == 9
    assert termios.tcgetattr(theirs) == before
    os.close(ours)
    os.close(theirs)


def test_explain_and_then_a_timeout(user):
    probes = "for i in 1 2 3; do sefa-probe efa_0 192.0.2.2; done; data-then-flag"
    result = shell(user, probes, "--explain")
    assert result.returncode == 2
    assert len(re.findall(r"^sefa: efa_0: QP .* with status 9", result.stderr, re.M)) == 1
    assert re.search(r"^sefa: 2 more like efa_0: QP .* with status 9", result.stderr, re.M)
    assert re.search(r"sefa: efa_0: refused .* reached its max_qp of 2", result.stderr)

    result = user.run("exec", "--timeout", "1s", "--host", "2", "--", "sleep", "604")
    assert result.returncode == 124
    assert re.search(r"timed out after 1 s.*\n +host2, process \d+, .*: sleep 604\n", result.stderr)
    assert re.search(r"host1, efa_0: .*wr_err_bad_qp 3", result.stderr)


@pytest.mark.full
def test_a_timeout_shows_a_stack(user):
    result = shell(user, "ssh host2 sleep 605; true", "--timeout", "5")
    assert re.search(r"host2, .*sleeping in .*: sleep 605\n +in \w*nanosleep", result.stderr)


@pytest.mark.parametrize(
    ("server", "client", "status", "said"),
    [
        ("7001 3", "0", 3, "host2 exited 3; the client on host1 exited 0"),
        pytest.param(
            "7002 3", "4", 4, "exited 3; the client on host1 exited 4", marks=pytest.mark.full
        ),
    ],
    ids=["server-fails", "both-fail"],
)
def test_a_server_and_its_client(user, server, client, status, said):
    port = server.split()[0]
    connect = ["bash", "-c", f": </dev/tcp/host2/{port} && exit {client}"]
    result = user.run("exec", "--server", f"{SERVER} {server}", "--port", port, "--", *connect)
    assert (result.returncode, result.stdout) == (status, "")
    assert result.stderr.startswith("server: served\nsefa-run: the server on ")
    assert said in result.stderr


@pytest.mark.full
@pytest.mark.parametrize(
    ("server", "client", "status", "said"),
    [
        ("exit 5", "true", 5, "exited 5 before it listened"),
        ("true", "true", 125, "exited 0 before it listened"),
        (f"{SERVER} 7003 0", "true", 0, "host2 was still running, and was stopped"),
        (f"{SERVER} 7004 0", "false", 1, "the client on host1 exited 1"),
        (f"{SERVER} 7005 6", ": </dev/tcp/host2/7005; sleep 606", 6, "host1 was still running"),
    ],
    ids=["fails", "ends", "stays", "client-fails", "client-hangs"],
)
def test_a_pair_that_does_not_end_together(user, server, client, status, said):
    result = user.run("exec", "--server", server, "--", "bash", "-c", client)
    assert (result.returncode, said in result.stderr) == (status, True), result.stderr


def test_a_kernel_warning_fails_one_command(user):
    result = shell(user, "echo '<2>WARNING: CPU: 0 PID: 1 at made/up.c:1' | sudo tee /dev/kmsg")
    assert (result.returncode, "made/up.c" in result.stderr) == (125, True)


def test_stop_ends_commands_and_keeps_their_files(user):
    with user.popen("exec", "--", "sh", "-c", "echo 6 >../last; echo up; sleep 607") as process:
        assert process.stdout.readline() == "up\n"
        stopped = user.run("stop")
        assert (stopped.returncode, stopped.stderr) == (0, "")
        said = process.stderr.read()
        assert (process.wait(60), "the cluster was stopped" in said) == (125, True)
    assert kept(said) == {user.top / "last": "6\n"}
    assert not user.qemu()
    assert not list((user.top / "run").iterdir())


@pytest.mark.full
def test_two_clusters_and_their_deaths(tmp_path):
    user = User(tmp_path)
    try:
        for name, hosts in (("one", "1"), ("three", "3")):
            assert user.run("start", name, "--type", "none", "--hosts", hosts).returncode == 0
            assert shell(user, "grep -c ' host' /etc/hosts", "--name", name).stdout == f"{hosts}\n"
        rows = [line.split() for line in user.run("status").stdout.splitlines()[1:]]
        owners = {row[0]: os.pidfd_open(int(row[4])) for row in rows}
        first_vm, second_vm = map(os.pidfd_open, sorted(user.qemu()))
        signal.pidfd_send_signal(first_vm, signal.SIGKILL)
        signal.pidfd_send_signal(owners["three"], signal.SIGKILL)
        for process in (first_vm, second_vm, *owners.values()):
            assert select.select([process], [], [], 60)[0]
            os.close(process)
        result = user.run("status")
        assert result.returncode == 1
        assert re.search(r"'one' had died.*\n.*the VM stopped", result.stderr)
        assert re.search(r"'three' had died.*was killed", result.stderr)
        assert not list((tmp_path / "run").iterdir())
    finally:
        for name in ("one", "three"):
            user.run("stop", name)


@pytest.mark.full
def test_a_start_that_fails_leaves_nothing(tmp_path):
    user = User(tmp_path)
    result = user.run("start", "--limit", "max_sq_wr=4000000000")
    assert (result.returncode, "refuses max_sq_wr" in result.stderr) == (125, True), result.stderr
    assert not list((tmp_path / "run").iterdir())
