# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""sefa-doctor, with each fault that it knows caused in turn."""

import re
import shlex

import pytest

from harness.programs import BOTH_TYPES, on
from sefarun import architectures
from sefarun.cluster import NOBODY, ROOT
from sefarun.network import SWITCH, port
from sefarun.paths import CHECKOUT

LIBRARIES = architectures.host().libraries
AS_NOBODY = f"setpriv --reuid {NOBODY.uid} --regid {NOBODY.gid} --clear-groups"
OPT_IN = shlex.quote(str(CHECKOUT / "tools/openmpi.conf"))
FOR_ALL_USERS = "/etc/openmpi/openmpi-mca-params.conf"


def doctor(cluster, peer="", cause="", user=""):
    """The cause runs first, as root, in a mount namespace that ends with the doctor."""
    script = f"{cause}\nexec {user} sefa-doctor {peer}"
    return cluster.run(["unshare", "-m", "sh", "-ec", script], user=ROOT, check=False, timeout=120)


def the_fault(result):
    faults = [line for line in result.stdout.splitlines() if line.startswith("FAULT")]
    assert (result.returncode, len(faults), result.stderr) == (1, 1, ""), result.stdout
    assert ". Cure: " in faults[0]
    return faults[0]


def notes(result):
    """Of a host with no fault, by subject."""
    assert (result.returncode, result.stderr) == (0, ""), result.stdout
    found = (line[6:].split(": ", 1) for line in result.stdout.splitlines() if line[:4] == "note")
    return {subject: text for subject, text in found if subject != "default provider"}


def hide(pattern):
    return f"for file in {pattern}; do mount --bind /dev/null $file; done"


# It takes seconds to ask.
NO_MPIRUN = hide("/usr/bin/mpirun")


@pytest.mark.parametrize("link", [*BOTH_TYPES, on("ipv6", ipv6=True, full=True)])
def test_a_healthy_host(cluster, link):
    result = doctor(cluster, cluster.address(2), NO_MPIRUN, AS_NOBODY)
    assert result.returncode == 0, result.stdout + result.stderr
    lines = dict(line[6:].split(": ", 1) for line in result.stdout.splitlines())
    expected = "module,link,address,libibverbs,libfabric,memlock,port,path MTU"
    assert list(lines) == [*expected.split(","), "default provider"]
    assert lines["path MTU"] == f"9000 bytes reach {cluster.address(2)}"


@pytest.mark.full
@pytest.mark.parametrize(
    ("cause", "uses_sefa"),
    [
        pytest.param("", False, id="as-installed"),
        pytest.param("export FI_PROVIDER=sefa", False, id="FI_PROVIDER"),
        pytest.param("export OMPI_MCA_mtl=ofi FI_PROVIDER=sefa", True, id="both"),
        pytest.param(
            f"mkdir ~/.openmpi; cat {OPT_IN} >>~/.openmpi/mca-params.conf", True, id="own"
        ),
        pytest.param(f"cat {OPT_IN} >>{FOR_ALL_USERS}", True, id="for-all"),
    ],
)
@pytest.mark.cluster(kernel="6.12")
def test_what_it_says_of_a_plain_mpirun_is_so(cluster, tmp_path, cause, uses_sefa):
    """Without the variables by which sefa-run selects the provider, as on a real host."""
    script = f"""
        unset OMPI_MCA_mtl OMPI_MCA_opal_common_ofi_provider_include
        cp {FOR_ALL_USERS} ~/saved; trap 'cat ~/saved >{FOR_ALL_USERS}' EXIT
        {cause}
        sefa-doctor
        mpirun --host host1,host2 "$(which sefa-demo)"
    """
    before = cluster.counters(1)["send_wrs"]
    said = cluster.run(["sh", "-ec", script], user=ROOT, env={"HOME": str(tmp_path)}, timeout=300)
    assert (cluster.counters(1)["send_wrs"] > before) == uses_sefa
    verdict = "ok    mpirun: a plain mpirun uses sefa" if uses_sefa else "mpirun uses TCP, not sefa"
    assert verdict in said.stdout


@pytest.mark.parametrize(
    ("cause", "named"),
    [
        pytest.param("ulimit -l 64", "memlock: 64 KiB", id="memlock"),
        pytest.param(hide("/etc/libibverbs.d/sefa.driver"), "install libsefa1", id="verbs"),
        pytest.param(hide(f"{LIBRARIES}/libfabric/libsefa*"), "sefa-libfabric", id="libfabric"),
        pytest.param("export FI_PROVIDER=tcp", "FI_PROVIDER is tcp", id="filter"),
        pytest.param("mount -t tmpfs none /dev/infiniband", "--device /dev/inf", id="node"),
        pytest.param(
            hide("/sys/class/infiniband/sefa0/sefa/give_up"), "older than", id="old-module"
        ),
    ],
)
def test_user_space(cluster, cause, named):
    assert named in the_fault(doctor(cluster, cause=cause))


@pytest.mark.rebuilds
def test_a_device_node_that_the_user_may_not_open(cluster):
    assert "chmod 666" in the_fault(doctor(cluster, "", "chmod 600 /dev/infiniband/*", AS_NOBODY))


@pytest.mark.rebuilds
def test_the_link(cluster):
    """One after another, since making the hosts anew takes longer than all of these."""
    for host, cause, named in (
        (1, "echo 1 >/sys/class/infiniband/sefa0/sefa/fault_unresponsive", "drop everything"),
        (SWITCH, f"ip link set {port(1, 0)} down", "no carrier"),
        (1, "ip link set eth0 down; ip address replace 192.0.2.1/24 dev eth0", "set eth0 up"),
        (1, "rdma link delete sefa0", "enable --now sefa@"),
    ):
        cluster.administer(host, cause)
        assert named in the_fault(doctor(cluster))


@pytest.mark.rebuilds
def test_the_address(cluster):
    for cause, named in (
        ("ip address delete 192.0.2.1/24 dev eth0", "sefa0 waits for 192.0.2.1"),
        ("ip address flush dev eth0", "address: eth0 has none"),
        ("echo 192.0.2.9 >/sys/class/infiniband/sefa0/sefa/address", "192.0.2.9 is chosen"),
    ):
        assert named in the_fault(doctor(cluster, "", cause))


@pytest.mark.cluster(link_type="efa")
def test_mixed_link_types(cluster):
    cluster.add_link(1, "native", "sefa")
    assert "native hides efa_0" in the_fault(doctor(cluster))


@pytest.mark.rebuilds
def test_a_closed_port(cluster):
    rules = "table inet t { chain c { type filter hook input priority 0; udp dport 4793 drop; }; }"
    cluster.administer(2, f"nft {shlex.quote(rules)}")
    assert "192.0.2.2 does not answer on UDP port 4793" in the_fault(doctor(cluster, "host2"))


@pytest.mark.rebuilds
def test_a_peer_whose_link_was_deleted(cluster):
    assert cluster.run("sefa-probe sefa0 192.0.2.2").stdout == "192.0.2.2 answers\n"
    cluster.administer(2, "rdma link delete sefa1")
    assert "192.0.2.2 has no link" in the_fault(doctor(cluster, "host2"))
    cluster.set_device("give_up", 1, [1])
    absent = cluster.run("sefa-probe sefa0 192.0.2.99", check=False)
    assert (absent.returncode, absent.stdout) == (1, "192.0.2.99 is silent\n")


@pytest.mark.full
@pytest.mark.rebuilds
def test_a_peer_that_is_named_by_its_second_subnet(cluster):
    cluster.administer_each(cluster.hosts, lambda n: f"ip address add 198.19.0.{n}/24 dev eth0")
    cluster.administer(2, "ip address add 198.19.0.77/24 dev eth0")
    # The first has the same number in both subnets. The second is known by its MAC address.
    for peer in ("198.19.0.2", "198.19.0.77"):
        result = doctor(cluster, peer)
        assert result.returncode == 0, result.stdout
        assert f"{peer} has its link at 192.0.2.2, which answers" in result.stdout
    cluster.administer(2, "rdma link delete sefa1")
    assert "sefa0 is in 192.0.2.0/24" in the_fault(doctor(cluster, "198.19.0.2"))


@pytest.mark.full
@pytest.mark.rebuilds
def test_a_peer_of_another_version(cluster):
    """A packet's first byte is its version."""
    chain = "type filter hook input priority 0; udp dport 4793 @th,64,8 set 99;"
    rules = shlex.quote(f"table inet t {{ chain c {{ {chain} }}; }}")
    cluster.administer_each(cluster.hosts, lambda _: f"nft {rules}")
    assert "192.0.2.2 speaks another version" in the_fault(doctor(cluster, "host2"))


@pytest.mark.full
@pytest.mark.rebuilds
def test_the_link_with_the_best_route_asks_and_then_the_others(cluster):
    cluster.administer(1, "ip link add out up type dummy; ip address add 198.19.0.1/24 dev out")
    cluster.administer(1, "ip route add default via 198.19.0.254")
    cluster.add_link(1, "first", "sefa", "out")
    result = doctor(cluster, "host2", NO_MPIRUN)
    assert "answers sefa0" in result.stdout
    assert not notes(result)
    cluster.set_device("give_up", 5, [1])
    cluster.administer(2, "ip route add default via 192.0.2.254")
    found = notes(doctor(cluster, "host2", NO_MPIRUN))
    assert re.search("not answer first.* such as 198.19.0.1", found["other link"])


@pytest.mark.full
@pytest.mark.rebuilds
@pytest.mark.cluster(kernel="6.12", rails=2, separate_rails=True, give_up=5)
def test_strict_reverse_path_filtering_between_two_subnets(cluster):
    def subjects(rp_filter):
        setting = f"echo {rp_filter} >/proc/sys/net/ipv4/conf/all/rp_filter"
        cluster.administer_each(cluster.hosts, lambda _: setting)
        return set(notes(doctor(cluster, "host2", NO_MPIRUN))) - {"outage"}

    assert subjects(1) == {"rp_filter", "other link"}
    assert subjects(2) == set()


@pytest.mark.full
@pytest.mark.rebuilds
@pytest.mark.cluster(kernel="6.12", rails=2, give_up=5)
def test_links_with_addresses_of_two_families(cluster):
    cause = f"""
        ip address add 2001:db8::1/64 dev eth1 nodad
        echo 2001:db8::1 >/sys/class/infiniband/{cluster.device(1, 1)}/sefa/address
        {NO_MPIRUN}
    """
    assert "of one family" in notes(doctor(cluster, "host2", cause))["other link"]


@pytest.mark.full
@pytest.mark.rebuilds
@pytest.mark.cluster(kernel="6.12", rails=2, separate_rails=True, give_up=5)
def test_a_route_by_a_netdev_that_has_no_link(cluster):
    """As when a tunnel has lost its route: ping still works."""
    cluster.administer(1, f"rdma link delete {cluster.device(1, 1)}")
    peer = cluster.address(2, 1)
    # The peer answers ARP for that address on either netdev, until it is told not to.
    assert f"{peer} answers" in doctor(cluster, peer, NO_MPIRUN).stdout
    cluster.administer(2, "echo 1 >/proc/sys/net/ipv4/conf/all/arp_ignore")
    cluster.administer(1, "ip neighbour flush dev eth0")
    named = f"the route to {peer} is by eth1, which has no link"
    assert named in the_fault(doctor(cluster, peer))
    assert named in doctor(cluster, peer, "ip route add default via 192.0.2.254").stdout


@pytest.mark.full
@pytest.mark.rebuilds
@pytest.mark.cluster(kernel="6.12")
def test_a_link_local_address_beside_a_better_one(cluster):
    cluster.administer(1, "ip address flush dev eth0; ip address add 169.254.0.1/16 dev eth0")
    setting = "/sys/class/infiniband/sefa0/sefa/address"
    cluster.administer(1, f"echo 169.254.0.1 >{setting}; ip address add 192.0.2.1/24 dev eth0")
    assert "write auto" in notes(doctor(cluster, "", NO_MPIRUN))["address"]


@pytest.mark.full
@pytest.mark.rebuilds
@pytest.mark.cluster(kernel="6.12")
def test_settings_that_slow_or_end_a_job(cluster):
    cluster.administer(
        1,
        """
        ip link add card up type dummy; ethtool -K card gro off
        ip link add top link card up type vlan id 7; ip address add 198.19.0.1/24 dev top
        """,
    )
    cluster.add_link(1, "tagged", "sefa", "top")
    cause = f"""
        echo 30 >/sys/class/infiniband/sefa0/sefa/give_up
        mount -t cgroup2 none /sys/fs/cgroup; cd /sys/fs/cgroup
        echo +memory >cgroup.subtree_control; mkdir -p small/job; echo 200M >small/memory.max
        echo $$ >small/job/cgroup.procs
        {NO_MPIRUN}
    """
    found = notes(doctor(cluster, "", cause))
    assert set(found) == {"outage", "GRO", "memory"}
    assert "one of 30 s ends the jobs on sefa0" in found["outage"]
    assert "ethtool -K card gro on" in found["GRO"]
    assert "has 200 MiB" in found["memory"]
    cure = f"""
        sefa-link add sefa eth0 --give-up 925; ethtool -K card gro on
        mount -t cgroup2 none /sys/fs/cgroup; rmdir /sys/fs/cgroup/small/job /sys/fs/cgroup/small
        {NO_MPIRUN}
    """
    assert not notes(doctor(cluster, "", cure))


@pytest.mark.full
@pytest.mark.rebuilds
@pytest.mark.cluster(kernel="6.12")
def test_a_conntrack_table_that_is_nearly_full(cluster):
    """The debug kernel has no conntrack. All namespaces have the first one's limit."""
    rules = "table inet t { chain c { type filter hook input priority 0; ct state new; }; }"
    cluster.administer(1, f"nft {shlex.quote(rules)}")
    assert not notes(doctor(cluster, "", NO_MPIRUN))
    limit = "/proc/sys/net/netfilter/nf_conntrack_max"
    usual = cluster.administer(SWITCH, f"cat {limit}; echo 200 >{limit}").strip()
    result = doctor(cluster, "", NO_MPIRUN)
    cluster.administer(SWITCH, f"echo {usual} >{limit}")
    assert "of 200 entries" in notes(result)["conntrack"]


@pytest.mark.rebuilds
@pytest.mark.full
def test_the_path_mtu(cluster):
    cluster.administer(SWITCH, f"ip link set {port(2, 0)} mtu 1500")
    # A bridge allows for a VLAN tag.
    assert "sends 9000 bytes, but above 1504 nothing" in the_fault(doctor(cluster, "host2"))
    result = doctor(cluster, "host2", "ip route add 192.0.2.2 dev eth0 mtu 1500")
    assert (result.returncode, "1500 bytes reach" in result.stdout) == (0, True), result.stdout


@pytest.mark.parametrize(
    ("peer", "named"),
    [
        ("nowhere", "'nowhere' has no address"),
        ("2001:db8::2", "has no IPv4 address"),
        pytest.param("198.51.100.1", "no link has a route", marks=pytest.mark.full),
    ],
)
def test_a_wrong_peer(cluster, peer, named):
    assert named in the_fault(doctor(cluster, peer))


@pytest.mark.rebuilds
def test_the_module(cluster):
    cluster.unload()
    core = cluster.kernel.modules / "kernel/drivers/infiniband/core"

    def with_modules(**places):
        copies = (f"install -Dt {place} {core}/{name}.ko" for name, place in places.items())
        return f"""
            mount -t tmpfs none /lib/modules/$(uname -r)/; cd /lib/modules/$(uname -r)/
            {"".join(f"{copy}; " for copy in copies)}depmod 2>/dev/null
        """

    lockdown = "cd /sys/kernel/security; mount -t tmpfs none .; echo '[integrity]' >$PWD/lockdown"
    for cause, named in (
        ("", "sefa is not loaded. Cure: run 'modprobe sefa'"),
        (lockdown, "mokutil --import"),
        (with_modules(), "has no RDMA core"),
        (with_modules(ib_core="updates", ib_uverbs="updates"), "not the kernel's own RDMA core"),
        (with_modules(ib_core="kernel", ib_uverbs="kernel"), "install linux-headers-"),
    ):
        assert named in the_fault(doctor(cluster, cause=cause))
