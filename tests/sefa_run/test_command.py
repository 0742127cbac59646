# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""scripts/sefa-run itself, as a user calls it."""

import re
import signal
import subprocess
from pathlib import Path

import pytest

from sefarun import kernels, options
from sefarun.paths import CHECKOUT

SEFA_RUN = CHECKOUT / "scripts/sefa-run"


def sefa_run(directory, *arguments, text=""):
    command = [SEFA_RUN, *arguments]
    return subprocess.run(
        command, input=text, capture_output=True, text=True, cwd=directory, timeout=600, check=False
    )


def qemu_is_left(directory):
    """The directory is on its command line."""
    for process in Path("/proc").glob("[0-9]*"):
        try:
            words = (process / "cmdline").read_bytes()
        except OSError:
            continue
        if b"qemu-system" in words and bytes(directory) in words:
            return True
    return False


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
def test_the_demo(own_vm, tmp_path, arguments):
    result = sefa_run(tmp_path, *arguments.split())
    assert result.returncode == 0, result.stderr
    assert re.search(r"4 MPI ranks on 2 hosts(?s:.*)Latency.*\nBandwidth", result.stdout)
    assert int(re.search(r"(\d+) resent", result.stdout)[1]) > 0


def test_streams_status_files_and_device_options(own_vm, tmp_path):
    script = """
        cat; echo to stderr >&2; hostname >written
        cd /sys/class/infiniband/efa_0/sefa; cat profile max_qp fault_seed fault_reorder give_up
        cat polling_128 sub_cqs link_speed
        exit 7
    """
    options = ["--type", "efa", "--profile", "efa1", "--max-qp", "9", "--shuffle", "5"]
    options += ["--give-up", "2m", "--feature", "polling_128", "--limit", "sub_cqs=2"]
    options += ["--link-speed", "400G"]
    result = sefa_run(tmp_path, *options, "--", "sh", "-c", script, text="from stdin\n")
    assert result.returncode == 7
    assert result.stdout == "from stdin\nefa1\n9\n5\n50\n120\n1\n2\n400\n"
    assert "to stderr\n" in result.stderr
    assert (tmp_path / "written").read_text() == "host1\n"


@pytest.mark.full
def test_a_kernel_package_by_its_release(own_vm, tmp_path):
    """What --kernel host does with the running release."""
    release = kernels.find("6.1").release
    result = sefa_run(tmp_path, "--kernel", release, "--", "sh", "-ec", "uname -r; ibv_devinfo -l")
    assert (result.returncode, result.stdout.split()[::4]) == (0, [release, "sefa0"]), result.stderr


def test_explain(own_vm, tmp_path):
    result = sefa_run(
        tmp_path, "--type", "efa", "--max-qp", "2", "--explain", "--", "data-then-flag"
    )
    assert result.returncode == 2
    assert re.search(r"sefa: efa_0: refused .* reached its max_qp of 2", result.stderr)


def test_a_kernel_warning_fails_the_run(own_vm, tmp_path):
    warn = "echo '<2>WARNING: CPU: 0 PID: 1 at made/up.c:1' >/dev/kmsg"
    result = sefa_run(tmp_path, "--type", "none", "--", "sudo", "sh", "-c", warn)
    assert result.returncode == 125
    assert "made/up.c" in result.stderr


def test_timeout(own_vm, tmp_path):
    result = sefa_run(tmp_path, "--type", "none", "--timeout", "1", "--", "sleep", "500")
    assert (result.returncode, qemu_is_left(tmp_path)) == (124, False)
    assert "timed out" in result.stderr


def test_interrupt(own_vm, tmp_path):
    command = [SEFA_RUN, "--type", "none", "--", "sh", "-c", "echo up; sleep 500"]
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        cwd=tmp_path,
        # A test run in the background inherits "ignore".
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stdout.readline() == b"up\n"
        assert qemu_is_left(tmp_path)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    assert not qemu_is_left(tmp_path)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("1", 1), ("9s", 9), ("9.0", 9), ("15M", 900), ("15 min", 900), (".1h", 360), ("1d", 86400)],
)
def test_ways_to_write_the_give_up_time(text, seconds):
    assert options.parse(["--give-up", text]).config.give_up == seconds


@pytest.mark.parametrize(
    ("option", "values", "setting"),
    [
        ("--link-speed", ["400", "400G", "400 Gb/s", "400gbps", "0.4Tb"], ("link_speed", "400")),
        ("--feature", ["polling_128", "Polling-128=1", "polling_128=ON"], ("polling_128", "1")),
        ("--feature", ["rdma_read=0", "rdma-read=off"], ("rdma_read", "0")),
        ("--limit", ["max_tx_batch=0", "MAX-TX-BATCH=0"], ("max_tx_batch", "0")),
    ],
)
def test_ways_to_write_a_setting(option, values, setting):
    for value in values:
        assert options.parse(["--type", "EFA", option, value]).config.settings == (setting,)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("--type roce", "'sefa', 'efa', 'none'"),
        ("--type efa --profile efa7", "'efa0', 'efa1', 'efa2', 'efa3'"),
        ("--profile efa1", "--type efa"),
        ("--feature polling_128", "--feature needs --type efa"),
        ("--limit sub_cqs=2", "--limit needs --type efa"),
        ("--type efa --feature warp", "completion_counters"),
        ("--type efa --feature polling_128=2", "NAME[=0|1]"),
        ("--link-speed 2.5", "whole number of Gb/s from 1 to 1600"),
        ("--link-speed fast", "such as 200 or 200G"),
        ("--instance p5.48xlarge --hosts 32", "holds 1023 NICs"),
        ("--hosts 0", "from 1 to"),
        ("--fault weather=1", "reorder"),
        ("--give-up 0", "from 1 to 86400"),
        ("--give-up 25h", "from 1 to 86400"),
        ("--give-up 1.5", "whole number of seconds"),
        ("--give-up 500ms", "such as 90, 90s, 15m"),
        ("--give-up never", "such as 90, 90s, 15m"),
        ("--give-up=-1", "such as 90, 90s, 15m"),
        ("--give-up 5 --type none -- true", "makes no device"),
        ("--kernel realtime -- true", "newest, rt,"),
        ("--kernel 2.6 -- true", "6.12"),
        ("--kernel 6.99.0-1-amd64 -- true", "apt offers no linux-image-6.99.0-1-amd64"),
        ("--root /nowhere -- true", "debian13"),
    ],
)
def test_a_bad_option_names_the_allowed_values(tmp_path, arguments, named):
    result = sefa_run(tmp_path, *arguments.split())
    assert result.returncode != 0
    assert named in result.stderr
