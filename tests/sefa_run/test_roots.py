# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What --root makes of a directory."""

import pytest

from sefarun import roots
from sefarun.shell import Failure


@pytest.mark.parametrize(
    ("contents", "is_prefix"),
    [("lib", True), ("lib etc bin", True), ("conda-meta", True), ("lib etc usr/bin", False)],
)
def test_a_prefix_is_told_from_a_root(tmp_path, contents, is_prefix):
    for name in contents.split():
        (tmp_path / name).mkdir(parents=True)
    assert roots.find(str(tmp_path)) == roots.Root(tmp_path, is_prefix)


def test_another_directory_is_refused(tmp_path):
    with pytest.raises(Failure, match="a prefix with lib/"):
        roots.find(str(tmp_path))
