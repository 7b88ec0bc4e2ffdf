#include "unwind/arch/x86_64.h"

#include "attach/arch/arch.h"
#include "attach/system_calls.h"
#include "base/macros.h"

#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <unistd.h>

#define CODE_SEGMENT_64 0x33

const struct unwind_arch *const arch_unwinders[] = {&unwind_x86_64, NULL};

/* All but the flags and the segments. */
const uint64_t arch_perf_registers = 0xff01ff;

void arch_parse_registers(struct cursor *sample, bool in_kernel, struct unwind_registers *registers)
{
    static const uint8_t order[] = {X86_RAX, X86_RBX, X86_RCX, X86_RDX, X86_RSI, X86_RDI,
                                    X86_RBP, X86_RSP, X86_RIP, X86_R8,  X86_R9,  X86_R10,
                                    X86_R11, X86_R12, X86_R13, X86_R14, X86_R15};
    (void)in_kernel;
    registers->known = 0;
    for (size_t i = 0; i < COUNT_OF(order); i++)
        registers_set(registers, order[i], cursor_unsigned(sample, sizeof(uint64_t)));
    registers->pc = registers->values[X86_RIP];
}

bool arch_read_registers(int tid, struct unwind_registers *registers)
{
    struct user_regs_struct raw;
    if (syscall(SYS_ptrace, PTRACE_GETREGS, tid, NULL, &raw) != 0)
        return false;
    *registers = (struct unwind_registers){
        .pc = raw.rip,
        .known = (1U << X86_REGISTERS) - 1,
        .values = {raw.rax, raw.rdx, raw.rcx, raw.rbx, raw.rsi, raw.rdi, raw.rbp, raw.rsp, raw.r8,
                   raw.r9, raw.r10, raw.r11, raw.r12, raw.r13, raw.r14, raw.r15, raw.rip},
    };
    if ((long)raw.rax == -EINTR && raw.cs == CODE_SEGMENT_64 &&
        system_call_can_restart((long)raw.orig_rax))
        syscall(SYS_ptrace, PTRACE_POKEUSER, tid, (void *)offsetof(struct user_regs_struct, rax),
                (void *)-KERNEL_ERESTARTNOHAND);
    return true;
}

bool arch_is_after_call(const uint8_t before[4])
{
    return before[2] == 0x0f && before[3] == 0x05;
}

/* mov %rbx, %rsp; mov (%rsp), %rdi; test %rdi, %rdi */
const uint8_t *arch_find_context_entry(const uint8_t *code, size_t size)
{
    static const uint8_t start[] = {0x48, 0x89, 0xdc, 0x48, 0x8b, 0x3c, 0x24, 0x48, 0x85, 0xff};
    static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
    const uint8_t *found = memmem(code, size, start, sizeof start);
    bool is_marked = found && (size_t)(found - code) >= sizeof endbr64 &&
                     memcmp(found - sizeof endbr64, endbr64, sizeof endbr64) == 0;
    return is_marked ? found - sizeof endbr64 : found;
}

bool arch_can_undo_interruptions(void)
{
    return true;
}
