# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Runs in the VM. It imports little, since each import is slow on an emulated CPU."""
