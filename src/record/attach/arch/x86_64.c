#include "unwind/arch/x86_64.h"

#include "base/macros.h"
#include "record/attach/arch/arch.h"
#include "record/attach/system_calls.h"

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

/* The system call instruction overwrites rcx in any case. */
__asm__(".pushsection .rodata\n"
        ".globl arch_finishing_code, arch_finishing_end\n"
        "arch_finishing_code:\n"
        "    syscall\n"
        "    test %rax, %rax\n"
        "    jns 1f\n"
        "    xor %eax, %eax\n"
        "1:  add 9*8(%rsp), %rax\n"
        "    mov 12*8(%rsp), %rdi\n"
        "    mov 13*8(%rsp), %rsi\n"
        "    mov 14*8(%rsp), %rdx\n"
        "    mov 15*8(%rsp), %r10\n"
        "    mov 16*8(%rsp), %r8\n"
        "    mov 10*8(%rsp), %rcx\n"
        "    mov 11*8(%rsp), %rsp\n"
        "    notrack jmp *%rcx\n"
        "arch_finishing_end:\n"
        ".popsection\n");

bool arch_get_call(int tid, const struct unwind_registers *registers, struct traced_call *call)
{
    struct user_regs_struct raw;
    if (registers->values[X86_RCX] != registers->pc || (int64_t)registers->values[X86_RAX] <= 0 ||
        syscall(SYS_ptrace, PTRACE_GETREGS, tid, NULL, &raw) != 0 || raw.cs != CODE_SEGMENT_64)
        return false;
    *call = (struct traced_call){(long)raw.orig_rax,
                                 (long)raw.rax,
                                 {raw.rdi, raw.rsi, raw.rdx, raw.r10, raw.r8, raw.r9},
                                 raw.rip,
                                 raw.rsp};
    return true;
}

void arch_set_call(int tid, const struct traced_call *call)
{
    struct user_regs_struct raw;
    if (syscall(SYS_ptrace, PTRACE_GETREGS, tid, NULL, &raw) != 0)
        return;
    raw.orig_rax = (uint64_t)-1;
    raw.rax = (uint64_t)call->number;
    raw.rdi = call->arguments[0];
    raw.rsi = call->arguments[1];
    raw.rdx = call->arguments[2];
    raw.r10 = call->arguments[3];
    raw.r8 = call->arguments[4];
    raw.rip = call->pc;
    raw.rsp = call->sp;
    syscall(SYS_ptrace, PTRACE_SETREGS, tid, NULL, &raw);
}
