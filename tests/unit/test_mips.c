/* The MIPS unwinder on code and stacks that make no sense. AddressSanitizer sees any stray read. */
#include "unit.h"

#include "base/hash.h"
#include "unwind/arch/mips.h"
#include "unwind/rule_cache.h"
#include "unwind/steps.h"
#include "unwind/walk.h"

#include <stdlib.h>
#include <string.h>

#define CODE 0x400000
#define CODE_WORDS 2048
#define STACK 0x7f000000
#define STACK_WORDS 512
#define MOST_FRAMES 64

static struct rule_cache cache;
static struct unwind_module module;

static bool read_nothing(struct unwind_target *target, uint64_t address, void *out, size_t size)
{
    (void)target, (void)address, (void)out, (void)size;
    return false;
}

static const struct unwind_module *find_module(struct unwind_target *target, uint64_t address)
{
    (void)target;
    return address - module.code.address < module.code.size ? &module : NULL;
}

static struct unwind_result walk(const struct unwind_arch *arch, const uint32_t *stack,
                                 const struct unwind_registers *registers, uint64_t *frames)
{
    struct unwind_target target = {arch,
                                   &cache,
                                   {(const uint8_t *)stack, STACK, STACK_WORDS * sizeof *stack},
                                   .read = read_nothing,
                                   .find_module = find_module};
    return unwind_walk(&target, registers, frames, MOST_FRAMES);
}

/* Half of the words are what frames are made of, with any low half. */
static uint32_t random_instruction(uint64_t random)
{
    static const uint32_t usual[] = {0x27bd0000, 0xafbf0000, 0x8fbf0000, 0x04110000, 0x10400000,
                                     0x67bd0000, 0xdfbf0000, 0x64c40000, 0x3c030000};
    static const uint32_t whole[] = {0x03e00008, 0x0320f809, 0x03c0e825,
                                     0x03a3e821, 0x00400008, 0x0399e021};
    uint32_t low = (uint32_t)(int8_t)(random >> 8) * 4 & 0xffff;
    return random % 2   ? (uint32_t)(random >> 32)
           : random % 4 ? usual[(random >> 16) % COUNT_OF(usual)] | low
                        : whole[(random >> 16) % COUNT_OF(whole)];
}

TEST(random_code_gives_only_frames_in_code)
{
    const struct unwind_arch *const arches[] = {&unwind_mips, &unwind_mipsel, &unwind_mips64el};
    uint32_t *code = malloc(CODE_WORDS * sizeof *code);
    uint32_t *stack = malloc(STACK_WORDS * sizeof *stack);
    module =
        (struct unwind_module){.code = {(const uint8_t *)code, CODE, CODE_WORDS * sizeof *code}};
    size_t steps = 0;
    for (uint64_t seed = 1; seed <= 60; seed++) {
        const struct unwind_arch *arch = arches[seed % COUNT_OF(arches)];
        memset(&cache, 0, sizeof cache);
        for (uint64_t i = 0; i < CODE_WORDS; i++) {
            uint32_t word = random_instruction(hash_pair(seed, i + 1));
            code[i] = arch->big_endian ? __builtin_bswap32(word) : word;
        }
        for (uint64_t i = 0; i < STACK_WORDS; i++) {
            uint32_t word = CODE + hash_pair(i, seed) % module.code.size / 4 * 4;
            stack[i] = arch->big_endian ? __builtin_bswap32(word) : word;
        }
        for (uint64_t pc = CODE - 8; pc < CODE + module.code.size + 8; pc += 13) {
            struct unwind_registers registers = {pc, UINT32_MAX};
            for (uint64_t number = 1; number < UNWIND_REGISTERS; number++)
                registers.values[number] =
                    (number % 2 ? CODE : STACK) + hash_pair(pc, number) % 512 * 4;
            registers.values[MIPS_SP] = STACK + 256;
            uint64_t frames[MOST_FRAMES];
            struct unwind_result result = walk(arch, stack, &registers, frames);
            assert_in_range(result.depth, 1, MOST_FRAMES);
            assert_int_equal(frames[0], pc);
            for (size_t i = 1; i < result.depth; i++)
                assert_in_range(frames[i], CODE, CODE + module.code.size);
            steps += result.depth - 1;
        }
    }
    assert_true(steps > 100);
    free(code);
    free(stack);
}

TEST(a_return_address_must_follow_a_call)
{
    static const uint32_t code[] = {
        0x0c100008, 0,                      /* jal CODE + 32 */
        0x8fbf0004, 0x03e00008, 0x27bd0008, /* lw ra, 4(sp); jr ra; addiu sp, sp, 8 */
        0,          0,          0,
        0x8fbf001c, 0x03e00008, 0x27bd0020, /* the same with 28 and 32 */
    };
    module = (struct unwind_module){.code = {(const uint8_t *)code, CODE, sizeof code}};
    struct unwind_registers registers = {
        CODE + 32, 1U << MIPS_SP | 1U << MIPS_S8, {[MIPS_SP] = STACK}};
    uint64_t frames[MOST_FRAMES];
    for (uint32_t returns_to = CODE; returns_to < CODE + sizeof code; returns_to += 4) {
        const uint32_t stack[STACK_WORDS] = {[7] = returns_to};
        for (int warm = 0; warm < 2; warm++) {
            if (!warm)
                memset(&cache, 0, sizeof cache);
            struct unwind_result result = walk(&unwind_mipsel, stack, &registers, frames);
            assert_int_not_equal(result.end, UNWIND_COMPLETE);
            assert_int_equal(result.depth, returns_to == CODE + 8 ? 2 : 1);
        }
    }
}

/* Go enters runtime.asyncPreempt like a leaf, but the step out of it also pops the link register.
 */
TEST(a_signals_frame_is_not_cached_as_a_leaf)
{
    struct unwind_target target = {.arch = &unwind_mipsel, .cache = &cache};
    struct walk first = {.target = &target, .registers = {.pc = CODE}, .interrupted = true};
    const struct cfi_row row = {.cfa = {CFI_REGISTER, (uint8_t)unwind_mipsel.sp}};
    for (int is_signal = 0; is_signal < 2; is_signal++) {
        const struct fde fde = {.return_column = unwind_mipsel.link, .is_signal_frame = is_signal};
        memset(&cache, 0, sizeof cache);
        cache_row(&first, &fde, &row);
        assert_int_equal(frame_rule_is_leaf(rule_cache_get(&cache, CODE)), !is_signal);
    }
}

RUN_TESTS(cmocka_unit_test(random_code_gives_only_frames_in_code),
          cmocka_unit_test(a_signals_frame_is_not_cached_as_a_leaf),
          cmocka_unit_test(a_return_address_must_follow_a_call))
