# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Boots a cluster of sefa hosts in one VM, for sefa-run, the tests and the benchmark."""
