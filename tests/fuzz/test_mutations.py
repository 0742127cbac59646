# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Tests that break the source on purpose still find the text that they change.

A mutation, in any test, is a tuple of strings: a C file's path from the checkout's root, a text in
it, and the replacement.
"""

import ast

import pytest

from sefarun.paths import CHECKOUT


def is_mutation(node):
    if not isinstance(node, ast.Tuple) or len(node.elts) < 3:
        return False
    values = [getattr(element, "value", None) for element in node.elts]
    if not all(isinstance(value, str) for value in values):
        return False
    return [value.endswith((".c", ".h")) for value in values[:2]] == [True, False]


MUTATIONS = {
    f"{path.relative_to(CHECKOUT)}:{node.lineno}": ast.literal_eval(node)
    for path in sorted(CHECKOUT.glob("tests/**/*.py"))
    for node in ast.walk(ast.parse(path.read_text()))
    if is_mutation(node)
}


@pytest.mark.parametrize("module", ["tests/fuzz/test_fuzz.py", "tests/sim/test_sim.py"])
def test_the_search_finds_mutations(module):
    assert any(place.startswith(module) for place in MUTATIONS)


def test_every_mutation_matches_its_source_once():
    matches = {
        place: (CHECKOUT / name).read_text().count(text)
        for place, (name, text, *_) in MUTATIONS.items()
    }
    assert {place: count for place, count in matches.items() if count != 1} == {}
