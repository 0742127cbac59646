# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Jobs under Debian's Slurm and in Podman, with the packages and the lines of the docs."""

import shlex
import shutil

import pytest
from installing import root_for

from sefarun import network, packages
from sefarun.cluster import NOBODY, ROOT
from sefarun.guest.protocol import OTHER_ROOT
from sefarun.network import SWITCH
from sefarun.shell import SYSTEM_PATH

pytestmark = pytest.mark.full

INSTALLED = ["libsefa1", "sefa-libfabric", "sefa-tools"]
SELECT_SEFA = {
    "OMPI_MCA_pml": "cm",
    "OMPI_MCA_mtl": "ofi",
    "OMPI_MCA_opal_common_ofi_provider_include": "sefa",
}
# What the demo's first and last rank send each other. Its other traffic is far less.
DEMO_BYTES = 40 << 20


@pytest.fixture
def site(debs, boot, user_build, tmp_path):
    """Hosts whose root has the packages and the demo, and no variable that selects sefa."""
    cluster = boot(root=root_for(debs, INSTALLED, *packages.listed("site")))
    shutil.copy(user_build / "bin/sefa-demo", tmp_path)
    cluster.run(["dpkg", "--install", *(debs[name] for name in INSTALLED)], user=ROOT, timeout=300)
    cluster.run(["cp", tmp_path / "sefa-demo", "/usr/local/bin"], user=ROOT)
    return cluster


@pytest.fixture
def linked(site):
    for host in site.hosts:
        site.add_link(host, site.device(host), "sefa")
    return site


def assert_ran_over_sefa(cluster, result):
    assert "Bandwidth" in result.stdout
    assert min(cluster.counters(host)["rx_bytes"] for host in cluster.hosts) > DEMO_BYTES


# Each host has its own /dev/shm, and shares all other directories.
SLURM_CONF = """
    ClusterName=site
    SlurmctldHost=host1
    SlurmUser=root
    StateSaveLocation=/dev/shm/slurmctld
    SlurmdSpoolDir=/dev/shm/slurmd
    SlurmdPidFile=/dev/shm/slurmd.pid
    TmpFS=/dev/shm
    ProctrackType=proctrack/linuxproc
    MailProg=/bin/true
    MessageTimeout=60
    SlurmdParameters=config_overrides
    NodeName=host[1-2] CPUs=2
    PartitionName=all Nodes=ALL Default=YES
"""
MEMLOCK_SETTING = "PropagateResourceLimitsExcept=MEMLOCK"


def start_slurm(cluster, *settings):
    """The daemons have no memlock limit, as under their systemd units."""
    text = shlex.quote("\n".join([*SLURM_CONF.split("\n    "), *settings]))
    # No cgroup is used, but the plugin for version 2 would fail to reach systemd.
    setup = f"""
        cd /etc/slurm; echo {text} >slurm.conf; echo CgroupPlugin=cgroup/v1 >cgroup.conf
        mkdir /run/munge; munged --force
    """
    cluster.run(["sh", "-ec", setup], user=ROOT)
    daemons = [cluster.start("exec slurmctld -Dc", user=ROOT)]
    cluster.run(network.await_listener(6817), timeout=None)
    slurmd = "mkdir /dev/shm/slurmd && exec slurmd -D"
    daemons += [cluster.start(slurmd, host, user=ROOT) for host in cluster.hosts]
    waiting = cluster.start('until [ "$(sinfo -h -o %t)" = idle ]; do sleep 1; done')
    assert waiting.has_ended(40), "".join(daemon.stderr for daemon in daemons)


def srun(cluster, words, check=True):
    """From a shell with a limit that is too low for one endpoint."""
    command = f"ulimit -l 64; exec srun -N2 {words}"
    return cluster.run(command, user=NOBODY, env=SELECT_SEFA, timeout=300, check=check)


def test_slurm(linked):
    start_slurm(linked, MEMLOCK_SETTING)
    assert srun(linked, "sh -c 'ulimit -l'").stdout == "unlimited\n" * 2
    assert_ran_over_sefa(linked, srun(linked, "--mpi=pmix -n4 sefa-demo"))


def test_slurm_without_its_memlock_setting(linked):
    start_slurm(linked)
    job = srun(linked, "--mpi=pmix --kill-on-bad-exit sefa-demo", check=False)
    assert job.returncode
    assert "sefa: cannot pin" in job.stderr
    assert MEMLOCK_SETTING in srun(linked, "/usr/bin/sefa-doctor", check=False).stdout


# Outside the root of the site, which is the containers'. Podman has no systemd to ask here.
PODMAN_ENV = {
    "PATH": SYSTEM_PATH,
    "HOME": "/dev/shm/home",
    "XDG_RUNTIME_DIR": "/dev/shm/home",
    "CONTAINERS_CONF": "/dev/shm/containers.conf",
    "SHELL": "/bin/sh",
    "HWLOC_PLUGINS_PATH": "/dev/null",
}
# Podman adds files to a root, which it can only where they would be its user's.
PREPARE_PODMAN = f"""
    mount -t cgroup2 none /sys/fs/cgroup; mount --bind {OTHER_ROOT} /mnt
    chown nobody: /mnt /mnt/etc /mnt/run
    install -d -m 700 -o {NOBODY.uid} {PODMAN_ENV["HOME"]}
    printf '%s\\n' [engine] 'cgroup_manager="cgroupfs"' 'events_logger="none"' \\
        >{PODMAN_ENV["CONTAINERS_CONF"]}
"""
IMAGE = "--rootfs /mnt:O"


@pytest.fixture
def podman():
    """Before the boot, since a running guest does not see new packages."""
    packages.require("podman")


def prepare_podman(cluster):
    """Returns a function that runs a line on host1, as a user with the usual memlock limit."""
    cluster.administer(1, "echo nobody:100000:65536 | tee /etc/subuid >/etc/subgid")
    cluster.administer_each(cluster.hosts, lambda _: PREPARE_PODMAN)

    def as_user(line):
        process = cluster.spawn(f"ulimit -l 8192; {line}", 1, NOBODY, PODMAN_ENV, "/tmp")
        process.close_input()
        return process.wait(300)

    return as_user


def test_mpirun_with_a_container_for_each_rank(podman, linked):
    as_user = prepare_podman(linked)
    select = " ".join(f"{name}={value}" for name, value in SELECT_SEFA.items())
    mpirun = "mpirun --host host1:2,host2:2 --bind-to none --mca mpi_yield_when_idle 1"
    options = "--env-host --network host --userns keep-id --volume /tmp:/tmp"
    container = f"podman run --rm --device /dev/infiniband {options} {IMAGE}"
    assert_ran_over_sefa(linked, as_user(f"{select} {mpirun} {container} sefa-demo"))


def test_a_container_with_a_network_of_its_own(podman, site):
    """With the RDMA core's default, by which every network namespace sees all devices."""
    reload = "rmmod sefa ib_uverbs ib_core; modprobe ib_core netns_mode=1; modprobe ib_uverbs"
    site.administer(SWITCH, f"{reload}; modprobe sefa")
    for host in site.hosts:
        site.administer(host, f"rdma link add {site.device(host)} type sefa netdev eth0")
    as_user = prepare_podman(site)
    container = f"podman run --rm --device /dev/infiniband --network none {IMAGE}"
    said = as_user(f"{container} /usr/bin/sefa-doctor {site.address(2)}").stdout
    assert "on eth0 of another network namespace, is up at 192.0.2.1" in said
    assert "192.0.2.2 answers sefa0" in said
    assert "give the container --ulimit memlock=-1" in said

    def pingpong(host):
        return f"fi_pingpong -p sefa -e rdm -d {site.device(host)} -c -S {1 << 20} -I 5"

    pair = f"{pingpong(2)} & {network.await_listener(47592)}; {pingpong(1)} 127.0.0.1; wait $!"
    as_user(f"{container} sh -ec {shlex.quote(pair)}")
    # The RDMA core shows a device's counters only in its own namespace.
    counts = site.administer(SWITCH, "cat /sys/class/infiniband/*/ports/1/hw_counters/rx_bytes")
    assert [int(count) >= 5 << 20 for count in counts.split()] == [True, True]
