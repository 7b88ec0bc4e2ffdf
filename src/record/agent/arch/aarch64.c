#include "record/agent/arch/arch.h"

#define EXTRA_RECORD 0x45585401 /* EXTRA_MAGIC */

/* In a signal context, a list of these follows the registers. A size of 0 ends the list. */
struct context_record {
    uint32_t magic;
    uint32_t size;
    uint64_t address; /* in an extra record: where the records that did not fit are */
};

__asm__(".text\n"
        ".balign 4\n"
        ".globl arch_call_on_stack\n"
        ".hidden arch_call_on_stack\n"
        ".type arch_call_on_stack, %function\n"
        "arch_call_on_stack:\n"
        "    .cfi_startproc\n"
        "    stp x29, x30, [sp, #-16]!\n"
        "    .cfi_def_cfa_offset 16\n"
        "    .cfi_offset x29, -16\n"
        "    .cfi_offset x30, -8\n"
        "    mov x29, sp\n"
        "    .cfi_def_cfa_register x29\n"
        "    mov sp, x2\n"
        "    blr x1\n"
        "    mov sp, x29\n"
        "    ldp x29, x30, [sp], #16\n"
        "    .cfi_def_cfa sp, 0\n"
        "    .cfi_restore x29\n"
        "    .cfi_restore x30\n"
        "    ret\n"
        "    .cfi_endproc\n"
        ".size arch_call_on_stack, . - arch_call_on_stack\n"
        "\n"
        ".globl arch_enter_handler\n"
        ".hidden arch_enter_handler\n"
        ".type arch_enter_handler, %function\n"
        "arch_enter_handler:\n"
        "    .cfi_startproc\n"
        "    sub x16, sp, x0\n"
        "    sub x29, x29, x16\n"
        "    mov sp, x0\n"
        "    ldr w0, [x1]\n"
        "    mov x16, x3\n"
        "    br x16\n"
        "    .cfi_endproc\n"
        ".size arch_enter_handler, . - arch_enter_handler\n");

void arch_adjust_moved_context(void *context, intptr_t shift)
{
    struct context_record *record = (void *)((ucontext_t *)context)->uc_mcontext.__reserved;
    for (; record->size; record = (void *)((char *)record + record->size))
        if (record->magic == EXTRA_RECORD)
            record->address += (uint64_t)shift;
}

void arch_adjust_handler_entry(void *context, intptr_t shift)
{
    mcontext_t *saved = &((ucontext_t *)context)->uc_mcontext;
    saved->sp += (uint64_t)shift;
    saved->regs[AARCH64_FP] += (uint64_t)shift;
    saved->regs[1] += (uint64_t)shift;
    saved->regs[2] += (uint64_t)shift;
}

void arch_context_registers(const void *context, struct unwind_registers *registers)
{
    const mcontext_t *saved = &((const ucontext_t *)context)->uc_mcontext;
    for (size_t i = 0; i < AARCH64_SP; i++)
        registers->values[i] = saved->regs[i];
    registers->values[AARCH64_SP] = saved->sp;
    registers->known = UINT32_MAX;
    registers->pc = saved->pc;
}

/* Without a restorer, a handler returns through the vDSO. */
void arch_complete_action(struct kernel_action *action)
{
    (void)action;
}

uint64_t arch_context_entry(__typeof__(makecontext) *make_context)
{
    uint64_t stack[32];
    ucontext_t context = {.uc_stack = {.ss_sp = stack, .ss_size = sizeof stack}};
    make_context(&context, NULL, 0);
    return context.uc_mcontext.regs[AARCH64_LR];
}
