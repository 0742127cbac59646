# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""What the stand-in for CUDA needs of the guest."""

from pathlib import Path

from .architectures import Arch
from .guest.protocol import OWN_FILES
from .kernels import Kernel
from .shell import Failure

LIST = f"{OWN_FILES}/gpus"
# Older kernels turn the limit into bytes in an int. This one wraps to the largest there.
OPEN_UDMABUF = """
    [ -e /dev/udmabuf ] || modprobe udmabuf
    chmod 666 /dev/udmabuf
    echo 1048575 >/sys/module/udmabuf/parameters/size_limit_mb
"""


def check_kernel(kernel: Kernel) -> None:
    if "\nCONFIG_UDMABUF=" not in kernel.configuration():
        raise Failure(
            f"GPU memory needs CONFIG_UDMABUF, which Linux {kernel.release} lacks: "
            "use another --kernel, or --gpus 0"
        )


def libraries(user_build: Path) -> Path:
    return user_build / "lib/sefa/cuda"


def links(user_build: Path, arch: Arch) -> dict[str, str]:
    """The libraries are where a driver's would be, for a command that resets LD_LIBRARY_PATH."""
    built = libraries(user_build).glob("*.so*")
    found = {f"{arch.libraries}/{path.name}": str(path) for path in built}
    return {**found, "/run/sefa/gpus": LIST}
