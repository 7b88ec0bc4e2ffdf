/* AArch64. Compilers give all code CFI, so only the linker's stubs and the kernel's signal
 * trampoline are read here. */
#include "unwind/arch/aarch64.h"

#include "unwind/machine.h"

#include <elf.h>

#define SIZE 4UL
#define WORD 8UL
#define PAGE 4096
#define PRESERVED (0x7ffU << AARCH64_X19)
#define EXCEPTION_ARGUMENTS 0xfU
#define SIGNAL_REGISTERS (128 + 176 + WORD) /* past siginfo, and in ucontext past the address */
#define LONGEST_STUB 6

#define LOAD_SIGRETURN 0xd2801168U /* mov x8, #139 */
#define SVC 0xd4000001U
#define BTI_C 0xd503245fU
#define AUTIA1716 0xd503219fU
#define PUSH_X16_LR 0xa9bf7bf0U /* which opens the PLT's first entry */

struct pattern {
    uint32_t mask;
    uint32_t bits;
};

static const struct pattern branch_with_link = {0xfc000000, 0x94000000};
static const struct pattern call_register = {0xfefff000, 0xd63f0000}; /* signed or not */
static const struct pattern page_to_x16 = {0x9f00001f, 0x90000010};
static const struct pattern load_x17_from_x16 = {0xffc003ff, 0xf9400211};
static const struct pattern add_to_x16 = {0xffc003ff, 0x91000210};
static const struct pattern jump_to_x16_or_x17 = {0xffffffdf, 0xd61f0200};

static bool is(uint32_t instruction, struct pattern pattern)
{
    return (instruction & pattern.mask) == pattern.bits;
}

static uint64_t sign_extend(uint64_t value, unsigned bits)
{
    uint64_t sign = 1ULL << (bits - 1);
    return ((value & (2 * sign - 1)) ^ sign) - sign;
}

/* Returns 0, which is no instruction, if it cannot be read. */
static uint32_t fetch(struct unwind_target *target, uint64_t address)
{
    uint64_t bits;
    return address % SIZE == 0 && unwind_read(target, address, SIZE, &bits) ? (uint32_t)bits : 0;
}

static bool is_trampoline(struct unwind_target *target, uint64_t address)
{
    return fetch(target, address) == LOAD_SIGRETURN && fetch(target, address + SIZE) == SVC;
}

static bool is_return_address(struct unwind_target *target, uint64_t address, uint64_t *callee)
{
    uint32_t call = fetch(target, address - SIZE);
    *callee = is(call, branch_with_link) ? address - SIZE + sign_extend(call, 26) * SIZE : 0;
    return *callee || is(call, call_register) || is_trampoline(target, address);
}

static enum unwind_step leave_handler(struct unwind_target *target,
                                      struct unwind_registers *registers)
{
    uint64_t saved = registers->values[AARCH64_SP] + SIGNAL_REGISTERS;
    for (unsigned number = 0; number < UNWIND_REGISTERS; number++)
        if (!unwind_read_word(target, saved + number * WORD, &registers->values[number]))
            return STEP_FAILED;
    registers->known = UINT32_MAX;
    return unwind_read_word(target, saved + UNWIND_REGISTERS * WORD, &registers->pc) ? STEP_SIGNAL
                                                                                     : STEP_FAILED;
}

/* A PLT entry or a veneer works in x16 and x17 alone, and ends in a jump through one of them. */
static bool is_in_stub(struct unwind_target *target, uint64_t pc)
{
    for (uint64_t address = pc; address < pc + LONGEST_STUB * SIZE; address += SIZE) {
        uint32_t instruction = fetch(target, address);
        if (is(instruction, jump_to_x16_or_x17))
            return true;
        if (!is(instruction, page_to_x16) && !is(instruction, load_x17_from_x16) &&
            !is(instruction, add_to_x16) && instruction != BTI_C && instruction != AUTIA1716 &&
            instruction != PUSH_X16_LR)
            return false;
    }
    return false;
}

static bool stub_has_pushed(struct unwind_target *target, uint64_t pc)
{
    for (uint64_t address = pc - SIZE; address >= pc - LONGEST_STUB * SIZE; address -= SIZE) {
        uint32_t instruction = fetch(target, address);
        if (instruction == PUSH_X16_LR || is(instruction, jump_to_x16_or_x17))
            return instruction == PUSH_X16_LR;
    }
    return false;
}

static enum unwind_step step_without_cfi(struct unwind_target *target,
                                         struct unwind_registers *registers, bool interrupted)
{
    uint64_t pc = registers->pc;
    if (is_trampoline(target, pc) || (interrupted && is_trampoline(target, pc - SIZE)))
        return leave_handler(target, registers);
    if (!interrupted || !registers_have(registers, AARCH64_LR) || !is_in_stub(target, pc))
        return STEP_FAILED;
    registers->pc = registers->values[AARCH64_LR] & ~target->signature_bits;
    registers->values[AARCH64_SP] += stub_has_pushed(target, pc) ? 2 * WORD : 0;
    registers->known &= PRESERVED | 1U << AARCH64_SP;
    return STEP_CALLER;
}

static uint64_t stub_slot(struct cursor code, uint64_t address)
{
    uint32_t page = (uint32_t)cursor_unsigned(&code, SIZE);
    uint32_t load = (uint32_t)cursor_unsigned(&code, SIZE);
    uint64_t pages = sign_extend((page >> 5 & 0x7ffff) << 2 | (page >> 29 & 3), 21);
    return is(page, page_to_x16) && is(load, load_x17_from_x16)
               ? (address / PAGE + pages) * PAGE + (load >> 10 & 0xfff) * WORD
               : 0;
}

const struct unwind_arch unwind_aarch64 = {
    .elf_machine = EM_AARCH64,
    .word_size = WORD,
    .sp = AARCH64_SP,
    .fp = AARCH64_FP,
    .link = AARCH64_LR,
    .preserved = PRESERVED,
    .exception_data = EXCEPTION_ARGUMENTS | PRESERVED,
    .is_return_address = is_return_address,
    .step_without_cfi = step_without_cfi,
    .stub_slot = stub_slot,
};
