# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Roots to install the built packages in."""

from sefarun import archive, roots
from sefarun.shell import run


def depends(deb):
    return run("dpkg-deb", "--field", deb, "Depends").strip()


def root_for(debs, names, *more):
    """A clean root with what these packages declare that they need."""
    needed = {need.split()[0] for name in names for need in depends(debs[name]).split(",")}
    return str(roots.debian(archive.codename(), [*sorted(needed - set(debs)), *more]))
