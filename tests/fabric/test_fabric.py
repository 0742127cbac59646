# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Runs the TESTs of fabric-test, on each kind of link and build that they apply to."""

import re

import pytest

from harness.programs import LOSSY, REPEAT, SHUFFLE, cases_in, on, run_test
from sefarun.cluster import ROOT

TRAFFIC = cases_in("fabric/messages.c", "fabric/memory.c")
WAITING = cases_in("fabric/waiting.c")
# Two tests of the rails need four, and the others do not mind.
RAILS = {"rails": 4}
# Only our provider is set up, which saves an emulated CPU a second for each test.
ONLY_OURS = {"FI_PROVIDER": "sefa"}


def run(cluster, name, argument="", **env):
    return run_test(cluster, "fabric-test", name, argument, {**ONLY_OURS, **env})


def sanitizer_env(cluster, sanitizer):
    path = str(cluster.user_build / "lib" / sanitizer)
    return {**ONLY_OURS, "FI_PROVIDER_PATH": path, "TSAN_OPTIONS": "halt_on_error=1"}


def run_sanitized(cluster, sanitizer, name, argument="", **env):
    """With ASan, side.c closes what the test has opened, and then looks for leaks."""
    # Sanitizers are not built for another CPU: emulated, one look for leaks takes many seconds.
    if cluster.config.arch.is_foreign:
        run(cluster, name, argument, **env)
        return
    env |= sanitizer_env(cluster, sanitizer)
    run_test(cluster, f"fabric-test-{sanitizer}", name, argument, env)


@pytest.mark.own_cpu
def test_a_leak_in_the_provider_is_found(cluster):
    command = ["fabric-test-address", "loses_a_cq"]
    result = cluster.run(command, user=ROOT, env=sanitizer_env(cluster, "address"), check=False)
    assert result.returncode != 0
    assert re.search(r"Direct leak .*\n.*\n.* in sfi_cq_open ", result.stderr)


@pytest.mark.parametrize(
    "link",
    [
        on("remote", full=True),
        on("local", full=True),
        on("lossy", **LOSSY),
        on("libfabric-2.1", root="debian13", settings=SHUFFLE, **REPEAT),
        on("libfabric-2.6", root="conda", settings=SHUFFLE, **REPEAT),
    ],
)
@pytest.mark.parametrize("name", TRAFFIC)
def test_traffic(cluster, name, link):
    run(cluster, name, link)


@pytest.mark.full
@pytest.mark.cluster(settings=SHUFFLE)
@pytest.mark.parametrize("name", cases_in("fabric/memory.c"))
def test_memory_without_rdma_and_with_asan(cluster, name):
    run_sanitized(cluster, "address", name, FI_SEFA_USE_DEVICE_RDMA="0")


@pytest.mark.parametrize("name", TRAFFIC + WAITING)
def test_with_asan(cluster, name):
    run_sanitized(cluster, "address", name)


@pytest.mark.parametrize("link", [on("clean"), on("lossy", full=True, **LOSSY)])
@pytest.mark.parametrize("name", cases_in("fabric/lives.c", "fabric/closing.c", "fabric/keys.c"))
def test_promise(cluster, name, link):
    run_sanitized(cluster, "address", name)


SLOW_BACKLOG = ("no_match", "there_is_room", "grace", "stay_eager", "refuses_a_backlog")


@pytest.mark.parametrize("link", [on("clean"), on("lossy", full=True, **LOSSY)])
@pytest.mark.parametrize(
    "name",
    [on(name, full=name.endswith(SLOW_BACKLOG)) for name in cases_in("fabric/backlog.c")],
)
def test_backlog(cluster, name, link):
    run_sanitized(cluster, "address", name)


RTR = cases_in("fabric/rtr.c")


@pytest.mark.parametrize("where", [on("remote"), on("rings", full=True), on("local", full=True)])
@pytest.mark.parametrize("name", [name for name in RTR if "reset" not in name])
def test_ready_receiver(cluster, name, where):
    run_sanitized(cluster, "address", name, where)


@pytest.mark.rebuilds
@pytest.mark.parametrize("name", [name for name in RTR if "reset" in name])
def test_ready_receiver_after_an_outage(cluster, name):
    run_sanitized(cluster, "address", name)


@pytest.mark.parametrize("name", cases_in("fabric/buffers.c"))
def test_buffers(cluster, tmp_path, name):
    run_sanitized(cluster, "address", name, str(tmp_path))


@pytest.mark.own_cpu
@pytest.mark.parametrize("name", [name for name in WAITING if "needs_no_call" not in name])
def test_with_tsan(cluster, name):
    run_sanitized(cluster, "thread", name)


@pytest.mark.parametrize(
    "link", [on("libfabric-1.17"), on("libfabric-2.1", root="debian13", **REPEAT)]
)
@pytest.mark.parametrize(
    "name", [on(name, full="gibibyte" in name) for name in cases_in("fabric/footprint.c")]
)
def test_footprint(cluster, name, link):
    run(cluster, name)


@pytest.mark.parametrize(
    "link",
    [
        on("libfabric-1.17", settings=SHUFFLE, **RAILS),
        on("libfabric-2.1", root="debian13", settings=SHUFFLE, **REPEAT, **RAILS),
        on("libfabric-2.6", root="conda", settings=SHUFFLE, **REPEAT, **RAILS),
    ],
)
@pytest.mark.parametrize("name", cases_in("fabric/sharing.c"))
def test_sharing(cluster, name, link):
    run(cluster, name)


@pytest.mark.cluster(mtu=1500, **LOSSY)
@pytest.mark.parametrize("name", cases_in("fabric/policy.c"))
def test_policy(cluster, name):
    run_sanitized(cluster, "address", name)


@pytest.mark.rebuilds
@pytest.mark.parametrize("name", cases_in("fabric/failures.c"))
def test_failure(cluster, name):
    run_sanitized(cluster, "address", name)


def test_the_memlock_warning_names_the_cure(cluster):
    result = run(cluster, "transfers_work_with_no_memlock_to_spare", FI_LOG_LEVEL="warn")
    assert "raise the memlock limit" in result.stderr


def test_a_process_is_told_once_that_its_endpoints_cannot_pin(cluster):
    (line,) = run(cluster, "endpoints_open_only_once_they_can_pin").stderr.splitlines()
    assert re.match(r"sefa: cannot pin \d+ bytes .* raise the memlock limit", line)


def test_fi_info_lists_the_provider_and_its_variables(cluster):
    listing = cluster.run("fi_info -p sefa").stdout
    assert "FI_EP_RDM" in listing
    assert "ofi_rxd" not in listing
    assert "FI_SEFA_EAGER_SIZE" in cluster.run("fi_info -e").stdout


@pytest.mark.parametrize("kind", ["rdm", "dgram"])
def test_fi_pingpong(cluster, kind):
    command = f"fi_pingpong -p sefa -e {kind} -c -I 10"
    output = cluster.run_pair(command, f"{command} host2", 47592).stdout
    assert output.count("=10 ") == (6 if kind == "rdm" else 4)
