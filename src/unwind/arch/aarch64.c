/* AArch64. Compilers give nearly all code CFI. This file handles the rest: linker stubs, the signal
 * trampoline, and functions such as the vDSO's, which it emulates up to their return. */
#include "unwind/arch/aarch64.h"

#include "base/macros.h"
#include "unwind/machine.h"

#include <elf.h>

#define SIZE 4UL
#define WORD 8UL
#define PAGE 4096
#define PRESERVED (0x7ffU << AARCH64_X19)
#define EXCEPTION_ARGUMENTS 0xfU
#define SIGNAL_REGISTERS (128 + 176 + WORD) /* siginfo, then ucontext up to x0 */
#define LONGEST_STUB 6
#define MOST_PATHS 8
#define LONGEST_PATH 400

#define LOAD_SIGRETURN 0xd2801168U /* mov x8, #139 */
#define SVC 0xd4000001U
#define BTI_C 0xd503245fU
#define AUTIA1716 0xd503219fU
#define PUSH_X16_LR 0xa9bf7bf0U /* the first instruction of the PLT's header */

struct pattern {
    uint32_t mask;
    uint32_t bits;
};

static const struct pattern branch_with_link = {0xfc000000, 0x94000000};
static const struct pattern call_register = {0xfefff000, 0xd63f0000}; /* blr, blraa or blrab */
static const struct pattern page_to_x16 = {0x9f00001f, 0x90000010};
static const struct pattern load_x17_from_x16 = {0xffc003ff, 0xf9400211};
static const struct pattern add_to_x16 = {0xffc003ff, 0x91000210};
static const struct pattern jump_to_x16_or_x17 = {0xffffffdf, 0xd61f0200};

static const struct pattern branch = {0xfc000000, 0x14000000};
static const struct pattern branch_on_flags = {0xff000010, 0x54000000};
static const struct pattern branch_on_zero = {0x7e000000, 0x34000000};
static const struct pattern branch_on_bit = {0x7e000000, 0x36000000};
static const struct pattern branch_to_register = {0xfe000000, 0xd6000000};
static const struct pattern return_to_link = {0xffff0000, 0xd65f0000};
static const struct pattern add_constant = {0xbf800000, 0x91000000}; /* add or sub */
static const struct pattern add_register_to_sp = {0xbfe0001f, 0x8b20001f};
static const struct pattern pair_at_sp = {0x3a0003e0, 0x280003e0};
static const struct pattern word_at_sp = {0xff8003e0, 0xf90003e0};
static const struct pattern word_moving_sp = {0xffa007e0, 0xf80007e0};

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

/* The state of an emulated run to a function's return. It tracks only sp, fp and lr. */
struct run {
    struct unwind_target *target;
    struct unwind_registers registers;
    /* Where the run has stored fp and lr, and the values; real memory is never written. */
    uint64_t slots[2];
    uint64_t stored[2];
};

static void transfer(struct run *run, bool is_load, unsigned number, uint64_t address)
{
    struct unwind_registers *registers = &run->registers;
    unsigned which = number - AARCH64_FP;
    if (which >= COUNT_OF(run->slots))
        return;
    if (!is_load) {
        run->slots[which] = address;
        run->stored[which] = registers_have(registers, number) ? registers->values[number] : 0;
        return;
    }
    uint64_t value = run->stored[which];
    if (address != run->slots[which] && !unwind_read_word(run->target, address, &value))
        value = 0;
    registers_set(registers, number, value);
}

static void access_stack(struct run *run, uint32_t instruction)
{
    uint64_t *sp = &run->registers.values[AARCH64_SP];
    bool is_load = instruction >> 22 & 1;
    bool is_pair = is(instruction, pair_at_sp);
    bool is_vector = instruction >> 26 & 1;
    uint64_t size = !is_pair ? WORD : 4ULL << (is_vector ? instruction >> 30 : instruction >> 31);
    uint64_t offset = (instruction >> 10 & 0xfff) * WORD;
    unsigned indexing = 2; /* 1: post-index; 2: plain offset; 3: pre-index */
    if (is_pair || is(instruction, word_moving_sp)) {
        offset =
            is_pair ? sign_extend(instruction >> 15, 7) * size : sign_extend(instruction >> 12, 9);
        indexing = instruction >> (is_pair ? 23 : 10) & 3;
    }
    uint64_t address = *sp + (indexing == 1 ? 0 : offset);
    if (!is_vector && size == WORD) {
        transfer(run, is_load, instruction & 0x1f, address);
        if (is_pair)
            transfer(run, is_load, instruction >> 10 & 0x1f, address + WORD);
    }
    *sp += indexing & 1 ? offset : 0;
}

/* Returns false if the stack pointer is no longer known. */
static bool add(struct run *run, uint32_t instruction)
{
    struct unwind_registers *registers = &run->registers;
    unsigned to = instruction & 0x1f;
    unsigned from = instruction >> 5 & 0x1f;
    uint64_t amount = (uint64_t)(instruction >> 10 & 0xfff) << (instruction >> 22 & 1) * 12;
    if (to != AARCH64_SP && to != AARCH64_FP)
        return true;
    if ((from != AARCH64_SP && from != AARCH64_FP) || !registers_have(registers, from))
        return to != AARCH64_SP;
    registers_set(registers, to,
                  registers->values[from] + (instruction >> 30 & 1 ? -amount : amount));
    return true;
}

/* Path 0 takes no conditional branch. Each other path takes a pseudo-random subset of them. */
static bool run_to_return(struct run *run, unsigned path)
{
    struct unwind_registers *registers = &run->registers;
    uint32_t choices = path * 0x9e3779b9U;
    for (uint64_t pc = registers->pc, steps = 0; steps < LONGEST_PATH; steps++) {
        uint32_t instruction = fetch(run->target, pc);
        uint64_t distance = 1;
        if (is(instruction, return_to_link))
            return registers_have(registers, AARCH64_LR);
        if (is(instruction, branch_with_link) || is(instruction, call_register)) {
            registers->known &= ~(1U << AARCH64_LR);
        } else if (is(instruction, branch)) {
            distance = sign_extend(instruction, 26);
        } else if (is(instruction, branch_on_flags) || is(instruction, branch_on_zero) ||
                   is(instruction, branch_on_bit)) {
            choices = choices * 0x2c9277b5U + path;
            if (choices >> 31)
                distance = sign_extend(instruction >> 5, is(instruction, branch_on_bit) ? 14 : 19);
        } else if (is(instruction, pair_at_sp) || is(instruction, word_at_sp) ||
                   is(instruction, word_moving_sp)) {
            access_stack(run, instruction);
        } else if (!instruction || is(instruction, branch_to_register) ||
                   is(instruction, add_register_to_sp) ||
                   (is(instruction, add_constant) && !add(run, instruction))) {
            return false;
        }
        pc += distance * SIZE;
    }
    return false;
}

/* A path that falls into the next function fails, since the call on its way has clobbered lr. */
static enum unwind_step step_by_running(struct unwind_target *target,
                                        struct unwind_registers *registers, bool interrupted)
{
    for (unsigned path = 0; path < MOST_PATHS && target->find_module(target, registers->pc);
         path++) {
        struct run run = {target, *registers};
        uint64_t callee;
        run.registers.known &= interrupted ? UINT32_MAX : ~(1U << AARCH64_LR);
        if (!run_to_return(&run, path))
            continue;
        run.registers.pc = run.registers.values[AARCH64_LR] & ~target->signature_bits;
        if (run.registers.values[AARCH64_SP] < registers->values[AARCH64_SP] ||
            !is_return_address(target, run.registers.pc, &callee))
            continue;
        *registers = run.registers;
        registers->known &= 1U << AARCH64_FP | 1U << AARCH64_SP;
        return STEP_CALLER;
    }
    return STEP_FAILED;
}

static enum unwind_step step_without_cfi(struct unwind_target *target,
                                         struct unwind_registers *registers, bool interrupted)
{
    uint64_t pc = registers->pc;
    if (is_trampoline(target, pc) || (interrupted && is_trampoline(target, pc - SIZE)))
        return leave_handler(target, registers);
    if (!interrupted || !registers_have(registers, AARCH64_LR) || !is_in_stub(target, pc))
        return step_by_running(target, registers, interrupted);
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
