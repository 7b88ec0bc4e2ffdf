#include "agent/arch/arch.h"

#include "base/macros.h"

#define KERNEL_SA_RESTORER 0x04000000

void arch_return_from_signal(void);

/* The signal trampoline has no CFI on purpose: unwinders know it by these exact bytes, and
 * debuggers by the name __restore_rt. They look up the byte before it, hence the nop. */
__asm__(".text\n"
        "    nop\n"
        ".globl arch_return_from_signal\n"
        ".hidden arch_return_from_signal\n"
        ".type __restore_rt, @function\n"
        "arch_return_from_signal:\n"
        "__restore_rt:\n"
        "    movq $15, %rax\n"
        "    syscall\n"
        ".size __restore_rt, . - __restore_rt\n"
        "\n"
        ".globl arch_call_on_stack\n"
        ".hidden arch_call_on_stack\n"
        ".type arch_call_on_stack, @function\n"
        "arch_call_on_stack:\n"
        "    .cfi_startproc\n"
        "    push %rbp\n"
        "    .cfi_def_cfa_offset 16\n"
        "    .cfi_offset %rbp, -16\n"
        "    mov %rsp, %rbp\n"
        "    .cfi_def_cfa_register %rbp\n"
        "    mov %rdx, %rsp\n"
        "    call *%rsi\n"
        "    leave\n"
        "    .cfi_def_cfa %rsp, 8\n"
        "    ret\n"
        "    .cfi_endproc\n"
        ".size arch_call_on_stack, . - arch_call_on_stack\n");

void arch_context_registers(const void *context, struct unwind_registers *registers)
{
    static const uint8_t order[] = X86_SIGNAL_CONTEXT_ORDER;
    const greg_t *saved = ((const ucontext_t *)context)->uc_mcontext.gregs;
    for (size_t i = 0; i < COUNT_OF(order); i++)
        registers->values[order[i]] = (uint64_t)saved[i];
    registers->known = (1U << X86_REGISTERS) - 1;
    registers->pc = registers->values[X86_RIP];
}

void arch_complete_action(struct kernel_action *action)
{
    action->flags |= KERNEL_SA_RESTORER;
    action->restorer = arch_return_from_signal;
}

uint64_t arch_context_entry(__typeof__(makecontext) *make_context)
{
    uint64_t stack[32] = {0};
    ucontext_t context = {.uc_stack = {.ss_sp = stack, .ss_size = sizeof stack}};
    make_context(&context, arch_return_from_signal, 0);
    return *(const uint64_t *)context.uc_mcontext.gregs[REG_RSP];
}
