# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The Debian packages, from building them to purging them."""

import re
import subprocess

import pytest
from installing import depends, root_for

from sefarun import architectures, archive, kernels, roots
from sefarun.cluster import NOBODY, ROOT
from sefarun.guest.protocol import OTHER_ROOT
from sefarun.network import SWITCH
from sefarun.shell import run

FOR_A_HOST = ["sefa-dkms", "libsefa1", "libsefa-dev", "sefa-libfabric", "sefa-tools"]
# What dpkg, DKMS and useradd keep for themselves.
BOOKKEEPING = re.compile(r"/var/(log|cache)/|/var/lib/dpkg/.*-old$|/var/lib/dkms/mok\.|/etc/\w+-$")
MPI = "--mca pml cm --mca mtl ofi --mca opal_common_ofi_provider_include sefa"


@pytest.mark.full
def test_lintian_finds_nothing(debs):
    assert sorted(debs) == sorted([*FOR_A_HOST, "sefa-run"])
    run("lintian", "--fail-on", "error,warning", *debs.values())


def test_the_provider_needs_the_libibverbs_of_its_build(debs):
    release = int(run("dpkg-query", "-Wf", "${Version}", "libibverbs-dev").split(".")[0])
    needs = depends(debs["libsefa1"]).split(", ")
    assert f"libibverbs1 (<< {release + 1}~)" in needs
    assert any(need.startswith(f"libibverbs1 (>= {release}") for need in needs)


@pytest.mark.full
def test_the_installed_sefa_run_needs_no_checkout(debs, own_vm, tmp_path):
    top, elsewhere = tmp_path / "top", tmp_path / "else where"
    elsewhere.mkdir()
    run("dpkg-deb", "--extract", debs["sefa-run"], top)
    before = set(top.rglob("*"))
    command = [top / "usr/bin/sefa-run", "--", "fi_info", "-p", "sefa"]
    assert "domain: sefa0" in run(*command, cwd=elsewhere)
    assert set(top.rglob("*")) == before


@pytest.mark.full
def test_a_clean_root_installs_runs_and_purges(debs, boot):
    kernel = kernels.find("6.12")
    headers = f"linux-headers-{kernel.release}"
    cluster = boot(root=root_for(debs, FOR_A_HOST, headers, "openmpi-bin"), memlock=8 << 20)

    def as_root(command, host=1):
        return cluster.run(command, host, user=ROOT, timeout=1800).stdout

    def files():
        found = as_root(
            "find /boot /etc /opt /usr /var -xdev -path '/usr/src/linux-*' -prune -o -print"
        )
        return {name for name in found.splitlines() if not BOOKKEEPING.match(name)}

    # In place of the kernel's own package, most of whose modules would only slow depmod down.
    modules = f"{OTHER_ROOT}/lib/modules/{kernel.release}"
    cluster.administer(SWITCH, "rmmod sefa")
    cluster.administer(
        1,
        f"cd {modules}; cp {kernel.modules}/modules.* .; mkdir -p kernel;"
        f" mount --bind {kernel.modules}/kernel kernel",
    )
    as_root("depmod")
    before = files()

    as_root(["dpkg", "--install", *(debs[name] for name in FOR_A_HOST)])
    for host in cluster.hosts:
        name = as_root("sefa-link add sefa eth0", host).strip()
        cluster.administer(SWITCH, f"rdma dev set {name} netns host{host}")
    assert "/updates/dkms/" in as_root("modinfo -n sefa")

    def as_user(command):
        return cluster.run(command, user=NOBODY, timeout=300).stdout

    assert as_user("ulimit -l; env | grep -E '^(FI_|RDMAV_|LD_)' || true") == "8192\n"
    assert "PORT_ACTIVE" in as_user("ibv_devinfo")
    assert "domain: sefa0" in as_user("fi_info -p sefa")
    assert "FAULT" not in as_user("/usr/bin/sefa-doctor host2")
    assert "Bandwidth" in as_user(f'mpirun {MPI} --host host1:2,host2:2 "$(which sefa-demo)"')
    assert int(as_root("cat /sys/class/infiniband/*/ports/1/hw_counters/recv_wrs", 2)) > 0
    member = "useradd -G rdma member; su member -c 'ulimit -l'; userdel member"
    assert as_root(member) == "unlimited\n"

    cluster.unload()
    as_root(["dpkg", "--purge", *FOR_A_HOST])
    changed = sorted(files() ^ before)
    assert not changed, "\n".join(changed)


# systemd as the first process of a container that shares the switch's netdevs.
BOOT_SYSTEMD = """
    cd {root}; mount --rbind . .; cd {root}
    mount -t proc proc proc; mount -t sysfs sysfs sys; mount -t cgroup2 none sys/fs/cgroup
    mount --rbind /dev dev; mount -t tmpfs tmpfs run
    pivot_root . mnt; umount -l /mnt
    container=test exec /lib/systemd/systemd --unit=basic.target
"""
JOB = """[Service]
Type=oneshot
ExecStart=grep locked /proc/self/limits
StandardOutput=file:/limits
"""


@pytest.mark.full
def test_services_keep_links(debs, boot):
    root = root_for(debs, ["sefa-tools"], "systemd", "udev")
    cluster = boot()
    inside = "nsenter --all --target $(pgrep --oldest --exact systemd)"

    def run_inside(script):
        return cluster.administer(SWITCH, f"{inside} sh -ec '{script}'")

    def expect_links(*wanted):
        listing = "$(cat /sys/class/infiniband/*/sefa/netdev 2>/dev/null | xargs)"
        cluster.administer(
            SWITCH, f'until [ "{listing}" = "{" ".join(wanted)}" ]; do sleep 1; done'
        )

    def start():
        script = BOOT_SYSTEMD.format(root=root)
        command = ["unshare", "--pid", "--fork", "--mount", "--cgroup", "sh", "-ec", script]
        cluster.spawn(command, SWITCH, ROOT, {"PATH": "/usr/sbin:/usr/bin"})
        ready = f"{inside} systemctl is-active --quiet basic.target"
        cluster.administer(SWITCH, f"until {ready}; do sleep 1; done")

    cluster.administer(1, f"cp {debs['sefa-tools']} {root}/tools.deb")
    cluster.administer(SWITCH, "ip link add one type dummy; ip link add two type dummy")
    start()
    run_inside("dpkg --install /tools.deb; systemctl enable --now sefa@one sefa-efa@two")
    assert cluster.administer(SWITCH, "ls /sys/class/infiniband").split() == ["efa_0", "sefa0"]
    expect_links("two", "one")

    cluster.administer(SWITCH, "ip link delete one")
    expect_links("two")
    run_inside("while systemctl is-active --quiet sefa@one; do sleep 1; done")
    cluster.administer(SWITCH, "ip link add one type dummy")
    expect_links("two", "one")

    # As good as a reboot: no process and no link is left.
    cluster.kill_all()
    cluster.administer(SWITCH, "rdma link delete sefa0; rdma link delete efa_0")
    start()
    expect_links("two", "one")

    limit = run_inside(
        "install -D -t /etc/systemd/system/job.service.d /usr/share/sefa/memlock.conf;"
        f' printf "{JOB}" >/etc/systemd/system/job.service; systemctl start job; cat /limits'
    )
    assert limit.split()[3:5] == ["unlimited", "unlimited"]

    run_inside("systemctl stop sefa-efa@two")
    expect_links("one")
    assert not run_inside('dpkg --purge sefa-tools >&2; find /etc -name "*sefa*"')
    expect_links()


@pytest.mark.full
@pytest.mark.parametrize("debian", ["bookworm", "trixie"])
def test_dkms_builds_for_every_kernel(debs, own_vm, debian):
    """None of them is running."""
    arch = architectures.host()
    headers = archive.names(rf"linux-headers-\d+\.\d+\.\d+.*-{arch.name}(-16k)?", debian)
    assert headers
    hooks = [
        f"--customize-hook=upload {debs['sefa-dkms']} /sefa.deb",
        '--customize-hook=chroot "$1" dpkg --install /sefa.deb',
        '--customize-hook=chroot "$1" dkms status',
    ]
    prefer_backports = f'--aptopt=APT::Default-Release "{debian}-backports"'
    command = roots.mmdebstrap(debian, ["dkms", *headers], prefer_backports, *hooks)
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 0, done.stderr[-5000:]
    built = re.findall(rf"(?m)^sefa/\S+, (\S+), {arch.machine}: installed", done.stderr)
    assert sorted(f"linux-headers-{release}" for release in built) == headers, done.stderr[-5000:]
