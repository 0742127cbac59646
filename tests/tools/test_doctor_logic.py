# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""sefa-doctor's conclusions from what other programs tell it. test_doctor.py has the real ones."""

import json
import runpy
import subprocess

import pytest

from sefarun.paths import CHECKOUT

DOCTOR = runpy.run_path(str(CHECKOUT / "tools/sefa-doctor"))
# What the functions themselves see.
GLOBALS = DOCTOR["main"].__globals__
PROVIDERS = ["tcp", "net", "udp", "sefa"]


def ompi_info(source="file (/etc/x:1)", components=("mtl:ofi",), **settings):
    settings = {"mtl_ofi_provider_exclude": "shm,tcp,udp", **settings}
    lines = [f"mca:{name}:version:4" for name in components]
    for name, value in settings.items():
        lines += [f"mca:a:b:param:{name}:value:{value}", f"mca:a:b:param:{name}:source:{source}"]
    return "\n".join(lines)


@pytest.mark.parametrize(
    ("info", "text", "advice"),
    [
        (ompi_info(mtl="^ofi"), "uses TCP, not sefa: mtl is ^ofi, by file (/etc/x:1)", "append"),
        (ompi_info("environment", pml="ob1"), "pml is ob1, by environment", "unset OMPI_MCA_pml"),
        (ompi_info(components=["pml:ucx"]), "uses TCP or UCX", "built with libfabric"),
        (ompi_info(), "provider net, not sefa", "openmpi.conf"),
        (ompi_info(mtl_ofi_provider_include="psm2"), "uses TCP", "openmpi.conf"),
        (ompi_info(pml="^ucx", mtl="psm2,ofi", mtl_ofi_provider_include="sefa"), "uses sefa", ""),
    ],
    ids=["debian", "variable", "no-libfabric", "any-provider", "absent-provider", "chosen"],
)
def test_what_open_mpi_takes(info, text, advice):
    finding = DOCTOR["check_open_mpi"]("sefa", PROVIDERS, info)
    assert text in finding.text
    assert advice in finding.advice
    assert (bool(finding.advice), finding.cure) == (bool(advice), "")


@pytest.mark.parametrize(
    ("device", "provider", "advice"),
    [
        ("ch4:ucx", "sefa", "use an MPICH that was built with ch4:ofi"),
        ("ch4:ofi", "", "set FI_PROVIDER=sefa"),
        ("ch4:ofi", "sefa", ""),
        ("ch4:ucx,ofi", "sefa", "set FI_PROVIDER=sefa MPIR_CVAR_CH4_NETMOD=ofi"),
    ],
)
def test_what_mpich_takes(monkeypatch, device, provider, advice):
    monkeypatch.setenv("FI_PROVIDER", provider)
    monkeypatch.delenv("MPIR_CVAR_CH4_NETMOD", raising=False)
    assert DOCTOR["check_mpich"]("sefa", f"MPICH Device:  \t{device}\n").advice == advice


def test_a_choice_that_only_the_environment_makes_is_named():
    info = ompi_info("environment", mtl="ofi", mtl_ofi_provider_include="sefa")
    finding = DOCTOR["check_open_mpi"]("sefa", PROVIDERS, info)
    assert finding.text == "a plain mpirun uses sefa, because of OMPI_MCA_mtl in this environment"


def test_what_a_libfabric_program_gets():
    assert DOCTOR["check_default_provider"]("sefa", PROVIDERS).advice == "set FI_PROVIDER=sefa"
    assert not DOCTOR["check_default_provider"]("sefa", ["sefa"]).advice


def test_a_link_local_gid_that_a_job_keeps(monkeypatch):
    monkeypatch.setitem(GLOBALS, "read", lambda p: "fe80::1" if p.name == "0" else "auto")
    link, check = DOCTOR["Link"]("sefa0", "sefa", "eth0"), DOCTOR["check_address"]
    assert not check(link, ["fe80::1"]).advice
    assert check(link, ["fe80::1", "192.0.2.1"]).advice == "end the jobs that use the link"


@pytest.fixture
def two_subnets(monkeypatch):
    """Checks a peer, from a host without ping. The peer's link is at 192.0.2.2."""
    answers = {
        "address": [{"addr_info": [{"local": "192.0.2.1", "prefixlen": 24}]}],
        "route": [{"dst": "default", "dev": "eth0"}],
        "neighbour": [
            {"dst": "198.19.0.7", "lladdr": "peer"},
            {"dst": "192.0.2.2", "lladdr": "peer"},
            {"dst": "198.19.0.8", "lladdr": "stranger"},
        ],
    }

    def run(program, *words):
        if program == "ip":
            listing = next(answers[word] for word in words if word in answers)
            return subprocess.CompletedProcess(words, 0, json.dumps(listing))
        if program == "sefa-probe":
            return subprocess.CompletedProcess(words, words[1] != "192.0.2.2", "has no link\n")
        raise DOCTOR["Lacking"](program)

    def check(*addresses):
        found = [(0, 0, 0, "", (address, 0)) for address in addresses]
        monkeypatch.setattr("socket.getaddrinfo", lambda *_, **__: found)
        return list(DOCTOR["check_peer"]("peer", [DOCTOR["Link"]("sefa0", "sefa", "eth0")]))

    monkeypatch.setitem(GLOBALS, "run", run)
    monkeypatch.setitem(GLOBALS, "read", lambda p: "::ffff:192.0.2.1" if p.name == "0" else "1500")
    return check


def test_a_peer_is_found_at_its_other_address(two_subnets):
    assert "198.19.0.7 has its link at 192.0.2.2" in two_subnets("198.19.0.7")[0].text
    assert "192.0.2.2 answers" in two_subnets("198.19.0.9", "192.0.2.2")[0].text
    assert "sefa0 is in 192.0.2.0/24" in two_subnets("198.19.0.8")[0].cure


def test_a_lack_of_ping_is_no_fault(two_subnets):
    port, mtu = two_subnets("192.0.2.2")
    assert (port.cure, mtu.cure, mtu.advice) == ("", "", "install iputils-ping")
