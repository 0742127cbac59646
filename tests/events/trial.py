# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Puts a job over tcp and a job over sefa through the same events at the same time."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from events.job import Job
from events.layouts import LAYOUTS
from events.series import series_of
from sefarun.network import SWITCH

PROVIDERS = ("tcp", "sefa")
# From the end of the events. TCP's backoff can take as long again as the longest outage.
FINISH_SECONDS = 90
# Starting a job costs more than a seed does, but new jobs must meet used hosts too.
SEEDS_FOR_A_JOB = 17


@dataclass(frozen=True)
class Outcome:
    seed: int
    # Each is empty if the job finished.
    tcp: str
    sefa: str
    wrong_data: bool = False
    # All that the job over sefa lived through.
    history: tuple[int, ...] = ()

    @property
    def is_a_fault(self):
        return self.wrong_data or bool(self.sefa and not self.tcp)

    def __str__(self):
        lines = [str(series_of(self.seed))]
        lines += [f"  {name}: {getattr(self, name) or 'finished'}" for name in PROVIDERS]
        if self.is_a_fault:
            replay = f"scripts/test --full tests/events/test_events.py --seeds {self.seed}"
            lines.append(f"  replay: {replay}")
            if len(self.history) > 1:
                lines.append(f"  with the job's past: --seeds {','.join(map(str, self.history))}")
        return "\n".join(lines)


class Pair:
    """A layout's two hosts, and a job over each provider that lives through several seeds."""

    # Ranks spin in MPI_Init, so jobs start sooner in turn than all at once.
    _starting = threading.Lock()

    def __init__(self, cluster, layout):
        self._cluster, self._layout = cluster, layout
        self._jobs = {}
        self._explained = 0
        layout.wire(cluster)

    def _start_jobs(self):
        if lacking := [provider for provider in PROVIDERS if provider not in self._jobs]:
            with self._starting:
                for provider in lacking:
                    self._jobs[provider] = Job(self._cluster, self._layout, provider)
                for provider in lacking:
                    self._jobs[provider].await_ready()

    def _on_jobs(self, action, wait=None):
        for job in self._jobs.values():
            action(job)
        deadline = time.monotonic() + FINISH_SECONDS
        for job in self._jobs.values() if wait else ():
            wait(job, deadline)

    def _run_scripts(self, scripts):
        by_rank = zip(*(job.processes for job in self._jobs.values() if job.processes), strict=True)
        ranks = "".join(f"RANK{n}='{' '.join(ids)}'\n" for n, ids in enumerate(by_rank))
        by_host = {}
        for host, script in scripts:
            by_host[host] = f"{by_host.get(host, ranks)}{script}\n"
        self._cluster.administer_each(by_host, by_host.get)

    def _play(self, series):
        """A slow step delays the rest, so that no event is shorter than it says."""
        now = 0
        for when, scripts in series.steps():
            time.sleep(when - now)
            now = when
            self._run_scripts(scripts)

    def _packets_sent(self):
        def read(host):
            return "cat /sys/class/infiniband/*/ports/1/hw_counters/tx_pkts"

        return list(
            map(int, "".join(self._cluster.administer_each(self._layout.hosts, read)).split())
        )

    def _explanations(self):
        """What the pair's devices have logged since the last call. RNR is no trouble."""
        devices = tuple(f"sefa: {self._layout.device(*rank)}:" for rank in self._layout.ranks)
        log = self._cluster.administer(SWITCH, "dmesg --notime").splitlines()
        lines = [line for line in log if line.startswith(devices) and "status 10" not in line]
        new, self._explained = lines[self._explained :], len(lines)
        return "".join(f"{line}\n" for line in new[:10])

    def try_seed(self, seed, is_last):
        series = series_of(seed)
        self._start_jobs()
        tcp, sefa = (self._jobs[provider] for provider in PROVIDERS)
        self._on_jobs(lambda job: job.seeds.append(seed))
        if series.idle:
            self._play(series)
        self._on_jobs(Job.begin, Job.await_running)
        if not series.idle:
            self._play(series)
        self._on_jobs(Job.finish, Job.await_finished)
        for scripts in series.last_steps():
            self._run_scripts(scripts)
        closing = is_last or len(sefa.seeds) == SEEDS_FOR_A_JOB
        if closing:
            self._on_jobs(Job.close, Job.await_exit)
            assert sefa.failure or all(self._packets_sent()), "the job left a NIC unused"
        for provider, job in list(self._jobs.items()):
            if closing or job.failure:
                self._jobs.pop(provider).kill()
        trouble = sefa.failure and sefa.failure + self._explanations()
        return Outcome(seed, tcp.failure, trouble, sefa.gave_wrong_data, tuple(sefa.seeds))


def try_seeds(cluster, seeds):
    """Prints each outcome as it comes, and returns them all."""
    started = time.monotonic()

    def try_layout(layout):
        own = [seed for seed in seeds if series_of(seed).layout == layout]
        pair = Pair(cluster, layout) if own else None
        outcomes = []
        for seed in own:
            outcomes.append(pair.try_seed(seed, seed == own[-1]))
            print(f"[{time.monotonic() - started:.0f} s] {outcomes[-1]}\n", end="", flush=True)
        return outcomes

    with ThreadPoolExecutor(len(LAYOUTS)) as pool:
        return [outcome for outcomes in pool.map(try_layout, LAYOUTS) for outcome in outcomes]


def complaints(outcomes):
    """Empty if sefa did as well as TCP, and TCP finished often enough to be a measure."""
    found = [str(outcome) for outcome in outcomes if outcome.is_a_fault]
    for layout in LAYOUTS:
        own = [outcome for outcome in outcomes if series_of(outcome.seed).layout == layout]
        unfinished = [outcome for outcome in own if outcome.tcp]
        if 4 * len(unfinished) > len(own):
            count = f"{len(own) - len(unfinished)} of {len(own)}"
            found.append(f"TCP finished only {count} seeds with {layout.name}:\n{unfinished[0]}")
    return found
