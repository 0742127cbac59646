# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""Moves checked data from host 1 to host 2 with each SRD operation, through pyverbs."""

import ctypes
import os
import random
import socket
import time

import pyverbs.enums as verbs
from pyverbs.addr import AH, AHAttr, GlobalRoute
from pyverbs.cq import CQ
from pyverbs.device import Context
from pyverbs.mr import MR
from pyverbs.pd import PD
from pyverbs.qp import QPAttr, QPCap, QPEx, QPInitAttrEx
from pyverbs.wr import SGE, RecvWR

SIZE = 1 << 20
QKEY = 7
ACCESS = verbs.IBV_ACCESS_LOCAL_WRITE | verbs.IBV_ACCESS_REMOTE_READ | verbs.IBV_ACCESS_REMOTE_WRITE
OPERATIONS = ("SEND", "SEND_WITH_IMM", "RDMA_READ", "RDMA_WRITE", "RDMA_WRITE_WITH_IMM")


class End:
    def __init__(self, host):
        for kind in ("net", "mnt"):
            namespace = os.open(f"/run/sefa/hosts/{host}/{kind}", os.O_RDONLY)
            assert ctypes.CDLL(None).setns(namespace, 0) == 0
        self.context = Context(name=f"sefa{host - 1}")
        self.pd = PD(self.context)
        self.cq = CQ(self.context, 16)
        self.mr = MR(self.pd, SIZE, ACCESS)
        shape = QPInitAttrEx(
            qp_type=verbs.IBV_QPT_DRIVER,
            scq=self.cq,
            rcq=self.cq,
            cap=QPCap(),
            pd=self.pd,
            comp_mask=verbs.IBV_QP_INIT_ATTR_PD | verbs.IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
            send_ops_flags=sum(getattr(verbs, f"IBV_QP_EX_WITH_{name}") for name in OPERATIONS),
        )
        self.qp = QPEx(self.context, shape)
        attr = QPAttr(qp_state=verbs.IBV_QPS_INIT, port_num=1)
        attr.qkey = QKEY
        to_init = verbs.IBV_QP_PKEY_INDEX | verbs.IBV_QP_PORT | verbs.IBV_QP_QKEY
        for state, mask in (("INIT", to_init), ("RTR", 0), ("RTS", verbs.IBV_QP_SQ_PSN)):
            attr.qp_state = getattr(verbs, f"IBV_QPS_{state}")
            self.qp.modify(attr, verbs.IBV_QP_STATE | mask)

    def handle_for(self, other):
        route = GlobalRoute(dgid=other.context.query_gid(1, 0))
        return AH(self.pd, attr=AHAttr(port_num=1, is_global=1, gr=route))

    def completion(self):
        deadline = time.monotonic() + 30
        while not (found := self.cq.poll()[1]):
            assert time.monotonic() < deadline
        assert found[0].status == verbs.IBV_WC_SUCCESS
        return found[0]


def move(a, b, handle, name):
    size = 8928 if name.startswith("SEND") else SIZE
    source, target = (b, a) if name == "RDMA_READ" else (a, b)
    data = random.Random(name).randbytes(size)
    source.mr.write(data, size)
    receives = name.startswith("SEND") or name.endswith("IMM")
    if receives:
        b.qp.post_recv(RecvWR(num_sge=1, sg=[SGE(b.mr.buf, 8928, b.mr.lkey)]))
    arguments = [b.mr.rkey, b.mr.buf] * name.startswith("RDMA") + [1234] * name.endswith("IMM")
    a.qp.wr_start()
    a.qp.wr_flags = verbs.IBV_SEND_SIGNALED
    getattr(a.qp, f"wr_{name.lower().replace('_with', '')}")(*arguments)
    a.qp.wr_set_sge(SGE(a.mr.buf, size, a.mr.lkey))
    a.qp.wr_set_ud_addr(handle, b.qp.qp_num, QKEY)
    a.qp.wr_complete()
    a.completion()
    if receives:
        arrival = b.completion()
        assert arrival.byte_len == size
        assert not name.endswith("IMM") or socket.ntohl(arrival.imm_data) == 1234
    assert target.mr.read(size, 0) == data
    print(name)


def main():
    a, b = End(1), End(2)
    handles = a.handle_for(b), b.handle_for(a)
    for name in OPERATIONS:
        move(a, b, handles[0], name)


main()
