# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#
# The kernel module. User space is built by CMake; see docs/install.md.
#
#	make [KVER=release | KDIR=headers] [modules | modules_install | modules_uninstall | clean]

KVER ?= $(shell uname -r)
KDIR ?= /lib/modules/$(KVER)/build
release = $(shell sed -n 's/.*UTS_RELEASE "\(.*\)"/\1/p' $(KDIR)/include/generated/utsrelease.h)
kbuild = $(MAKE) -C $(KDIR) M=$(CURDIR)
depmod = PATH="$$PATH:/usr/sbin:/sbin" depmod -b $(INSTALL_MOD_PATH)/ $(release)

.PHONY: modules modules_install modules_uninstall clean check-kernel

modules: check-kernel
	+$(kbuild) modules

# Debian's headers lack the System.map without which kbuild leaves depmod out.
modules_install: modules
	+$(kbuild) INSTALL_MOD_DIR=updates DEPMOD=true modules_install
	$(depmod)

modules_uninstall:
	rm -f $(INSTALL_MOD_PATH)/lib/modules/$(or $(release),$(KVER))/updates/sefa.ko*
	$(depmod)

clean:
	+$(kbuild) clean

check-kernel:
	@kernel/check-build "$(KDIR)" "$(KVER)" "$(CURDIR)"
