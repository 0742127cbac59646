# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Latency and bandwidth by message size, drawn by gnuplot."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from sefarun import packages
from sefarun.shell import run

from .rows import Row

STYLE = """
set terminal svg size 640,360 background "white" font "sans,12"
set key top left
set grid
set logscale x 2
set xrange [8:2**22]
set xtics ("8 B" 8, "128 B" 128, "1 KiB" 2**10, "8 KiB" 2**13, "64 KiB" 2**16, "1 MiB" 2**20)
"""


def _draw(path: Path, rows: list[Row], axis: str, value: Callable[[int, float], float]) -> None:
    names = list(dict.fromkeys(row.contender for row in rows))
    curves = ", ".join(f"'-' with lines linewidth 2 title '{name}'" for name in names)
    script = f"{STYLE}{axis}\nplot {curves}\n"
    for name in names:
        for row in rows:
            if row.contender == name and row.size and row.median:
                script += f"{row.size} {value(row.size, row.median)}\n"
        script += "e\n"
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(script)
        file.flush()
        path.write_text(run("gnuplot", file.name))


def draw(directory: Path, rows: list[Row]) -> None:
    """The rows are latencies in microseconds."""
    packages.require("plot")
    latency = "set logscale y; set ylabel 'One-way latency (us)'"
    _draw(directory / "latency.svg", rows, latency, lambda _, time: time)
    bandwidth = "set ylabel 'Bandwidth (MB/s)'"
    _draw(directory / "bandwidth.svg", rows, bandwidth, lambda size, time: size / time)
