# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""scripts/lint layers, on small trees that are compiled for it."""

import subprocess

import pytest

from layers import KERNEL, PROVIDER, check, sources


@pytest.fixture
def faults(tmp_path):
    def of_tree(layout, files, *options):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text + "\n")
        compiled = [name for name in sources(tmp_path) if name.suffix == ".c"]
        objects = {name: tmp_path / name.with_suffix(".o") for name in compiled}
        for name, built in objects.items():
            command = ["gcc", "-I.", *options, "-c", name, "-o", built]
            subprocess.run(command, cwd=tmp_path, check=True)
        return check(layout, tmp_path, objects)

    return of_tree


def function(name, *callees):
    """It declares its callees itself, so that no include gives the call away."""
    calls = "".join(f"void {callee}(void); {callee}();" for callee in callees)
    return f"void {name}(void) {{ {calls} }}"


def test_using_what_is_below_passes(faults):
    files = {
        "base/list.h": "",
        "base/list.c": function("low"),
        "api/msg.c": '#include "../base/list.h"\n' + function("high", "low", "of_a_library"),
    }
    assert faults(PROVIDER, files) == []


@pytest.mark.parametrize("name", ['"../api/msg.h"', '"api/msg.h"', "<api/msg.h>"])
def test_an_include_upward_fails(faults, name):
    assert faults(PROVIDER, {"api/msg.h": "", "state/av.h": f"#include {name}"}) == [
        "state/av.h includes api/msg.h: api/ is not below state/"
    ]


@pytest.mark.parametrize("option", ["-O0", "-flto"])
def test_a_call_upward_fails_without_any_include(faults, option):
    files = {"api/msg.c": function("high"), "base/list.c": function("low", "high")}
    assert faults(PROVIDER, files, option) == [
        "base/list.c uses high of api/msg.c: api/ is not below base/"
    ]


def test_folders_of_one_rank_do_not_know_each_other(faults):
    files = {"net/port.h": "", "srd/a.h": '#include "../net/port.h"\n#include <net/port.h>'}
    assert faults(KERNEL, files) == ["srd/a.h includes net/port.h: net/ is not below srd/"]


def test_the_nic_calls_its_host_only_through_the_interface(faults):
    files = {
        "host.h": "void declared(void); /* not secret() */",
        "net/port.c": function("declared") + function("secret"),
        "memory/pages.h": "",
        "nic/link/tx.c": '#include "memory/pages.h"\n' + function("tx", "declared", "secret"),
    }
    assert faults(KERNEL, files) == [
        "nic/link/tx.c includes memory/pages.h: nic/ knows memory/ only through host.h",
        "nic/link/tx.c uses secret of net/port.c: nic/ knows net/ only through host.h",
    ]


@pytest.mark.parametrize("name", ["struct sk_buff", "struct page"])
def test_the_nic_names_no_packet_or_page_of_linux(faults, name):
    files = {"nic/base/a.h": f"{name} *p;", "nic/b.h": f"/* {name} */", "net/c.h": f"{name} *p;"}
    (fault,) = faults(KERNEL, files)
    assert fault.startswith("nic/base/a.h names ")


def test_the_driver_includes_one_header_of_the_nic(faults):
    files = {
        "nic/objects/qp.h": "",
        "nic/nic.h": '#include "objects/qp.h"',
        "driver/qp.h": '#include "nic/nic.h"',
        "driver/efa/trap.h": '#include "nic/objects/qp.h"',
    }
    assert faults(KERNEL, files) == [
        "driver/efa/trap.h includes nic/objects/qp.h: driver/ includes only nic/nic.h of nic/"
    ]


def test_two_modules_may_use_each_other(faults):
    files = {"state/a.c": function("a", "b"), "state/b.c": function("b", "a", "c")}
    assert faults(PROVIDER, {**files, "state/c.c": function("c")}) == []


def test_a_cycle_of_three_fails_whether_by_calls_or_includes(faults):
    files = {
        "state/a.h": "",
        "state/a.c": function("a", "b"),
        "state/b.c": function("b", "c"),
        "state/c.c": '#include "a.h"\n' + function("c"),
        "state/outside.c": function("outside", "a"),
    }
    (fault,) = faults(PROVIDER, files)
    assert fault.split("\n    ") == [
        "state/ has a cycle: a, b, c",
        "state/a.c uses b of state/b.c",
        "state/b.c uses c of state/c.c",
        "state/c.c includes state/a.h",
    ]


def test_a_new_folder_needs_a_place_in_the_order(faults):
    assert faults(PROVIDER, {"shm/ring.h": "", "base/a.h": '#include "shm/ring.h"'}) == [
        "shm/ has sources, but no place in the order"
    ]
