# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The parts of scripts/test --full. Each should take well under 45 minutes on two emulated CPUs."""

import re

# Variants on another kernel or library than --full's own, which is the slow debug kernel.
ELSEWHERE = r".*\[.*(6\.1|newest|rdma-core|libfabric-2)"

# A test is in the first part whose pattern matches the start of its id, after "tests/".
PARTS = {
    "arm64": r"arm64/",
    "simulator": r"sim/|wire/",
    "engine": r"engine/",
    "ordering": r"ordering/",
    "fuzzers": r"fuzz/",
    "dkms-bookworm": r"install/.*test_dkms.*bookworm",
    "dkms-trixie": r"install/.*test_dkms",
    "sites": r"install/test_(sites|debian_13)",
    "install": r"install/",
    "verbs-kernels": r"verbs/.*\[.*(6\.1|newest)",
    "verbs-libraries": rf"verbs/({ELSEWHERE}|.*private_abis)",
    "verbs-outages": r"verbs/.*outage",
    "verbs-links": r"verbs/.*other_links",
    "verbs": r"verbs/",
    "fabric-libraries": rf"fabric/{ELSEWHERE}",
    "fabric-sanitizers": r"fabric/.*_[at]san",
    "fabric-traffic": r"fabric/.*test_(traffic|footprint|sharing)",
    "fabric": r"fabric/",
    "efa-pyverbs": r"efa/.*pyverbs",
    "efa-stock": r"efa/test_stock",
    "efa-ucx": r"efa/test_ucx",
    "efa": r"efa/",
    "hpcc-efa": r"mpi/.*test_hpcc\[efa",
    "hpcc": r"mpi/.*test_hpcc",
    "mpi-libraries": r"mpi/.*(mpich|intel|sst|open-mpi-5|debian_13|newest)",
    "mpi": r"mpi/",
    "soak": r"safety/(test_soak|test_allocations|.*hostile|.*mutated)",
    "safety-hosts": r"safety/test_(realtime|two_kernels)",
    "safety": r"safety/",
    "network-nics": r"network/test_several_nics",
    "network-netdevs": r"network/test_(netdevs|tunnels)",
    "network-addresses": r"network/test_addresses",
    "network": r"network/",
    "events": r"events/",
    "gpu": r"cuda/",
    "tools": r"tools/",
    "rest": r"",
}


def part_of(test_id):
    name = test_id.removeprefix("tests/")
    return next(part for part, pattern in PARTS.items() if re.match(pattern, name))
