# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Fixtures, options and the order of the tests; docs/contributing.md says how to use them."""

import contextlib
import os
from dataclasses import replace

import pytest

from harness.background import building_debug_kernel
from harness.full_parts import PARTS, part_of
from harness.seeds import parse_seeds
from harness.shared_vm import SharedVm
from sefarun import build, packages, parts, roots, values
from sefarun.architectures import host
from sefarun.config import Config, usual_kernel
from sefarun.shell import Failure

outcomes = {}


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="add the long tests; use the debug kernel")
    parser.addoption(
        "--part",
        action="append",
        type=str.lower,
        choices=list(PARTS),
        metavar="NAME",
        help=f"with --full, only this part of it: {', '.join(PARTS)}",
    )
    parser.addoption("--kernel", help="for the tests that name none")
    parser.addoption(
        "--arch",
        type=values.architecture,
        default=host(),
        help="if it is not this machine's, only the tests that can run in such a guest",
    )
    parser.addoption("--minutes", type=int, default=0, help="for each fuzzer, and the soak")
    parser.addoption("--seeds", type=parse_seeds, help="for tests/events: 7, 0-199 or 3,9,15")
    parser.addoption("--set-up", action="store_true", help="only fetch and build what is needed")


def pytest_configure(config):
    if config.getoption("part") and not config.getoption("full"):
        raise pytest.UsageError("--part needs --full")


def can_run_on_another_cpu(item):
    if "cluster" not in item.fixturenames or item.get_closest_marker("own_cpu"):
        return False
    return wanted_config(item).root not in roots.PREFIXES


def is_chosen(item):
    if item.config.getoption("arch").is_foreign and not can_run_on_another_cpu(item):
        return False
    if not item.config.getoption("full"):
        return not item.get_closest_marker("full")
    return part_of(item.nodeid) in (item.config.getoption("part") or PARTS)


def wanted_config(item):
    """A mark on a parameter wins over one on the function, and that over one on the module."""
    arch = item.config.getoption("arch")
    usual = "debug" if item.config.getoption("full") and not arch.is_foreign else usual_kernel()
    chosen = item.config.getoption("kernel") or usual
    settings = {"arch": arch, "kernel": chosen}
    for node in item.listchain():
        for mark in node.own_markers:
            if mark.name == "cluster":
                settings.update(mark.kwargs)
    # So that one boot serves for all, and no debug kernel has to be built for another CPU.
    if arch.is_foreign and settings["kernel"] in ("debug", usual):
        settings["kernel"] = chosen
    return Config.of(**settings)


def boot_order(item):
    """Tests that can share a boot go side by side. The debug kernel has longest to build."""
    if "cluster" in item.fixturenames:
        config = wanted_config(item)
        return (3 if config.kernel == "debug" else 1, config.machine(), config.root, repr(config))
    return (2,) if "own_vm" in item.fixturenames else (0,)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if not is_chosen(item)])
    items[:] = sorted(filter(is_chosen, items), key=boot_order)


@pytest.hookimpl(tryfirst=True)
def pytest_runtestloop(session):
    """Builds first: a running guest does not see changes to the files that it has looked at."""
    if session.config.getoption("collectonly") or session.testsfailed:
        return None
    configs = [wanted_config(item) for item in session.items if boot_order(item) != (0,)]
    try:
        kernels = {config.kernel for config in configs}
        packages.require("run", "test", "package", *["debug-kernel"] * ("debug" in kernels))
        build.user_space("test-programs", arch=session.config.getoption("arch"))
        if "debug" in kernels and len(kernels) > 1 and not session.config.getoption("set_up"):
            background = contextlib.ExitStack()
            session.config.add_cleanup(background.close)
            background.enter_context(building_debug_kernel())
            # Their roots and providers are still needed first.
            usual = usual_kernel()
            configs = [replace(c, kernel=usual) if c.kernel == "debug" else c for c in configs]
        for config in {(c.kernel, c.root, c.link_type, c.gpus): c for c in configs}.values():
            parts.prepare(config)
    except Failure as failure:
        outcomes["set-up"] = "failed"
        pytest.exit(str(failure), returncode=pytest.ExitCode.TESTS_FAILED)
    return session.config.getoption("set_up") or None


@pytest.fixture(scope="session")
def user_build():
    """CMake's build directory, with bin/ and lib/."""
    return build.user_space()


@pytest.fixture
def minutes(request):
    """0 asks for a short run."""
    return request.config.getoption("minutes")


@pytest.fixture(scope="session")
def shared_vm():
    vm = SharedVm()
    yield vm
    vm.stop()


@pytest.fixture
def cluster(request, shared_vm, tmp_path_factory, tmp_path):
    """Hosts as the test's marks describe them. They share tmp_path with the test."""
    shared = tmp_path_factory.getbasetemp()
    # So that a command can run as another user.
    os.chmod(shared, 0o755)
    os.chmod(tmp_path, 0o777)
    taken = shared_vm.take(replace(wanted_config(request.node), directory=shared))
    if request.node.get_closest_marker("rebuilds"):
        taken.changed = True
    yield taken
    if outcomes.get(request.node.nodeid) == "failed":
        taken.changed = True
    shared_vm.tidy()


@pytest.fixture
def own_vm(shared_vm):
    """For a test that boots a VM by itself. Two at once would starve each other."""
    shared_vm.stop()


def pytest_runtest_logreport(report):
    if report.when == "call" or not report.passed:
        outcomes[report.nodeid] = report.outcome


def pytest_collectreport(report):
    if not report.passed:
        outcomes[report.nodeid] = report.outcome


def pytest_unconfigure(config):
    """One count for each test: a fault found after a test has passed makes it a failure."""
    if outcomes:
        results = list(outcomes.values())
        print(", ".join(f"{results.count(k)} {k}" for k in ("passed", "failed", "skipped")))
