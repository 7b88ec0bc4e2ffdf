#include "unit.h"
#include "unwind/arch/x86_64.h"
#include "unwind/expression.h"

#include <stdlib.h>

#define BYTES(literal) cursor_over(literal, sizeof(literal) - 1, false)

static bool read_nothing(struct unwind_target *target, uint64_t address, void *out, size_t size)
{
    (void)target, (void)address, (void)out, (void)size;
    return false;
}

static const uint8_t stack[] = {0x11, 0x22, 0, 0, 0, 0, 0, 0};
static struct unwind_target target = {
    .arch = &unwind_x86_64, .stack = {stack, 0x1000, sizeof stack}, .read = read_nothing};

static bool evaluate(struct cursor code, uint64_t rip, uint64_t *result)
{
    struct unwind_registers registers = {0};
    registers_set(&registers, X86_RSP, 0x1000);
    registers_set(&registers, X86_RIP, rip);
    struct cfi_rule rule = {.expression = code.at, .expression_size = (uint32_t)cursor_left(&code)};
    return expression_evaluate(&target, &registers, &rule, NULL, result);
}

static uint64_t value_of(struct cursor code, uint64_t rip)
{
    uint64_t result = 0;
    assert_true(evaluate(code, rip, &result));
    return result;
}

TEST(the_linkers_plt_rule_counts_the_pushed_index)
{
    struct cursor rule = BYTES("\x77\x08\x80\x00\x3f\x1a\x3b\x2a\x33\x24\x22");
    assert_int_equal(value_of(rule, 0x4026), 0x1008);
    assert_int_equal(value_of(rule, 0x402b), 0x1010);
}

TEST(stack_operations_follow_the_standard)
{
    /* 1 2 3, rotated, are 3 1 2. */
    assert_int_equal(value_of(BYTES("\x31\x32\x33\x17"), 0), 2);
    assert_int_equal(value_of(BYTES("\x31\x32\x33\x17\x13\x13"), 0), 3);
    /* -8 / 2; a taken branch over "lit9"; two bytes of the stack. */
    assert_int_equal(value_of(BYTES("\x09\xf8\x32\x1b"), 0), -4);
    assert_int_equal(value_of(BYTES("\x35\x31\x28\x01\x00\x39"), 0), 5);
    assert_int_equal(value_of(BYTES("\x77\x00\x94\x02"), 0), 0x2211);
}

TEST(bad_expressions_fail)
{
    uint64_t result;
    assert_false(evaluate(BYTES("\x2f\xfd\xff"), 0, &result)); /* loops for ever */
    assert_false(evaluate(BYTES("\x31\x30\x1b"), 0, &result)); /* divides by zero */
    assert_false(evaluate(BYTES("\x31\x22"), 0, &result));     /* lacks an operand */
    assert_false(evaluate(BYTES("\x77\x01\x06"), 0, &result)); /* reads past the stack */
    assert_false(evaluate(BYTES("\x73\x00"), 0, &result));     /* needs an unknown register */
}

static const struct cfi_tables tables = {.word_size = 8};

static struct fde entry_with(struct cursor instructions)
{
    return (struct fde){.start = 0x100,
                        .code_factor = 1,
                        .data_factor = -8,
                        .initial_instructions = BYTES("\x0c\x07\x08\x90\x01"),
                        .instructions = instructions};
}

TEST(state_is_restored_after_an_early_epilogue)
{
    /* push %rbp at 0; pop at 4, ret at 5; the body goes on at 6. */
    struct fde fde = entry_with(BYTES("\x41\x0e\x10\x86\x02\x44\x0a\x0e\x08\xc6\x41\x0b"));
    static const int64_t offsets[] = {8, 16, 16, 16, 16, 8, 16};
    for (size_t i = 0; i < sizeof offsets / sizeof *offsets; i++) {
        struct cfi_row row;
        assert_true(cfi_row_at(&tables, &fde, 0x100 + i, &row));
        assert_int_equal(row.cfa.offset, offsets[i]);
        assert_int_equal(row.registers[X86_RBP].kind,
                         offsets[i] == 16 ? CFI_AT_OFFSET : CFI_SAME_VALUE);
        assert_int_equal(row.registers[X86_RIP].offset, -8);
    }
}

/* The sanitizers judge the accesses. */
TEST(random_bytes_give_rules_within_those_bytes)
{
    unsigned seed = 1;
    for (int round = 0; round < 200000; round++) {
        uint8_t bytes[24];
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = (uint8_t)(rand_r(&seed) % (round % 2 ? 256 : 48));
        struct cursor code = cursor_over(bytes, sizeof bytes, false);
        struct fde fde = entry_with(code);
        struct cfi_row row;
        uint64_t result;
        evaluate(code, 0, &result);
        if (cfi_row_at(&tables, &fde, 0x110, &row) && row.cfa.kind == CFI_IS_EXPRESSION)
            assert_true(row.cfa.expression + row.cfa.expression_size <= code.end);
    }
}

RUN_TESTS(cmocka_unit_test(the_linkers_plt_rule_counts_the_pushed_index),
          cmocka_unit_test(stack_operations_follow_the_standard),
          cmocka_unit_test(bad_expressions_fail),
          cmocka_unit_test(state_is_restored_after_an_early_epilogue),
          cmocka_unit_test(random_bytes_give_rules_within_those_bytes))
