#include "unwind/cfi.h"

#include "base/macros.h"

enum cfa_opcode {
    CFA_NOP = 0x00,
    CFA_SET_LOC = 0x01,
    CFA_ADVANCE_LOC1 = 0x02,
    CFA_ADVANCE_LOC2 = 0x03,
    CFA_ADVANCE_LOC4 = 0x04,
    CFA_OFFSET_EXTENDED = 0x05,
    CFA_RESTORE_EXTENDED = 0x06,
    CFA_UNDEFINED = 0x07,
    CFA_SAME_VALUE = 0x08,
    CFA_REGISTER = 0x09,
    CFA_REMEMBER_STATE = 0x0a,
    CFA_RESTORE_STATE = 0x0b,
    CFA_DEF_CFA = 0x0c,
    CFA_DEF_CFA_REGISTER = 0x0d,
    CFA_DEF_CFA_OFFSET = 0x0e,
    CFA_DEF_CFA_EXPRESSION = 0x0f,
    CFA_EXPRESSION = 0x10,
    CFA_OFFSET_EXTENDED_SF = 0x11,
    CFA_DEF_CFA_SF = 0x12,
    CFA_DEF_CFA_OFFSET_SF = 0x13,
    CFA_VAL_OFFSET = 0x14,
    CFA_VAL_OFFSET_SF = 0x15,
    CFA_VAL_EXPRESSION = 0x16,
    CFA_AARCH64_NEGATE_RA_STATE = 0x2d,
    CFA_GNU_ARGS_SIZE = 0x2e,
    CFA_GNU_NEGATIVE_OFFSET_EXTENDED = 0x2f,
    /* These hold an operand in their low six bits. */
    CFA_ADVANCE_LOC = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
    CFA_OPERAND_MASK = 0x3f,
};

#define MAX_REMEMBERED 8

struct state {
    struct cfi_row row;
    /* Kept outside the row: an expression replaces them there, but later opcodes may use them. */
    uint64_t cfa_register;
    int64_t cfa_offset;
};

struct interpreter {
    const struct cfi_tables *tables;
    const struct fde *fde;
    struct cursor code;
    uint64_t location;
    struct state state;
    struct cfi_row initial;
    unsigned remembered_count;
    struct state remembered[MAX_REMEMBERED];
};

static void set_rule(struct interpreter *run, uint64_t number, struct cfi_rule rule)
{
    if (number < UNWIND_REGISTERS)
        run->state.row.registers[number] = rule;
}

static void restore_rule(struct interpreter *run, uint64_t number)
{
    if (number < UNWIND_REGISTERS)
        set_rule(run, number, run->initial.registers[number]);
}

static int64_t read_factored(struct interpreter *run, bool is_signed)
{
    return (int64_t)(cursor_leb(&run->code, is_signed) * (uint64_t)run->fde->data_factor);
}

static struct cfi_rule offset_rule(enum cfi_rule_kind kind, int64_t offset)
{
    return (struct cfi_rule){.kind = (uint8_t)kind, .offset = offset};
}

static struct cfi_rule register_rule(uint64_t number, int64_t offset)
{
    return (struct cfi_rule){.kind = CFI_REGISTER,
                             .number = (uint8_t)LESSER(number, UNWIND_REGISTERS),
                             .offset = offset};
}

static struct cfi_rule read_expression(struct interpreter *run, enum cfi_rule_kind kind)
{
    struct cursor bytes = cursor_split(&run->code, cursor_uleb(&run->code));
    return (struct cfi_rule){.kind = (uint8_t)kind,
                             .expression = bytes.at,
                             .expression_size = (uint32_t)cursor_left(&bytes)};
}

static void define_cfa(struct interpreter *run, uint64_t number, int64_t offset)
{
    run->state.cfa_register = number;
    run->state.cfa_offset = offset;
    run->state.row.cfa = register_rule(number, offset);
}

/* The instructions whose first operand is a register. */
static bool run_register_instruction(struct interpreter *run, uint8_t opcode)
{
    uint64_t number = cursor_uleb(&run->code);
    switch (opcode) {
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_EXTENDED_SF:
        set_rule(run, number,
                 offset_rule(CFI_AT_OFFSET, read_factored(run, opcode == CFA_OFFSET_EXTENDED_SF)));
        return true;
    case CFA_GNU_NEGATIVE_OFFSET_EXTENDED:
        set_rule(run, number,
                 offset_rule(CFI_AT_OFFSET, (int64_t)(0 - (uint64_t)read_factored(run, false))));
        return true;
    case CFA_VAL_OFFSET:
    case CFA_VAL_OFFSET_SF:
        set_rule(run, number,
                 offset_rule(CFI_IS_OFFSET, read_factored(run, opcode == CFA_VAL_OFFSET_SF)));
        return true;
    case CFA_RESTORE_EXTENDED:
        restore_rule(run, number);
        return true;
    case CFA_UNDEFINED:
        set_rule(run, number, offset_rule(CFI_UNDEFINED, 0));
        return true;
    case CFA_SAME_VALUE:
        set_rule(run, number, offset_rule(CFI_SAME_VALUE, 0));
        return true;
    case CFA_REGISTER:
        set_rule(run, number, register_rule(cursor_uleb(&run->code), 0));
        return true;
    case CFA_EXPRESSION:
        set_rule(run, number, read_expression(run, CFI_AT_EXPRESSION));
        return true;
    case CFA_VAL_EXPRESSION:
        set_rule(run, number, read_expression(run, CFI_IS_EXPRESSION));
        return true;
    case CFA_DEF_CFA:
        define_cfa(run, number, (int64_t)cursor_uleb(&run->code));
        return true;
    case CFA_DEF_CFA_SF:
        define_cfa(run, number, read_factored(run, true));
        return true;
    case CFA_DEF_CFA_REGISTER:
        define_cfa(run, number, run->state.cfa_offset);
        return true;
    default:
        return false;
    }
}

static bool run_instruction(struct interpreter *run)
{
    uint8_t byte = cursor_byte(&run->code);
    uint8_t operand = byte & CFA_OPERAND_MASK;
    uint8_t opcode = byte > CFA_OPERAND_MASK ? byte - operand : byte;
    switch (opcode) {
    case CFA_NOP:
    case CFA_AARCH64_NEGATE_RA_STATE: /* the walk strips every pointer signature anyway */
        return true;
    case CFA_ADVANCE_LOC:
        run->location += operand * run->fde->code_factor;
        return true;
    case CFA_ADVANCE_LOC1:
    case CFA_ADVANCE_LOC2:
    case CFA_ADVANCE_LOC4:
        run->location +=
            cursor_unsigned(&run->code, 1U << (opcode - CFA_ADVANCE_LOC1)) * run->fde->code_factor;
        return true;
    case CFA_SET_LOC:
        run->location = fde_read_address(run->tables, run->fde, &run->code);
        return true;
    case CFA_OFFSET:
        set_rule(run, operand, offset_rule(CFI_AT_OFFSET, read_factored(run, false)));
        return true;
    case CFA_RESTORE:
        restore_rule(run, operand);
        return true;
    case CFA_REMEMBER_STATE:
        if (run->remembered_count == MAX_REMEMBERED)
            return false;
        run->remembered[run->remembered_count++] = run->state;
        return true;
    case CFA_RESTORE_STATE:
        if (!run->remembered_count)
            return false;
        run->state = run->remembered[--run->remembered_count];
        return true;
    case CFA_DEF_CFA_OFFSET:
        define_cfa(run, run->state.cfa_register, (int64_t)cursor_uleb(&run->code));
        return true;
    case CFA_DEF_CFA_OFFSET_SF:
        define_cfa(run, run->state.cfa_register, read_factored(run, true));
        return true;
    case CFA_DEF_CFA_EXPRESSION:
        run->state.row.cfa = read_expression(run, CFI_IS_EXPRESSION);
        return true;
    case CFA_GNU_ARGS_SIZE:
        cursor_uleb(&run->code);
        return true;
    default:
        return run_register_instruction(run, opcode);
    }
}

static bool run_until(struct interpreter *run, struct cursor code, uint64_t address)
{
    run->code = code;
    while (cursor_left(&run->code) && run->location <= address)
        if (!run_instruction(run))
            return false;
    return !run->code.failed;
}

bool cfi_row_at(const struct cfi_tables *tables, const struct fde *fde, uint64_t address,
                struct cfi_row *row)
{
    /* Not zeroed as a whole: the remembered states are most of it. */
    struct interpreter run;
    run.tables = tables;
    run.fde = fde;
    run.location = fde->start;
    run.state = (struct state){.cfa_register = UNWIND_REGISTERS};
    run.initial = run.state.row;
    run.remembered_count = 0;
    if (!run_until(&run, fde->initial_instructions, address))
        return false;
    run.initial = run.state.row;
    if (!run_until(&run, fde->instructions, address))
        return false;
    *row = run.state.row;
    return row->cfa.kind != CFI_SAME_VALUE;
}
