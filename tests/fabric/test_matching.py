# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The provider's matching queues, outside the VM."""

import subprocess


def matching(user_build, *arguments):
    command = [user_build / "bin/fabric-matching", *map(str, arguments)]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def test_the_oldest_entry_that_matches_is_found(user_build):
    matching(user_build, "order")


def test_a_match_costs_no_more_in_a_queue_ten_times_as_long(user_build):
    short, long = (matching(user_build, "cost", count).split() for count in (500, 5000))
    assert len(short) == 2
    for few, many in zip(short, long, strict=True):
        assert 0 < int(many) < 1.5 * int(few)
