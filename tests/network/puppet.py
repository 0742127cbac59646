# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Verbs calls and packet taps in the guest, by way of puppet.c."""

import ipaddress
import time

from sefarun.cluster import ROOT

# Far less than the default give-up time of link type sefa, so what comes within it came "at once".
PATIENCE = 30
# How long to wait for what must not happen.
MOMENT = 0.3

ABORTED, BAD_QP, UNRESPONSIVE, UNREACHABLE = 8, 9, 13, 15


def until(condition, what):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"never: {what}"
        time.sleep(0.02)
    return value


def gid_address(text):
    gid = ipaddress.IPv6Address(text)
    return str(gid.ipv4_mapped or gid)


class Puppet:
    """One process."""

    def __init__(self, cluster):
        self._process = cluster.start(["network-puppet", "obey"], user=ROOT)
        self._answered = 0

    def ask(self, *words):
        self._process.write(f"{' '.join(map(str, words))}\n".encode())
        found = self._process.wait_for(rf"\A(?s:.{{{self._answered}}})(.*)\n", 120)
        self._answered = found.end()
        return found[1].split()

    def exit(self):
        self._process.close_input()
        self._process.wait()


class End:
    """A QP on a link."""

    def __init__(self, puppet, link, kind="srd"):
        self._puppet = puppet
        (self.number,) = puppet.ask("open_end", link.host, link.name, kind)

    def ask(self, command, *words):
        return self._puppet.ask(command, self.number, *words)

    def confirms(self, command):
        return self.ask(command) == ["1"]

    def gid(self):
        return gid_address(*self.ask("print_gid"))

    def completions(self):
        return [int(status) for status in self.ask("print_completions")]

    def await_completions(self, count):
        statuses = []
        until(lambda: statuses.extend(self.completions()) or len(statuses) >= count, "completions")
        assert len(statuses) == count, statuses
        return statuses


class Flow:
    """Batches of requests from one link to another, each with a request of every kind."""

    def __init__(self, puppet, source, target, kind="srd"):
        self.sender, self.receiver = End(puppet, source, kind), End(puppet, target, kind)
        self.sender.ask("aim", self.receiver.number)
        self.receiver.ask("aim", self.sender.number)
        self._requests = self._receives = 0

    def post(self):
        self._requests, self._receives = map(int, self.sender.ask("post_batch"))

    def statuses(self):
        """Waits for the batch to end."""
        return set(self.sender.await_completions(self._requests))

    def take_delivery(self):
        """Waits for the receiver to have the batch, which the sender may not know yet."""
        assert set(self.receiver.await_completions(self._receives)) == {0}
        until(lambda: self.sender.confirms("take_delivery"), "the right bytes")
        self._receives = 0

    def finish(self):
        """Checks that each request of the batch succeeds, and has run exactly once."""
        assert self.statuses() == {0}
        assert self.sender.confirms("print_read_right")
        if self._receives:
            self.take_delivery()
        self.assert_quiet()

    def exchange(self):
        self.post()
        self.finish()

    def assert_quiet(self):
        assert (self.sender.completions(), self.receiver.completions()) == ([], [])
        assert self.receiver.confirms("print_untouched")

    def stall(self):
        """Posts a batch that must neither arrive nor fail."""
        self.post()
        time.sleep(MOMENT)
        self.assert_quiet()

    def stream(self, bursts, size=32768):
        self.sender.ask("stream", bursts, size)


class Tap:
    def __init__(self, puppet, host, netdev):
        self._puppet = puppet
        (self._number,) = puppet.ask("open_tap", host, netdev)

    def take(self, direction):
        """The source port of each buffer that went "in" or "out". Forgets all that it has seen."""
        seen = (word.split(":") for word in self._puppet.ask("read_tap", self._number))
        return [int(port) for way, port in seen if way == direction]
