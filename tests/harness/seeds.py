# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The value of --seeds."""

import argparse
import re


def parse_seeds(text):
    seeds = []
    for item in text.split(","):
        found = re.fullmatch(r"\s*([0-9]{1,9})(?:(?:-|\.\.)([0-9]{1,9}))?\s*", item)
        span = range(int(found[1]), int(found[2] or found[1]) + 1) if found else ()
        if not 0 < len(span) <= 100000:
            raise argparse.ArgumentTypeError(
                f"'{item}' is not a seed or a range of up to 100000, as in 7, 0-199 or 3,9,15"
            )
        seeds += span
    return list(dict.fromkeys(seeds))
