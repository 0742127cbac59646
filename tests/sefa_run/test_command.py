# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""A plain run, as a user calls it. test_running.py has all that it shares with "exec"."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from calling import SEFA_RUN, User, kept

from sefarun import kernels
from sefarun.cluster import Cluster
from sefarun.config import Config
from sefarun.files import Files
from sefarun.paths import cache
from sefarun.shell import Failure


@pytest.fixture
def user(tmp_path):
    return User(tmp_path)


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        pytest.param("--rails 4", marks=pytest.mark.full),
        pytest.param("--rails 4 --separate-rails", marks=pytest.mark.full),
        pytest.param("--rails 2 --ipv6", marks=pytest.mark.full),
        pytest.param("--rails 2 --type efa", marks=pytest.mark.full),
        pytest.param("--kernel rt", marks=pytest.mark.full),
    ],
    ids=lambda arguments: arguments or "plain",
)
def test_the_demo(own_vm, user, arguments):
    result = user.run(*arguments.split())
    assert result.returncode == 0, result.stderr
    assert re.search(r"4 MPI ranks on 2 hosts(?s:.*)Latency.*\nBandwidth", result.stdout)
    assert int(re.search(r"(\d+) resent", result.stdout)[1]) > 0


@pytest.mark.full
def test_streams_status_and_files(own_vm, user):
    script = "cat; echo to stderr >&2; hostname >written; echo passed >../report; exit 7"
    result = user.run("--", "sh", "-c", script, text="from stdin\n")
    assert (result.returncode, result.stdout) == (7, "from stdin\n")
    assert "to stderr\n" in result.stderr
    assert (user.directory / "written").read_text() == "host1\n"
    assert kept(result.stderr) == {user.top / "report": "passed\n"}
    assert not (user.top / "report").exists()
    assert not user.qemu()


@pytest.mark.full
def test_a_kernel_package_by_its_release(own_vm, user):
    """What --kernel host does with the running release."""
    release = kernels.find("6.1").release
    result = user.run("--kernel", release, "--", "sh", "-ec", "uname -r; ibv_devinfo -l")
    assert (result.returncode, result.stdout.split()[::4]) == (0, [release, "sefa0"]), result.stderr


@pytest.mark.full
@pytest.mark.parametrize(
    ("options", "number", "status"), [([], signal.SIGINT, 130), (["--timeout", "5"], 0, 124)]
)
def test_a_run_that_is_cut_short_keeps_its_files(own_vm, user, options, number, status):
    script = "echo partial >../report; echo up; sleep 500"
    with user.popen("--type", "none", *options, "--", "sh", "-c", script) as process:
        assert process.stdout.readline() == "up\n"
        assert user.qemu()
        process.send_signal(number)
        assert process.wait(60) == status
        assert kept(process.stderr.read()) == {user.top / "report": "partial\n"}
    assert not user.qemu()


@pytest.mark.full
@pytest.mark.parametrize("root", ["/", "debian13"])
def test_writes_are_kept_when_run_from_the_top(own_vm, user, root):
    script = "mkdir /results; echo passed >/results/x.xml"
    result = user.run("--type", "none", "--root", root, "--", "sudo", "sh", "-ec", script, cwd="/")
    assert result.returncode == 0, result.stderr
    assert {str(path): text for path, text in kept(result.stderr).items()} == {
        "/results/x.xml": "passed\n"
    }


@pytest.mark.full
def test_files_that_cannot_be_delivered_fail_the_run(own_vm, user):
    (user.top / "state").write_text("in the way")
    result = user.run("--type", "none", "--pcap", "/dev/full", "--", "touch", "../report")
    assert result.returncode == 125
    assert f"cannot keep {user.top}/report in" in result.stderr
    assert "cannot write /dev/full: No space left on device" in result.stderr


@pytest.mark.full
def test_a_write_that_a_full_disk_refuses_later_fails_the_run(own_vm, user):
    """The guest caches the write, so the program itself is told of no error."""
    script = 'mount -t tmpfs -o size=1m none "$PWD"; cd "$PWD"; exec "$0" --type none -- "$@"'
    write = ["sh", "-c", "head -c 3000000 /dev/zero >big; true"]
    command = ["unshare", "--map-root-user", "--mount", "sh", "-ec", script, SEFA_RUN, *write]
    result = subprocess.run(command, cwd=user.directory, input="", capture_output=True, text=True)
    assert result.returncode == 125
    assert re.search("did not reach a shared directory.*No space left", result.stderr)


@pytest.mark.full
def test_the_cached_layer_follows_an_installation_and_a_hung_vm_is_stopped(
    own_vm, user, monkeypatch
):
    sign = user.top / "installed"
    monkeypatch.setattr("sefarun.files.SYSTEM_SIGNS", [sign])
    cluster = Cluster(Config(link_type="none", directory=user.directory, live_files=True))
    # The cache is in that layer, and unlike /usr it is ours to write.
    with contextlib.ExitStack() as stack:
        stack.callback(cluster.stop)
        file = Path(stack.enter_context(tempfile.NamedTemporaryFile(dir=cache())).name)
        files = Files(cluster)

        def seen(text):
            file.write_text(text)
            files.begin(user.directory, {})
            return cluster.run(["cat", file]).stdout

        assert (seen("old"), seen("new")) == ("old", "old")
        sign.touch()
        assert seen("new") == "new"

        monkeypatch.setattr("sefarun.cluster.ANSWER_SECONDS", 1)
        os.kill(*user.qemu(), signal.SIGSTOP)
        with pytest.raises(Failure, match="did not answer for 1 s, and was stopped"):
            files.write_back()


@pytest.mark.full
def test_out_of_memory(own_vm, user):
    result = user.run("--type", "none", "--memory", "0.5G", "--", "tail", "/dev/zero")
    assert result.returncode == 125
    assert result.stderr.endswith("killed tail. All hosts share 512M: give more with --memory\n")
    assert "Call Trace" not in result.stderr


def test_a_kernel_that_apt_lacks(user):
    (user.directory / "old.pcap").write_text("packets")
    result = user.run("--pcap", "old.pcap", "--kernel", "6.99.0-1-amd64", "--", "true")
    assert result.returncode == 125
    assert "apt offers no linux-image-6.99.0-1-amd64" in result.stderr
    assert (user.directory / "old.pcap").read_text() == "packets"
