# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What the tests share, apart from the fixtures in conftest.py."""
