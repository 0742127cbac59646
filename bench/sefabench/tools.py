# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Runs each measuring program, and reads its figure."""

import json
import time

from .testbed import CLIENT, RUN_SECONDS, SERVER, Testbed, next_port

MEGA = 1e6
PROVIDER_SETTINGS = {
    # Two ends in one kernel would look like one host.
    "efa": "FI_EFA_ENABLE_SHM_TRANSFER=0",
    # Its usual CQ is deeper than rxe allows.
    "verbs;ofi_rxm": "FI_UNIVERSE_SIZE=16",
}
# A connection shrinks after a second without work.
SETTLING_SECONDS = 2
IDLE_SECONDS = 3
FLOW_SECONDS = 4


def _domain(bed: Testbed, host: int, provider: str) -> str:
    if provider in ("tcp", "udp;ofi_rxd"):
        return bed.netdev(host)
    return {"shm": "shm", "efa": f"{bed.device(host)}-rdm"}.get(provider, bed.device(host))


def _environment(bed: Testbed, host: int, provider: str) -> str:
    if provider == "tcp":
        # It ignores the domain's name, and would take the host's fastest netdev.
        return f"FI_TCP_IFACE={bed.netdev(host)}"
    return PROVIDER_SETTINGS.get(provider, "")


def _server_pinning(bed: Testbed, server: int) -> str:
    """Both ends spin, so a server on the client's host still needs the other CPU."""
    return bed.on_cpu_of(SERVER) if server == CLIENT else ""


def _pingpong(bed: Testbed, provider: str, size: int, rounds: int, server: int) -> list[str]:
    port = next_port()

    def command(host: int, pinning: str = "") -> str:
        options = f"-p '{provider}' -d {_domain(bed, host, provider)} -e rdm -S {size} -I {rounds}"
        return f"{_environment(bed, host, provider)} exec {pinning} fi_pingpong {options}"

    serving = command(server, _server_pinning(bed, server))
    client = f"{command(CLIENT)} -P {port} {bed.address(server)}"
    return bed.run_pair(f"{serving} -B {port}", client, port, server).splitlines()[-1].split()


def pingpong_latency(bed: Testbed, provider: str, rounds: int, server: int = SERVER) -> float:
    """The mean, one way, in microseconds."""
    return float(_pingpong(bed, provider, 8, rounds, server)[-2])


def pingpong_bandwidth(bed: Testbed, provider: str, rounds: int, server: int = SERVER) -> float:
    return float(_pingpong(bed, provider, 1 << 20, rounds, server)[-3])


def _perftest_commands(bed: Testbed, link_type: str, test: str, port: int) -> tuple[str, str]:
    connection = {"efa": "-c SRD -x 0", "rxe": "-c RC -x 1", "siw": "-c RC -R"}[link_type]
    server, client = (
        f"{test} {connection} -F -p {port} -d {bed.device(host)}" for host in (SERVER, CLIENT)
    )
    return f"exec {server}", f"{client} {bed.address(SERVER)}"


def perftest(bed: Testbed, link_type: str, test: str, figure: str, count: int) -> float:
    """In microseconds, MB/s, or thousands of messages a second."""
    port = next_port()
    test += f" -n {count} --report_gbits --output={figure}"
    output = bed.run_pair(*_perftest_commands(bed, link_type, test, port), port)
    return float(output.split()[-1]) * {"latency": 1, "bandwidth": 125, "message_rate": 1e3}[figure]


def _goodput(bed: Testbed, meanwhile: str, disturbance: tuple[str, ...] = ()) -> tuple[float, str]:
    """The MB/s of one QP's writes while a script runs, and what that printed."""
    port = next_port()
    test = f"ib_write_bw -s {1 << 18} -t 16 -D {FLOW_SECONDS + 4} -f 1"
    server, client = _perftest_commands(bed, "efa", test, port)
    counter = bed.counter_file(CLIENT, "rdma_write_bytes")
    mark = f"echo $(date +%s.%N) $(cat {counter})"
    jobs = [bed.serve(SERVER, server, port)]
    try:
        before = int(bed.run(CLIENT, f"cat {counter}"))
        jobs.append(bed.start(CLIENT, f"exec {client}"))
        bed.run(CLIENT, f"while [ $(cat {counter}) = {before} ]; do sleep 0.2; done")
        if disturbance:
            bed.change_queues(disturbance)
        first, *said, last = bed.run(CLIENT, f"{mark}; {meanwhile}; {mark}").splitlines()
        # perftest fails if any request does.
        for job in reversed(jobs):
            job.wait(RUN_SECONDS)
    finally:
        for job in jobs:
            job.kill()
    (began, sent), (ended, total) = (map(float, line.split()) for line in (first, last))
    return (total - sent) / (ended - began) / MEGA, "\n".join(said)


def one_flow(bed: Testbed, disturbance: tuple[str, ...] = ()) -> float:
    """The disturbance is commands for tc, given once data flows."""
    return _goodput(bed, f"sleep {FLOW_SECONDS}", disturbance)[0]


def _iperf3_commands(bed: Testbed, port: int) -> tuple[str, str]:
    client = f"iperf3 -p {port} -c {bed.address(SERVER)} -t {FLOW_SECONDS} --json"
    return f"exec iperf3 -p {port} -s --one-off", client


def _iperf3_goodput(output: str) -> float:
    return float(json.loads(output)["end"]["sum_received"]["bits_per_second"]) / 8 / MEGA


def tcp_flow(bed: Testbed) -> float:
    port = next_port()
    return _iperf3_goodput(bed.run_pair(*_iperf3_commands(bed, port), port))


def share_beside_tcp(bed: Testbed) -> float:
    """Our part of what the two deliver, in percent."""
    port = next_port()
    server, client = _iperf3_commands(bed, port)
    serving = bed.serve(SERVER, server, port)
    try:
        ours, output = _goodput(bed, client)
    finally:
        serving.kill()
    return 100 * ours / (ours + _iperf3_goodput(output))


def _run_our_pair(
    bed: Testbed, program: str, provider: str, arguments: str, server: int = SERVER
) -> str:
    port = next_port()
    serving, client = (
        f"{_environment(bed, host, provider)} exec {pinning} {program}"
        f" '{provider}' {_domain(bed, host, provider)} {arguments} {port}"
        for host, pinning in ((server, _server_pinning(bed, server)), (CLIENT, ""))
    )
    return bed.run_pair(serving, f"{client} {bed.address(server)}", port, server)


def latency_by_size(bed: Testbed, provider: str, server: int = SERVER) -> dict[int, float]:
    """One way, in microseconds, at each size from 8 B to 4 MiB."""
    lines = _run_our_pair(bed, "sizes-bench", provider, "", server).splitlines()
    return {int(size): float(latency) for size, latency in map(str.split, lines)}


def stream(bed: Testbed, provider: str, count: int) -> float:
    """Thousands of messages a second."""
    return float(_run_our_pair(bed, "stream-bench", provider, str(count))) / 1000


def message_goodput(bed: Testbed, provider: str, size: int, stopped_peers: int = 0) -> float:
    return float(_run_our_pair(bed, "goodput-bench", provider, f"{size} {stopped_peers + 1}"))


def waiting_seconds(bed: Testbed, provider: str, count: int, order: str) -> float:
    return float(_run_our_pair(bed, "waiting-bench", provider, f"{count} {order}").split()[0])


def waiting_bytes(bed: Testbed, provider: str, count: int) -> float:
    """For each message, on the side where it costs more."""
    _, *sides = _run_our_pair(bed, "waiting-bench", provider, f"{count} forward").split()
    return max(map(float, sides))


def collective(bed: Testbed, options: str, operation: str, size: int, rounds: int) -> float:
    """Microseconds for each, on 4 ranks of each host."""
    program = f"$(command -v mpi-bench) {operation} {size} {rounds}"
    # In one VM, the server's ranks would inherit the CPU of mpirun.
    ranks = (
        f"-n 4 --host {bed.address(host)}:4 {bed.on_cpu_of(host)} {program}"
        for host in (CLIENT, SERVER)
    )
    command = f"mpirun {options} {' : '.join(ranks)}"
    return float(bed.run(CLIENT, command).split()[-1])


def writes(
    bed: Testbed, qps: int = 1, mrs: int = 1, peers: int = 1, count: int = 20000, then: str = ""
) -> str:
    """Prints the microseconds for each write, and then runs a script with all still open."""
    port = next_port()
    hosts = range(SERVER, SERVER + peers)

    def command(host: int) -> str:
        return f"write-bench {bed.device(host)} {qps} {mrs} {port}"

    servers = []
    try:
        for host in hosts:
            servers.append(bed.serve(host, f"exec {command(host)}", port))
        client = f"{command(CLIENT)} {count} {' '.join(map(bed.address, hosts))}"
        return bed.run(CLIENT, f"THEN='{then}' exec {client}")
    finally:
        for server in servers:
            server.kill()


def write_cost(bed: Testbed, qps: int = 1, mrs: int = 1, peers: int = 1) -> float:
    return float(writes(bed, qps, mrs, peers))


def idle_wake_ups(bed: Testbed, qps: int) -> float:
    """The NIC has no thread, so a timer is all that could wake a CPU."""
    timers = f"cat {bed.counter_file(CLIENT, 'timer_runs')}"
    script = f"sleep {SETTLING_SECONDS}; {timers}; sleep {IDLE_SECONDS}; {timers}"
    _, before, after = writes(bed, qps, count=10 * qps, then=script).split()
    return (int(after) - int(before)) / IDLE_SECONDS


def idle_connection_bytes(bed: Testbed, qps: int) -> float:
    writes(bed, qps, count=10 * qps)
    time.sleep(SETTLING_SECONDS)
    table = bed.administer(CLIENT, "cat /sys/kernel/debug/sefa/*/peers").splitlines()
    column = table[0].split().index("memory_bytes")
    return max(float(line.split()[column]) for line in table if line.startswith("::ffff"))


def av(bed: Testbed, provider: str, figure: str, count: int) -> float:
    return float(bed.run(CLIENT, f"FI_PROVIDER={provider} av-bench {provider} {figure} {count}"))
