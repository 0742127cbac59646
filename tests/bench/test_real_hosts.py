# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""scripts/bench --hosts, between two VMs. An ssh of the test's own reaches them through FIFOs."""

import json
import os
import subprocess
import threading

import pytest

from sefarun import cable
from sefarun.cluster import ROOT
from sefarun.config import Config
from sefarun.network import SWITCH
from sefarun.paths import CHECKOUT

SSH = """#!/bin/sh
call=$(mktemp -d {directory}/call.XXXXXX)
mkfifo $call/input $call/status
printf %s "$3" >$call/command
echo "$2 $call" >{directory}/calls
exec 3<&0
cat <&3 >$call/input 2>&- &
read -r status <$call/status
cat $call/output
exit $status
"""


def answer(vm, call):
    """In the initial namespace, as on a real host: a new RDMA device appears only there."""
    process = vm.start((call / "command").read_text(), SWITCH, user=ROOT)

    def pass_on_end_of_input():
        (call / "input").read_bytes()
        process.close_input()

    threading.Thread(target=pass_on_end_of_input, daemon=True).start()
    result = process.wait(300, check=False)
    (call / "output").write_text(result.stdout + result.stderr)
    (call / "status").write_text(f"{result.returncode}\n")


def relay(vms, directory):
    with open(os.open(directory / "calls", os.O_RDWR)) as calls:
        for line in calls:
            name, call = line.split()
            host = int(name.removeprefix("host"))
            threading.Thread(target=answer, args=(vms[host], directory / call)).start()


@pytest.mark.full
@pytest.mark.cluster(kernel="6.12")
def test_two_real_hosts(own_vm, tmp_path):
    (tmp_path / "ssh").write_text(SSH.format(directory=tmp_path))
    (tmp_path / "ssh").chmod(0o755)
    os.mkfifo(tmp_path / "calls")
    vms = cable.boot_pair(*[Config(cpus=1, memory=2 << 30, directory=tmp_path)] * 2)
    try:
        for host, vm in vms.items():
            cable.plug_in(vm, host, initial=True)
        threading.Thread(target=relay, args=(vms, tmp_path), daemon=True).start()
        cases = ["latency", "stream", "lossy-latency", "multipath"]
        options = ["--hosts", "host1", "host2", "--repeat", "1", "--json", tmp_path / "rows"]
        env = {**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}"}
        subprocess.run([CHECKOUT / "scripts/bench", *cases, *options], env=env, check=True)
        for vm in vms.values():
            assert not vm.administer(SWITCH, "rdma link")
    finally:
        for vm in vms.values():
            vm.stop()
    rows = json.loads((tmp_path / "rows").read_text())["rows"]
    assert [row["contender"] for row in rows if row["median"]] == ["sefa", "tcp"] * 2
    assert all(row["unavailable"] for row in rows[4:])
