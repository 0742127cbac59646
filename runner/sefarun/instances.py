# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The EC2 instance types that a host can be. docs/instances.md gives each figure's source."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Gpu:
    name: str
    device_id: int
    mebibytes: int
    capability: str
    # The PCIe generation and the number of lanes, as in all links here.
    link: str


@dataclass(frozen=True)
class Instance:
    profile: str
    # Of one NIC, in Gb/s.
    link_speed: int
    # One for each PCIe switch: the bus of its first NIC, which is also in that NIC's name.
    buses: tuple[int, ...]
    nics_per_switch: int = 1
    gpus_per_switch: int = 0
    # Also what --gpus adds to a type that has none.
    gpu: Gpu = Gpu("NVIDIA H100 80GB HBM3", 0x2330, 81079, "9.0", "5x16")
    nic_link: str = "4x8"
    switch_link: str = "4x8"
    # The second number in a NIC's name.
    slot: int = 0
    nics_per_card: int = 1
    numa_nodes: int = 2
    # What the device has beyond its profile.
    features: tuple[str, ...] = ()

    @property
    def nics(self) -> int:
        return len(self.buses) * self.nics_per_switch

    @property
    def gpus(self) -> int:
        return len(self.buses) * self.gpus_per_switch


INSTANCES = {
    "c5n.18xlarge": Instance("efa0", 100, (0,), slot=31, nic_link="3x16", switch_link="3x16"),
    "hpc7a.96xlarge": Instance("efa1", 150, (0x20, 0x90), nic_link="4x16", switch_link="4x16"),
    "p4d.24xlarge": Instance(
        "efa0",
        100,
        (0x10, 0x20, 0x90, 0xA0),
        gpus_per_switch=2,
        gpu=Gpu("NVIDIA A100-SXM4-40GB", 0x20B0, 40440, "8.0", "4x16"),
        nic_link="3x16",
        switch_link="3x16",
        slot=27,
        features=("rdma_read",),
    ),
    "p5.48xlarge": Instance(
        "efa1",
        100,
        (0x4F, 0x60, 0x71, 0x82, 0x93, 0xA4, 0xB5, 0xC6),
        nics_per_switch=4,
        gpus_per_switch=1,
        nics_per_card=2,
        features=("rdma_write",),
    ),
    "p5en.48xlarge": Instance(
        "efa2",
        200,
        (0x55, 0x6E, 0x87, 0xA0),
        nics_per_switch=4,
        gpus_per_switch=2,
        gpu=Gpu("NVIDIA H200", 0x2335, 143155, "9.0", "5x16"),
        nic_link="5x8",
        switch_link="5x16",
        features=("completion_counters", "unsolicited_write_recv"),
    ),
    "p6-b200.48xlarge": Instance(
        "efa3",
        400,
        (0x4F, 0x60, 0x71, 0x84),
        nics_per_switch=2,
        gpus_per_switch=2,
        gpu=Gpu("NVIDIA B200", 0x2901, 182631, "10.0", "5x16"),
        nic_link="5x16",
        switch_link="5x16",
        features=("completion_counters",),
    ),
}

# The shape of a host with no --instance: each GPU, or else each NIC, has a switch of its own.
PLAIN = Instance("", 0, (0,) * 32, gpus_per_switch=1, numa_nodes=1)
