// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Knows the stores of one 32-bit register that change no register, which is
 * what compilers make of a doorbell store. The CPU describes a faulting access
 * only to a hypervisor. A process that rewrites its code meanwhile, or stores
 * across the start of the page, harms only itself: it rings its own doorbell
 * with a wrong value.
 */
#include <linux/ptrace.h>
#include <linux/sched/task_stack.h>
#include <linux/uaccess.h>

#include "store.h"

#define SOURCE_REGISTER GENMASK(4, 0)

static bool is_plain_store(u32 code)
{
	return (code & 0xffc00000) == 0xb9000000 || /* str wt, [xn, #offset] */
	       (code & 0xffe00c00) == 0xb8000000 || /* stur wt, [xn, #offset] */
	       (code & 0xffe00c00) == 0xb8200800 || /* str wt, [xn, rm] */
	       (code & 0xfffffc00) == 0x889ffc00; /* stlr wt, [xn] */
}

bool sefa_store_take(const struct vm_fault *fault, u32 *value)
{
	struct pt_regs *regs = current_pt_regs();
	__le32 code;
	int err;

	if (!sefa_store_is_own(fault))
		return false;
	/* A debugger that is stepping must see the instruction run. */
	if (compat_user_mode(regs) || test_thread_flag(TIF_SINGLESTEP))
		return false;
	/* The area is locked, so this must not fault in its turn. */
	pagefault_disable();
	err = get_user(code, (const __le32 __user *)regs->pc);
	pagefault_enable();
	if (err || !is_plain_store(le32_to_cpu(code)))
		return false;
	*value = pt_regs_read_reg(regs, le32_to_cpu(code) & SOURCE_REGISTER);
	regs->pc += sizeof(code);
	/* The next instruction is not reached by a branch, and need not be a landing pad. */
	regs->pstate &= ~PSR_BTYPE_MASK;
	return true;
}
