# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The kinds of CPU that a caller or a guest may have, and what each tool calls them."""

import platform
from dataclasses import dataclass

from .shell import Failure


@dataclass(frozen=True, order=True)
class Arch:
    # Debian's name, and uname's.
    name: str
    machine: str
    # kbuild's name, and its target for a kernel that boots.
    kbuild: str
    image: str
    qemu_package: str

    @property
    def is_foreign(self) -> bool:
        """Whether the caller's own programs cannot run on it."""
        return self != host()

    @property
    def triplet(self) -> str:
        return f"{self.machine}-linux-gnu"

    @property
    def libraries(self) -> str:
        return f"/usr/lib/{self.triplet}"

    @property
    def suffix(self) -> str:
        """For the names of directories in the cache."""
        return f"-{self.name}" if self.is_foreign else ""

    @property
    def tool_prefix(self) -> str:
        """What comes before gcc or objcopy, in the name of the one that works for it."""
        return f"{self.triplet}-" if self.is_foreign else ""

    @property
    def kbuild_options(self) -> list[str]:
        cross = [f"ARCH={self.kbuild}", f"CROSS_COMPILE={self.tool_prefix}"]
        return cross if self.is_foreign else []

    @property
    def image_in_tree(self) -> str:
        return f"arch/{self.kbuild}/boot/{self.image}"


AMD64 = Arch("amd64", "x86_64", "x86", "bzImage", "qemu-system-x86")
ARM64 = Arch("arm64", "aarch64", "arm64", "Image", "qemu-system-arm")
SPELLINGS = {
    **dict.fromkeys(("amd64", "x86_64", "x86-64", "x64"), AMD64),
    **dict.fromkeys(("arm64", "aarch64"), ARM64),
}


def host() -> Arch:
    if platform.machine() not in SPELLINGS:
        raise Failure(f"this machine is {platform.machine()}; x86-64 or arm64 is needed")
    return SPELLINGS[platform.machine()]
