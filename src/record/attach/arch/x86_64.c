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
#define LONGEST_PROLOGUE 160
#define PROBE_INTERVAL 4096

enum opcode {
    TWO_BYTE_OPCODE = 0x0f,
    REX_B = 0x41,
    PUSH_RAX = 0x50,
    PUSH_RBX = 0x53,
    PUSH_R12 = 0x54, /* after REX_B, like the next */
    PUSH_R15 = 0x57,
    JCC = 0x80, /* after TWO_BYTE_OPCODE, plus the condition */
    CALL = 0xe8,
    JMP = 0xe9,
    JMP_SHORT = 0xeb,
    INDIRECT = 0xff,
    INDIRECT_JMP = 4, /* in the next byte */
};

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

/* Compilers schedule other instructions among those of the prologue, so the bytes are searched and
 * not decoded. A large frame may be made a page at a time, or in a loop down to r11. */
uint64_t arch_frame_size(struct cursor code)
{
    static const uint8_t sub_byte[] = {0x48, 0x83, 0xec};
    static const uint8_t sub_word[] = {0x48, 0x81, 0xec};
    static const uint8_t add_minus_128[] = {0x48, 0x83, 0xc4, 0x80};
    static const uint8_t lea_r11[] = {0x4c, 0x8d, 0x9c, 0x24};
    static const uint8_t mov_rsp_rbp[] = {0x48, 0x89, 0xe5};
    const uint8_t *end = code.at + LESSER(cursor_left(&code), LONGEST_PROLOGUE);
    const uint8_t *at = memmem(code.at, (size_t)(end - code.at), mov_rsp_rbp, sizeof mov_rsp_rbp);
    uint64_t size = 0;
    uint32_t pushed = 0;
    bool is_in_loop = false;
    at = at ? at + sizeof mov_rsp_rbp : end;
    for (const uint8_t *after_pushes = at; end - at >= 8; at++) {
        struct cursor operand = cursor_over(at + 3, 5, false);
        bool is_high = at[0] == REX_B && at[1] >= PUSH_R12 && at[1] <= PUSH_R15;
        if (!memcmp(at, sub_byte, sizeof sub_byte))
            return size + cursor_byte(&operand);
        if (!memcmp(at, add_minus_128, sizeof add_minus_128))
            return size + 128;
        /* LLVM makes room for one word so. */
        if (at == after_pushes && *at == PUSH_RAX)
            return size + sizeof(uint64_t);
        if (!memcmp(at, lea_r11, sizeof lea_r11) && cursor_take(&operand, 1)) {
            size -= (uint64_t)cursor_signed(&operand, 4);
            is_in_loop = true;
            at += 7;
        } else if (!memcmp(at, sub_word, sizeof sub_word)) {
            uint64_t amount = cursor_unsigned(&operand, 4);
            size += is_in_loop ? 0 : amount;
            if (amount != PROBE_INTERVAL)
                return size;
            is_in_loop = false;
            at += 6;
        } else if (is_high || *at == PUSH_RBX) {
            uint32_t bit = 1U << (at[is_high] - PUSH_RBX);
            size += pushed & bit ? 0 : sizeof(uint64_t);
            pushed |= bit;
            after_pushes = at == after_pushes ? at + 1 + is_high : after_pushes;
        } else if (*at == CALL) {
            break;
        }
    }
    return size;
}

bool arch_may_jump_to(struct cursor code, uint64_t address, uint64_t start, uint64_t end)
{
    for (size_t at = 1, size = cursor_left(&code); at < size; at++) {
        uint8_t opcode = code.at[at - 1];
        bool is_conditional =
            at > 1 && code.at[at - 2] == TWO_BYTE_OPCODE && (opcode & 0xf0) == JCC;
        unsigned width = opcode == JMP_SHORT ? 1 : opcode == JMP || is_conditional ? 4 : 0;
        struct cursor operand = cursor_over(code.at + at, size - at, false);
        if (width &&
            address + at + width + (uint64_t)cursor_signed(&operand, width) - start < end - start &&
            !operand.failed)
            return true;
    }
    return false;
}

bool arch_may_jump_anywhere(struct cursor code)
{
    for (; cursor_left(&code) > 1; code.at++)
        if (code.at[0] == INDIRECT && (code.at[1] >> 3 & 7) == INDIRECT_JMP)
            return true;
    return false;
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
