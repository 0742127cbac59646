# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""One run of mpi-rounds over one libfabric provider, on a layout's pair of hosts."""

import signal
import time

from events.layouts import LAUNCH_NETDEV
from sefarun.network import SWITCH
from sefarun.shell import Failure

START_SECONDS = 200


class Job:
    """Once it has failed, `failure` says how, and it does nothing more."""

    def __init__(self, cluster, layout, provider):
        self.failure = ""
        self.processes = []
        # Those that it has lived through, the current one included.
        self.seeds = []
        self._cluster = cluster
        command = ["mpirun", "--mca", "pml", "cm", "--mca", "mtl", "ofi"]
        command += ["--mca", "btl", "self", "--mca", "coll", "basic,libnbc"]
        command += ["--mca", "opal_common_ofi_provider_include", provider]
        command += ["--mca", "oob_tcp_if_include", LAUNCH_NETDEV]
        for host, nic in layout.ranks:
            command += ["--host", f"host{host}:{len(layout.nics)}", "-n", "1"]
            # Left to Open MPI, the choice of NIC would differ from run to run.
            command += ["-x", f"FI_TCP_IFACE=eth{nic}"]
            command += ["-x", f"FI_SEFA_DEVICE={layout.device(host, nic)}"]
            command += [cluster.user_build / "bin/mpi-rounds", ":"]
        # Setting up the other providers would only slow the start.
        env = {"FI_PROVIDER": "tcp,ofi_rxm" if provider == "tcp" else provider}
        if provider == "sefa":
            env["FI_LOG_LEVEL"] = "warn"
        self._mpirun = cluster.start(command[:-1], layout.hosts[0], env=env)

    @property
    def gave_wrong_data(self):
        return "wrong data" in self._mpirun.stderr

    def _expect(self, pattern, deadline):
        if not self.failure:
            try:
                return self._mpirun.wait_for(pattern, max(deadline - time.monotonic(), 1))
            except Failure as failure:
                self._fail(f"no '{pattern}'", failure)
        return None

    def _fail(self, what, failure):
        """Raises the failure if it is the VM's and not the job's."""
        if not str(failure).startswith(self._mpirun.name):
            raise failure
        status = self._mpirun.returncode
        how = "it hangs" if status is None else f"exit status {status}"
        self.failure = f"{what}: {how}\n{self._mpirun.stdout[-200:]}{self._mpirun.stderr[:3000]}"

    def _tell(self, line):
        if not self.failure:
            self._mpirun.write(f"{line}\n".encode())

    def await_ready(self):
        if found := self._expect(r"ready ([\d ]+)\n", time.monotonic() + START_SECONDS):
            self.processes = found[1].split()

    def begin(self):
        self._tell(self.seeds[-1])

    def await_running(self, deadline):
        self._expect(f"running {self.seeds[-1]} ", deadline)

    def finish(self):
        self._tell("finish")

    def await_finished(self, deadline):
        self._expect(f"finished {self.seeds[-1]} ", deadline)

    def close(self):
        self._mpirun.close_input()

    def await_exit(self, deadline):
        if not self.failure:
            try:
                self._mpirun.wait(max(deadline - time.monotonic(), 1))
            except Failure as failure:
                self._fail("no clean exit", failure)

    def kill(self):
        if self._mpirun.returncode is None:
            self._mpirun.kill(signal.SIGTERM)
            if self.processes:
                self._cluster.administer(SWITCH, f"kill -KILL {' '.join(self.processes)} || true")
