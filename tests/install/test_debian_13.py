# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""sefa-run on a Debian 13 host: with that release's Python, apt, compiler, kernel and QEMU."""

import re
import subprocess

import pytest

from sefarun import architectures, packages, roots
from sefarun.paths import CHECKOUT, builds, cache
from sefarun.shell import SYSTEM_PATH

pytestmark = pytest.mark.full

SEFA_RUN = "/opt/sefa/scripts/sefa-run"
USER = "user:x:1000:100::/home/user:/bin/sh\n"


def debian_13(directory):
    """Runs the rest of a command as a user, in a root with only what sefa-run would install.

    The root is read-only, so sefa-run fails if it wants more. Its cache and its builds are its own.
    """
    packages.require("sandbox")
    qemu = architectures.host().qemu_package
    root = roots.debian("trixie", [*packages.listed("run"), "python3", qemu])
    read_only = {f"/{name}": root / name for name in ("usr", "etc", "var")}
    read_only |= {"/sys": "/sys", "/etc/resolv.conf": "/etc/resolv.conf", "/opt/sefa": CHECKOUT}
    read_only["/etc/passwd"] = directory / "passwd"
    (directory / "passwd").write_text((root / "etc/passwd").read_text() + USER)
    writable = {
        "/opt/sefa/build": builds() / "debian-13/user",
        "/cache": cache() / "debian-13",
        "/cache/builds": builds() / "debian-13/modules",
        "/home/user": directory,
    }
    words = ["bwrap", "--die-with-parent", "--unshare-pid", "--proc", "/proc", "--dev", "/dev"]
    words += ["--unshare-user", "--uid", "1000", "--gid", "100"]
    words += ["--dev-bind-try", "/dev/kvm", "/dev/kvm", "--tmpfs", "/tmp", "--tmpfs", "/run"]
    for name in ("bin", "sbin", "lib", "lib64"):
        words += ["--symlink", f"usr/{name}", name]
    for place, source in read_only.items():
        words += ["--ro-bind", source, place]
    for place, source in writable.items():
        source.mkdir(parents=True, exist_ok=True)
        words += ["--bind", source, place]
    (directory / "work").mkdir(exist_ok=True)
    variables = [f"PATH={SYSTEM_PATH}", "HOME=/home/user", "SEFA_CACHE=/cache"]
    return [*words, "--chdir", "/home/user/work", "env", *variables]


@pytest.fixture
def shell(own_vm, tmp_path):
    def run(script):
        command = [*debian_13(tmp_path), "sh", "-ec", script]
        done = subprocess.run(command, input="", capture_output=True, text=True, timeout=1800)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def test_the_demo(shell):
    said = shell(SEFA_RUN)
    assert re.search(r"4 MPI ranks on 2 hosts(?s:.*)Latency.*\nBandwidth", said)
    assert int(re.search(r"(\d+) resent", said)[1]) > 0


def test_a_cluster_that_stays_up(shell, tmp_path):
    pingpong = "fi_pingpong -p efa -f efa -e rdm -c -S 65536 -I 10"
    said = shell(
        f"""
        {SEFA_RUN} --type efa start
        {SEFA_RUN} exec --server '{pingpong}' -- {pingpong} host2
        {SEFA_RUN} exec -- sh -c 'cat /sys/class/infiniband/*/ports/1/hw_counters/rx_bytes >count'
        {SEFA_RUN} exec -- sh -c 'uname -r; grep CODENAME /etc/os-release; echo passed >../report'
        {SEFA_RUN} stop
        """
    )
    assert re.search(r"\+deb13.*\nVERSION_CODENAME=trixie\n", said)
    assert int((tmp_path / "work/count").read_text()) > 10 * 65536
    (kept,) = tmp_path.glob(".local/state/sefa/kept/*/home/user/report")
    assert kept.read_text() == "passed\n"
