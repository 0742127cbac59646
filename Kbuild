# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

obj-m += sefa.o

# The objects of the C files in some folders of kernel/.
objects = $(patsubst $(src)/%.c,%.o,$(sort $(wildcard $(1:%=$(src)/kernel/%/*.c))))

optional := kernel/memory/unmap.o kernel/driver/efa/store_%.o
sefa-y := $(filter-out $(optional),$(call objects,srd net memory nic nic/* driver driver/*))
# data_path.c includes some of them.
ifneq ($(SEFA_APART),y)
included := $(shell sed -n 's|^.include "\(.*\)\.c"|kernel/\1.o|p' $(src)/kernel/data_path.c)
sefa-y := $(filter-out $(included),$(sefa-y)) kernel/data_path.o
endif
sefa-$(CONFIG_MMU_NOTIFIER) += kernel/memory/unmap.o
sefa-$(CONFIG_X86_64) += kernel/driver/efa/store_x86.o
sefa-$(CONFIG_ARM64) += kernel/driver/efa/store_arm64.o

# KUnit suites, which run when the module is loaded. The kernel needs CONFIG_KUNIT.
sefa-$(CONFIG_SEFA_KUNIT_TEST) += $(call objects,tests)

# The second is for the tracepoints' header.
ccflags-y := -I$(src)/include -I$(src)/kernel/nic/base

# 1 if the RDMA core has a name. Distributions backport the core, so no version tells.
core_headers := rdma/ib_verbs.h rdma/ib_umem.h uapi/rdma/ib_user_ioctl_cmds.h
core_has = $(if $(shell grep -lw $(1) $(core_headers:%=$(srctree)/include/%)),1,0)
ccflags-y += -DSEFA_CORE_HAS_COMP_CNTR=$(call core_has,create_comp_cntr) \
	-DSEFA_CORE_HAS_PORT_SPEED=$(call core_has,query_port_speed) \
	-DSEFA_CORE_HAS_CQ_BUFFER=$(call core_has,UVERBS_ATTR_CREATE_CQ_BUFFER_FD) \
	-DSEFA_CORE_HAS_GET_CQ_BUF=$(call core_has,ib_umem_get_cq_buf)
