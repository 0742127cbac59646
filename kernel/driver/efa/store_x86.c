// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Knows one instruction, "mov r32, m32", which is what compilers make of a
 * doorbell store. The kernel's own decoder is not exported. A process that
 * rewrites its code meanwhile, or stores across the start of the page, harms
 * only itself: it rings its own doorbell with a wrong value.
 */
#include <asm/insn.h>
#include <linux/ptrace.h>
#include <linux/sched/task_stack.h>
#include <linux/uaccess.h>

#include "store.h"

#define IS_REX(byte) (((byte) & 0xf0) == 0x40)
#define MOV_TO_MEMORY 0x89
#define RM_SIB 4
#define NO_BASE 5

#define AT(name) offsetof(struct pt_regs, name)

/* Reads four bytes at most: REX, opcode, ModRM and SIB. Returns the length, or 0 for another. */
static u32 decode(const u8 *code, u32 *source)
{
	static const u8 registers[] = {
		AT(ax), AT(cx), AT(dx),  AT(bx),  AT(sp),  AT(bp),  AT(si),  AT(di),
		AT(r8), AT(r9), AT(r10), AT(r11), AT(r12), AT(r13), AT(r14), AT(r15),
	};
	u8 rex = IS_REX(code[0]) ? code[0] : 0;
	u32 length = !!rex;
	u8 modrm, base;

	if (X86_REX_W(rex) || code[length++] != MOV_TO_MEMORY)
		return 0;
	modrm = code[length++];
	*source = registers[X86_MODRM_REG(modrm) + (X86_REX_R(rex) ? 8 : 0)];
	base = X86_MODRM_RM(modrm);
	if (base == RM_SIB)
		base = X86_SIB_BASE(code[length++]);
	switch (X86_MODRM_MOD(modrm)) {
	case 0:
		return length + (base == NO_BASE ? sizeof(s32) : 0);
	case 1:
		return length + sizeof(s8);
	case 2:
		return length + sizeof(s32);
	default:
		return 0;
	}
}

bool sefa_store_take(const struct vm_fault *fault, u32 *value)
{
	struct pt_regs *regs = current_pt_regs();
	u32 code, length, source;
	int err;

	if (!sefa_store_is_own(fault))
		return false;
	/* A debugger that is stepping must see the instruction run. */
	if (!user_64bit_mode(regs) || regs->flags & X86_EFLAGS_TF)
		return false;
	/* The area is locked, so this must not fault in its turn. */
	pagefault_disable();
	err = get_user(code, (const u32 __user *)regs->ip);
	pagefault_enable();
	length = err ? 0 : decode((const u8 *)&code, &source);
	if (!length)
		return false;
	*value = regs_get_register(regs, source);
	regs->ip += length;
	/* It would hide a breakpoint on the next instruction. */
	regs->flags &= ~X86_EFLAGS_RF;
	return true;
}
