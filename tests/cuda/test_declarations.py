# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The stand-in declares CUDA's ABI itself. This compares that with NVIDIA's own headers."""

import re

import pytest

from sefarun import roots
from sefarun.paths import CHECKOUT
from sefarun.shell import run

pytestmark = pytest.mark.full

API = CHECKOUT / "runner/cuda/api"
# With the first macro, cuda.h declares every revision of a call, each under its symbol's name.
THEIRS = """
#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <nvml.h>
#include <stddef.h>
#define CUDA_API_TYPES_H
#define CUDA_API_NVML_TYPES_H
"""
OURS = "#include <api/types.h>\n#include <api/nvml_types.h>\n"
ONLY_IF = {
    "cudaGetDeviceProperties_v2": "CUDA_VERSION < 13000",
    "cuCtxGetDevice_v2": "CUDA_VERSION >= 13000",
    "cuCtxSynchronize_v2": "CUDA_VERSION >= 13000",
    "cuMemcpyBatchAsync_v2": "CUDA_VERSION >= 13000",
}


@pytest.fixture(params=["12", "13"])
def compile_with_theirs(request, tmp_path):
    prefix = roots.conda("conda-cuda", f"cuda-version={request.param}")

    def compile_source(source, *options):
        (tmp_path / "theirs.c").write_text(THEIRS + source)
        headers = ["-isystem", prefix / "targets/x86_64-linux/include", f"-I{API.parent}"]
        run("gcc", *headers, *options, tmp_path / "theirs.c")

    return compile_source


def facts():
    """C expressions for every constant, size and offset that our headers give."""
    text = "".join((API / name).read_text() for name in ("types.h", "nvml_types.h"))
    found = re.findall(r"^\t(\w+) = ", text, re.MULTILINE)
    found += re.findall(r"^#define (CU_\w+) ", text, re.MULTILINE)
    found += re.findall(
        r"\b(CUDA_SUCCESS|CUDA_ERROR_(?!NUMBERS)\w+|cudaError\w+)\b", (API / "errors.h").read_text()
    )
    for tag, body, name in re.findall(
        r"(struct(?: \w+)?) \{\n(.*?)^\} ?(\w*);", text, re.DOTALL | re.MULTILINE
    ):
        found += [f"sizeof({name})"] if name else []
        fields = re.findall(r"^\t[^\t].*?(\w+)(?:\[\d+\])?;", body, re.MULTILINE)
        found += [f"offsetof({name or tag}, {field})" for field in fields]
    return [*found, "offsetof(CUmemAllocationProp, allocFlags.gpuDirectRDMACapable)"]


def test_constants_and_layouts(compile_with_theirs, tmp_path):
    lines = "".join(f'printf("%s %ld\\n", "{fact}", (long)({fact}));\n' for fact in facts())
    program = f"#include <stdio.h>\nint main(void) {{\n{lines}}}\n"
    (tmp_path / "ours.c").write_text(OURS + program)
    run("gcc", f"-I{API.parent}", "-o", tmp_path / "ours", tmp_path / "ours.c")
    compile_with_theirs(program, "-o", tmp_path / "theirs")
    ours = run(tmp_path / "ours").splitlines()
    assert len(ours) > 150
    assert ours == run(tmp_path / "theirs").splitlines()


def test_device_properties(compile_with_theirs):
    source = """
        #include <api/properties.h>
        #define AT(name, offset, unused) \\
            _Static_assert(offsetof(struct cudaDeviceProp, name) == (offset), #name);
        PROPERTIES(AT)
        AT(uuid, PROPERTIES_UUID, 0)
        AT(totalGlobalMem, PROPERTIES_MEMORY, 0)
        _Static_assert(sizeof(struct cudaDeviceProp) == PROPERTIES_SIZE, "size");
    """
    compile_with_theirs(source, "-fsyntax-only")


def test_prototypes(compile_with_theirs):
    """A second declaration that differs is an error. An enum counts as an unsigned int."""
    headers = ("driver.h", "runtime.h", "nvml.h")
    text = "".join((API / name).read_text() for name in headers)
    names = set(re.findall(r"\b((?:cu|nvml)\w+)\(", text))
    # Each of ours must have a counterpart, in the releases that have that call.
    source = "".join(
        f"#if {ONLY_IF.get(name, 1)}\nextern __typeof__({name}) {name};\n#endif\n" for name in names
    )
    source += "".join(f"#include <api/{name}>\n" for name in headers)
    compile_with_theirs(source, "-fsyntax-only", "-Werror")
