# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Prints where each process of the jobs in the arguments is, for a command that timed out."""

import contextlib
import os
import re
import signal
import sys
import time

from . import jobs

MOST_FRAMES = 16
LONGEST_COMMAND = 160
# For one stack, since eu-stack would wait for ever for a process that is stuck in the kernel,
# and for all of them.
STACK_SECONDS = 10
ALL_STACKS_SECONDS = 30
STATES = {"R": "running", "S": "sleeping", "D": "blocked", "T": "stopped", "t": "traced"}


def _read(pid: int, name: str) -> str:
    with open(f"/proc/{pid}/{name}", errors="replace") as file:
        return file.read()


def _stack(pid: int, host: str) -> list[str]:
    """The functions of the main thread, the innermost first. Those without names are left out."""
    # Only digits reach the shell.
    tracer = f"eu-stack -1 -p {pid} -n {4 * MOST_FRAMES} 2>/dev/null"
    with os.popen(f"timeout -s KILL {STACK_SECONDS} sefa-on {int(host)} {tracer}") as output:
        names = re.findall(r"^#\d+ +0x\w+ +([^@\n]+)", output.read(), re.MULTILINE)
    return [name for name in names if not re.match("_start|__libc_start", name)][:MOST_FRAMES]


class Process:
    def __init__(self, pid: int, hosts: dict[str, str]) -> None:
        self.pid = pid
        self.host = hosts.get(os.readlink(f"/proc/{pid}/ns/uts"), "0")
        self.state = _read(pid, "stat").rpartition(")")[2].split()[0]
        self.call = _read(pid, "wchan").strip("0")
        command = " ".join(_read(pid, "cmdline").replace("\0", " ").split())[:LONGEST_COMMAND]
        doing = STATES.get(self.state, self.state) + (f" in {self.call}" if self.call else "")
        self.summary = f"host{self.host}, process {pid}, {doing}: {command}"


def _hosts() -> dict[str, str]:
    """The number of each, by the name of its UTS namespace."""
    links = {host: f"/run/sefa/hosts/{host}/uts" for host in os.listdir("/run/sefa/hosts")}
    return {os.readlink(os.readlink(link)): host for host, link in links.items()}


def _signal_all(processes: list[Process], number: int) -> None:
    for process in processes:
        with contextlib.suppress(ProcessLookupError):
            os.kill(process.pid, number)


def main() -> None:
    hosts, processes = _hosts(), []
    for pid in [pid for job in sys.argv[1:] for pid in jobs.processes(int(job))]:
        with contextlib.suppress(OSError):
            processes.append(Process(pid, hosts))
    # Ranks that poll would starve eu-stack. The others are spared, since mpirun reports signals.
    busy = [process for process in processes if process.state == "R"]
    _signal_all(busy, signal.SIGSTOP)
    deadline = time.monotonic() + ALL_STACKS_SECONDS
    for process in sorted(processes, key=lambda process: int(process.host)):
        print(process.summary, flush=True)
        # One that waits for its children, as a shell does, is of no interest.
        is_wanted = process.call != "do_wait" and time.monotonic() < deadline
        if is_wanted and (stack := _stack(process.pid, process.host)):
            print(f"    in {' < '.join(stack)}", flush=True)
    _signal_all(busy, signal.SIGCONT)


if __name__ == "__main__":
    main()
