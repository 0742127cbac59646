# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""A cluster from its boot to its stop, and all that it owes to its callers meanwhile."""

import signal
import threading
from collections.abc import Callable
from pathlib import Path

from .caller import Caller
from .cluster import Cluster
from .command import FAILED, Command
from .explain import Explanations
from .files import Files, NotKept
from .job import Job
from .pcap import Capture
from .shell import Failure

# For a caller to take the rest of its output, when the cluster stops.
DELIVERY_SECONDS = 2

Say = Callable[[str], None]
# Returns what to tell the caller, if anything.
Step = Callable[[], str | None]


class Session:
    """serve() and finish() must not run at the same time."""

    def __init__(self, cluster: Cluster, explain: bool, pcap: Path | None) -> None:
        self.cluster = cluster
        self._explain = explain
        self._files = Files(cluster)
        self._capture = Capture(cluster, pcap) if pcap else None
        self._callers: dict[threading.Thread, Caller] = {}
        self._is_stopping = False
        # Whether the last finish() has left files that only the VM has.
        self.has_unkept_files = False
        # How much of the console's text a caller has been told about.
        self._console_told = 0

    def serve(self, caller: Caller, request: bytes) -> None:
        """Runs the command in a thread of its own."""
        self._is_stopping = False
        self._callers = {t: c for t, c in self._callers.items() if t.is_alive()}
        thread = threading.Thread(target=self._answer, args=(caller, request), daemon=True)
        self._callers[thread] = caller
        thread.start()

    def _answer(self, caller: Caller, request: bytes) -> None:
        status, console_told = FAILED, self._console_told
        try:
            try:
                status = self._run(caller, Command.decode(request))
            except (Failure, OSError) as failure:
                if not self.cluster.machine.lost:
                    caller.say(str(failure))
            if self._is_stopping and caller.signal:
                caller.say("the cluster was stopped")
                status = FAILED
            if not caller.is_gone and self._report_kernel(caller.say, console_told):
                status = FAILED
        finally:
            caller.finish(status)

    def _run(self, caller: Caller, command: Command) -> int:
        known = self._files.begin(Path(command.directory))
        steps: list[Step] = [self._files.write_back]
        if self._explain or command.explain:
            steps.insert(0, Explanations(self.cluster, caller.show).finish)
        # If nobody would learn where they are, the files wait for the next caller.
        steps.append(lambda: None if caller.is_gone else self._files.keep(known, command))
        try:
            status = Job(self.cluster, self._files, command, caller).run()
        finally:
            is_delivered = self._take(steps, caller.say)
        return status if is_delivered else FAILED

    def _take(self, steps: list[Step], say: Say) -> bool:
        """Takes every step even if one fails, and says what each returns. True if none failed."""
        succeeded = True
        for step in steps:
            try:
                if message := step():
                    say(message)
            except Failure as failure:
                succeeded = False
                if not self.cluster.machine.lost:
                    say(str(failure))
        return succeeded

    def _report_kernel(self, say: Say, since: int) -> bool:
        """Returns whether anything was wrong."""
        machine = self.cluster.machine
        self._console_told = machine.console.text().rfind("\n") + 1
        shortage = machine.console.shortage(self.cluster.config.memory, since)
        if fault := machine.console.fault(since):
            say(f"the guest kernel reported a fault:\n{fault.rstrip()}")
        if shortage:
            say(shortage)
        if machine.lost:
            say("the VM stopped" if fault or shortage else machine.lost)
        return bool(fault or shortage or machine.lost)

    def _keep_the_rest(self) -> str:
        self.has_unkept_files = False
        try:
            return self._files.keep()
        except NotKept:
            self.has_unkept_files = True
            raise

    def finish(self, say: Say) -> int:
        """Ends every command, and saves what is left. Returns 0 or FAILED."""
        self._is_stopping = True
        for caller in self._callers.values():
            caller.signal = caller.signal or signal.SIGTERM
        for thread, caller in self._callers.items():
            thread.join()
            caller.await_delivery(DELIVERY_SECONDS)
        steps: list[Step] = [self._capture.finish] if self._capture else []
        self._capture = None
        steps += [self.cluster.kill_all, self._files.write_back, self._keep_the_rest]
        is_delivered = self._take(steps, say)
        has_failed = self._report_kernel(say, self._console_told)
        return 0 if is_delivered and not has_failed else FAILED
