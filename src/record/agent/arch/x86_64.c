#include "record/agent/arch/arch.h"

#include "base/macros.h"

#define KERNEL_SA_RESTORER 0x04000000

void arch_return_from_signal(void);
void arch_ring_wait(void);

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
        ".size arch_call_on_stack, . - arch_call_on_stack\n"
        "\n"
        ".globl arch_enter_handler\n"
        ".hidden arch_enter_handler\n"
        ".type arch_enter_handler, @function\n"
        "arch_enter_handler:\n"
        "    .cfi_startproc\n"
        "    mov %rdi, %rsp\n"
        "    mov (%rsi), %edi\n"
        "    xor %eax, %eax\n"
        "    jmp *%rcx\n"
        "    .cfi_endproc\n"
        ".size arch_enter_handler, . - arch_enter_handler\n");

/* Repeats io_uring_enter. arch_wait_again() has put the pc and rsi below the red zone. */
__asm__(".text\n"
        ".globl arch_ring_wait\n"
        ".hidden arch_ring_wait\n"
        ".type arch_ring_wait, @function\n"
        "arch_ring_wait:\n"
        "    .cfi_startproc\n"
        "    .cfi_def_cfa_offset 144\n"
        "    .cfi_offset %rip, -144\n"
        "    mov $426, %eax\n"
        "    syscall\n"
        "    mov 8(%rsp), %rsi\n"
        "    mov %esi, %eax\n"
        "    mov (%rsp), %r11\n"
        "    lea 144(%rsp), %rsp\n"
        "    .cfi_def_cfa_offset 0\n"
        "    .cfi_register %rip, %r11\n"
        "    jmp *%r11\n"
        "    .cfi_endproc\n"
        ".size arch_ring_wait, . - arch_ring_wait\n");

void arch_wait_again(void *context)
{
    greg_t *saved = ((ucontext_t *)context)->uc_mcontext.gregs;
    greg_t *kept = (greg_t *)(saved[REG_RSP] - ARCH_RED_ZONE) - 2;
    kept[0] = saved[REG_RIP];
    kept[1] = saved[REG_RSI];
    saved[REG_RSP] = (greg_t)kept;
    saved[REG_RSI] = 0;
    saved[REG_RIP] = (greg_t)arch_ring_wait;
}

void arch_adjust_moved_context(void *context, intptr_t shift)
{
    mcontext_t *saved = &((ucontext_t *)context)->uc_mcontext;
    if (saved->fpregs)
        saved->fpregs = (void *)((char *)saved->fpregs + shift);
}

void arch_adjust_handler_entry(void *context, intptr_t shift)
{
    greg_t *saved = ((ucontext_t *)context)->uc_mcontext.gregs;
    saved[REG_RSP] += shift;
    saved[REG_RSI] += shift;
    saved[REG_RDX] += shift;
}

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
