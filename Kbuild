# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

obj-m += sefa.o

srd := $(basename $(notdir $(wildcard $(src)/kernel/srd/*.c)))
net := gid gro gso join netdev port route socket stack
memory := memcg pinned
nic := account admit ah buffer control cq dispatch doorbell faults inbound keys local mr nic pd \
	peer qp receive report request retry ring rq scratch state transmit transport wqe
driver := command context cq doorbell link link_type locator main mapping methods mmap mr parent \
	qp qp_state query register stats sysfs

sefa-y := $(foreach layer,srd net memory nic driver,$($(layer):%=kernel/$(layer)/%.o))
sefa-$(CONFIG_MMU_NOTIFIER) += kernel/memory/unmap.o
sefa-$(CONFIG_X86_64) += kernel/driver/store_x86.o

# KUnit suites, which run when the module is loaded. The kernel needs CONFIG_KUNIT.
tests := ahs fixture headers keys pages races rings states
sefa-$(CONFIG_SEFA_KUNIT_TEST) += $(tests:%=kernel/tests/%.o)

# The second is for the tracepoints' header.
ccflags-y := -I$(src)/include -I$(src)/kernel
