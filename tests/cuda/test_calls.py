# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The stand-in's calls. They need no VM, as long as no NIC has to reach the memory."""

import subprocess

import pytest

from harness.programs import TESTS, cases_in
from sefarun import gpus, roots
from sefarun.paths import CHECKOUT
from sefarun.shell import run

FIRST, SECOND = "0000:53:00.0", "EFA1:A4:02.0"
# No host has half of the first one's memory.
GPUS = f"{FIRST} 1000000000 9.0 First GPU\n\n{SECOND.lower()}  64 10.3 Second GPU\n"
SOURCES = ("cuda/memory.c", "cuda/streams.c", "cuda/processes.c")


@pytest.fixture
def start(user_build, tmp_path):
    """Runs a program on the two GPUs above, or on those of another list."""

    def run_program(program, *arguments, listed=GPUS, **env):
        (tmp_path / "gpus").write_text(listed)
        env = {"SEFA_GPUS_FILE": tmp_path / "gpus", "SEFA_GPU_DIRECT": "0", **env}
        command = [user_build / "bin" / program, *arguments]
        done = subprocess.run(
            command, env=env, capture_output=True, text=True, timeout=120, check=False
        )
        assert done.returncode == 0, done.stderr
        return done

    return run_program


@pytest.mark.parametrize("name", cases_in("cuda/devices.c", *SOURCES))
def test_calls(start, name):
    assert start("cuda-test", name).stdout == f"passed {name}\n"


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("a_bad_copy_fails_and_moves_nothing", "pass the end of the 512 bytes at"),
        ("a_bad_copy_fails_and_moves_nothing", "is device memory, but the copy's direction says"),
        ("a_bad_free_fails", "no allocation of device memory starts there"),
        ("an_impossible_allocation_fails", "GPU memory comes from the host, which has"),
        ("bad_handles_fail", "cannot open its own IPC handle"),
        ("a_forked_child_has_no_cuda", "if its parent did so before the fork"),
    ],
)
def test_misuse_is_explained(start, name, cause):
    assert cause in start("cuda-test", name).stderr


def test_probing_a_pointer_is_silent(start):
    assert not start("cuda-test", "pointers_are_told_apart").stderr


@pytest.mark.parametrize(
    ("visible", "seen"),
    [
        ("1", [SECOND]),
        ("1, 0", [SECOND, FIRST]),
        ("1,7,0", [SECOND]),
        ("-1,0", ["cudaErrorNoDevice"]),
        ("", ["cudaErrorNoDevice"]),
        ("GPU-", ["cudaErrorNoDevice"]),
        ("0,0", ["cudaErrorInvalidDevice"]),
    ],
)
def test_visible_devices(start, visible, seen):
    assert start("cuda13-list", CUDA_VISIBLE_DEVICES=visible).stdout.split() == seen


@pytest.mark.parametrize(
    ("settings", "error", "cause"),
    [
        ({"listed": f"{GPUS}53:00.0 80GB 9.0 H100\n"}, "NoDevice", "gpus:4: expected PCI-ADDRESS"),
        ({"listed": f"{FIRST} 1 9.0 GPU\n" * 65}, "NoDevice", "more than 64 GPUs"),
        ({"SEFA_GPUS_FILE": "/none"}, "NoDevice", "cannot read /none"),
        ({"SEFA_GPU_DELAY_MS": "soon"}, "InvalidValue", "SEFA_GPU_DELAY_MS must be a number"),
    ],
)
def test_bad_settings_are_explained(start, settings, error, cause):
    done = start("cuda13-list", **settings)
    assert done.stdout == f"cudaError{error}\n"
    assert cause in done.stderr


@pytest.mark.parametrize("release", [12, 13])
def test_a_launch_is_not_supported(start, release):
    done = start(f"cuda{release}-list", "launch")
    assert done.stdout.split() == [FIRST, SECOND, "cudaErrorNotSupported"]
    assert done.stderr == (
        "sefa-cuda: cudaLaunchKernel is not supported: the stand-in GPU runs no kernels\n"
    )


@pytest.mark.parametrize("release", [12, 13])
def test_the_runtime_has_nvidias_symbol_version(user_build, release):
    library = gpus.libraries(user_build) / f"libcudart.so.{release}"
    assert f" cudaMalloc@@{library.name}\n" in run("nm", "--dynamic", library)


@pytest.mark.full
@pytest.mark.parametrize("sanitizers", ["thread", "address,undefined"])
def test_under_sanitizers(start, tmp_path, sanitizers):
    top, program = CHECKOUT / "runner/cuda", tmp_path / "sanitized"
    sources = [path for name in ("common", "driver", "runtime") for path in top.glob(f"{name}/*.c")]
    sources += [TESTS / name for name in (*SOURCES, "cuda/gpu.c", "harness/check.c")]
    options = ["-g", f"-fsanitize={sanitizers}", "-fno-sanitize-recover=all", "-o", program]
    definitions = ["-D_GNU_SOURCE", "-DCUDART_VERSION=13000", f"-I{top}", f"-I{TESTS}/harness"]
    run("gcc", *options, *definitions, *sources)
    for name in cases_in(*SOURCES):
        assert start(program, name).stdout == f"passed {name}\n"


@pytest.mark.full
def test_ucx_can_hook_allocations(start, user_build):
    done = start(
        roots.conda("conda") / "bin/ucx_perftest",
        *("-l", "-t", "tag_bw", "-m", "cuda", "-s", "1000000", "-n", "10", "-w", "1"),
        LD_LIBRARY_PATH=gpus.libraries(user_build),
        UCX_TLS="self,sm,cuda",
        UCX_MEM_LOG_LEVEL="info",
    )
    assert "bistro: installed" in done.stdout
    assert "Final:" in done.stdout
