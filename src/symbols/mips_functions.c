/* A function certainly starts at a call's target, where gp is set up, and where .pdr or a symbol
 * says so. Between those, one starts after each jump or trap that no branch crosses, unless the
 * code there is a case of a jump table. Nothing marks which code is MIPS16e, so the whole file is
 * decoded once in each instruction set, and an address's low bit selects the result. */
#include "symbols/mips_functions.h"

#include "unwind/arch/mips.h"

#define PDR_SIZE 32
#define PREAMBLE_REACH 8 /* instructions that may come before gp is set, or a frame opened */
#define OPENING_REACH 64

enum mark {
    MARK_BREAK = 1 << 0,      /* the previous instruction does not fall through to here */
    MARK_AFTER_CALL = 1 << 1, /* follows a call, which may never return */
    MARK_CALLED = 1 << 2,
    MARK_CERTAIN = 1 << 3,
    MARK_TABLE = 1 << 4, /* a jump through a table */
};

typedef VECTOR(uint64_t) address_list;

struct mips_functions {
    const struct elf_file *file;
    const struct symbol_table *names;
    struct mips_code code;
    GElf_Ehdr header;
    address_list starts[2]; /* by MIPS16_BIT; empty until they are needed */
};

/* One pass over the code in one instruction set. Indices count its shortest instructions. */
struct sweep {
    const struct mips_code *code;
    uint64_t first;
    size_t unit;
    size_t count;
    uint8_t *marks;
    VECTOR(struct branch {
        size_t from;
        size_t to;
    })
    branches;
};

static struct mips_instruction decode(const struct sweep *sweep, size_t index)
{
    return mips_decode(sweep->code, sweep->first + index * sweep->unit);
}

/* Returns `sweep->count` for an address outside the code, or in the other instruction set. */
static size_t index_of(const struct sweep *sweep, uint64_t address)
{
    uint64_t distance = address - sweep->first;
    return distance % sweep->unit ? sweep->count : LESSER(distance / sweep->unit, sweep->count);
}

static size_t after(const struct sweep *sweep, size_t index,
                    const struct mips_instruction *instruction)
{
    return LESSER(index + GREATER(instruction->size / sweep->unit, 1) + instruction->has_delay_slot,
                  sweep->count);
}

static size_t past_padding(const struct sweep *sweep, size_t index)
{
    const uint32_t compact_nop = 0x6500;
    uint32_t bits;
    while (index < sweep->count &&
           mips_fetch(sweep->code, (sweep->first & ~(uint64_t)MIPS16_BIT) + index * sweep->unit,
                      (unsigned)sweep->unit, &bits) &&
           (!bits || (sweep->unit == 2 && bits == compact_nop)))
        index++;
    return index;
}

static void read_flow(struct sweep *sweep)
{
    for (size_t index = 0, next; index < sweep->count; index = next) {
        struct mips_instruction instruction = decode(sweep, index);
        size_t target = index_of(sweep, instruction.target);
        uint64_t address = sweep->first + index * sweep->unit;
        next = after(sweep, index, &instruction);
        if (instruction.action == MIPS_JUMP || instruction.action == MIPS_TRAP)
            sweep->marks[past_padding(sweep, next)] |= MARK_BREAK;
        if (instruction.action == MIPS_CALL) {
            sweep->marks[past_padding(sweep, next)] |= MARK_AFTER_CALL;
            sweep->marks[target] |= MARK_CALLED;
        } else if (target < sweep->count) {
            *VECTOR_ADD(&sweep->branches) = (struct branch){index, target};
        } else if (instruction.action == MIPS_JUMP && !instruction.target &&
                   instruction.left != MIPS_RA &&
                   (instruction.left != MIPS_T9 ||
                    mips_follows_table(sweep->code, address, MIPS_T9))) {
            sweep->marks[index] |= MARK_TABLE;
        }
    }
}

/* MIPS16e computes gp with an extended li, addiu and sll, followed by addu. */
static bool is_compact_preamble(const struct sweep *sweep, size_t index)
{
    struct mips_instruction shift = decode(sweep, index + 4);
    return decode(sweep, index).action == MIPS_ADD_CONSTANT &&
           decode(sweep, index + 2).action == MIPS_ADD_CONSTANT &&
           shift.action == MIPS_SHIFT_LEFT && shift.constant == 16 &&
           decode(sweep, index + 6).action == MIPS_ADD;
}

/* A MIPS16e function starts with its set-up of gp or, if it has none, with its `save`. */
static bool opens_compact_function(const struct sweep *sweep, size_t index)
{
    if (decode(sweep, index).action != MIPS_SAVE || decode(sweep, index - 1).action == MIPS_SAVE)
        return is_compact_preamble(sweep, index);
    for (size_t back = 6; back <= 6 + PREAMBLE_REACH; back += 2)
        if (is_compact_preamble(sweep, index - back))
            return false;
    return true;
}

static void mark_entries(struct sweep *sweep)
{
    size_t boundary = 0;
    for (size_t index = 0; index < sweep->count; index++) {
        uint8_t *marks = &sweep->marks[index];
        struct mips_instruction instruction = decode(sweep, index);
        if (*marks & (MARK_BREAK | MARK_AFTER_CALL))
            boundary = index;
        if (*marks & MARK_CALLED && (boundary == index || sweep->unit == 2))
            *marks |= MARK_CERTAIN;
        if (mips_sets_up_gp(&instruction) && index - boundary <= PREAMBLE_REACH)
            sweep->marks[boundary] |= MARK_CERTAIN;
        else if (mips_sets_up_gp(&instruction) && sweep->code->word_size == 4)
            /* No boundary is near, as after data. An o32 function starts at the lui and addiu. */
            sweep->marks[index - 2] |= MARK_CERTAIN;
        if (sweep->unit == 2 && index % 2 == 0 && opens_compact_function(sweep, index))
            *marks |= MARK_CERTAIN;
    }
}

static void mark_known(struct sweep *sweep, const struct mips_functions *functions)
{
    bool is_compact = sweep->unit == 2;
    GElf_Shdr header;
    Elf_Data *records = elf_rawdata(elf_file_section(functions->file, ".pdr", &header), NULL);
    struct cursor cursor = records && records->d_buf ? cursor_over(records->d_buf, records->d_size,
                                                                   sweep->code->big_endian)
                                                     : (struct cursor){0};
    while (cursor_left(&cursor) >= PDR_SIZE) {
        struct cursor record = cursor_split(&cursor, PDR_SIZE);
        sweep->marks[index_of(sweep, cursor_unsigned(&record, 4))] |= MARK_CERTAIN;
    }
    VECTOR_EACH(range, &functions->names->ranges) {
        sweep->marks[index_of(sweep, range->start | is_compact)] |= MARK_CERTAIN;
        sweep->marks[past_padding(sweep, index_of(sweep, range->end | is_compact))] |= MARK_CERTAIN;
    }
    sweep->marks[index_of(sweep, functions->header.e_entry)] |= MARK_CERTAIN;
    sweep->marks[0] |= MARK_CERTAIN;
}

/* Returns, for each index, how many more branches cross it than cross the index before. A branch
 * that leaves its function is ignored: it is a tail call, or not really an instruction. */
static int32_t *count_crossings(const struct sweep *sweep)
{
    AUTO_FREE uint32_t *function = alloc_zeroed(sweep->count, sizeof *function);
    for (size_t index = 1; index < sweep->count; index++)
        function[index] = function[index - 1] + !!(sweep->marks[index] & MARK_CERTAIN);
    int32_t *changes = alloc_zeroed(sweep->count + 1, sizeof *changes);
    VECTOR_EACH(branch, &sweep->branches) {
        bool may_be_tail_call = decode(sweep, branch->from).action == MIPS_JUMP &&
                                sweep->marks[branch->to] & (MARK_BREAK | MARK_CERTAIN);
        if (function[branch->from] == function[branch->to] && !may_be_tail_call) {
            changes[LESSER(branch->from, branch->to) + 1]++;
            changes[GREATER(branch->from, branch->to) + 1]--;
        }
    }
    return changes;
}

enum opening {
    OPENS_FRAME,
    USES_FRAME,
    HAS_NO_FRAME
};

static enum opening opening_at(const struct sweep *sweep, size_t index)
{
    for (size_t end = LESSER(index + OPENING_REACH, sweep->count); index < end; index++) {
        struct mips_instruction instruction = decode(sweep, index);
        if (mips_opens_frame(&instruction))
            return OPENS_FRAME;
        if (instruction.action == MIPS_CALL || instruction.action == MIPS_RESTORE ||
            instruction.result == MIPS_SP || instruction.result == MIPS_RA)
            return USES_FRAME;
        if (instruction.action == MIPS_JUMP)
            end = LESSER(end, after(sweep, index, &instruction));
        index += instruction.size > sweep->unit;
    }
    return HAS_NO_FRAME;
}

static void choose_starts(const struct sweep *sweep, address_list *starts)
{
    AUTO_FREE int32_t *changes = count_crossings(sweep);
    int32_t crossings = 0;
    bool has_table = false;
    for (size_t index = 0; index < sweep->count; index++) {
        uint8_t marks = sweep->marks[index];
        crossings += changes[index];
        bool is_start = marks & MARK_CERTAIN;
        if (!is_start && !crossings && marks & (MARK_BREAK | MARK_AFTER_CALL)) {
            enum opening opening = opening_at(sweep, index);
            is_start = opening == OPENS_FRAME ||
                       (opening == HAS_NO_FRAME && marks & MARK_BREAK && !has_table);
        }
        if (is_start)
            *VECTOR_ADD(starts) = (sweep->first & ~(uint64_t)MIPS16_BIT) + index * sweep->unit;
        has_table = (has_table && !is_start) || marks & MARK_TABLE;
    }
}

static void find_starts(struct mips_functions *functions, bool is_compact)
{
    const struct unwind_view *view = &functions->code.view;
    size_t unit = is_compact ? 2 : 4;
    struct sweep sweep = {&functions->code, view->address | is_compact, unit, view->size / unit};
    sweep.marks = alloc_zeroed(sweep.count + 1, 1);
    read_flow(&sweep);
    mark_entries(&sweep);
    mark_known(&sweep, functions);
    choose_starts(&sweep, &functions->starts[is_compact]);
    free(sweep.marks);
    VECTOR_FREE(&sweep.branches);
}

struct mips_functions *mips_functions_open(const struct elf_file *file,
                                           const struct symbol_table *names)
{
    const struct unwind_arch *arch = elf_file_arch(file);
    struct unwind_view code = elf_file_code(file);
    if (!arch || arch->elf_machine != EM_MIPS || code.size < 4)
        return NULL;
    struct mips_functions *functions = alloc_zeroed(1, sizeof *functions);
    *functions = (struct mips_functions){file, names, {code, arch->big_endian, arch->word_size}};
    gelf_getehdr(file->elf, &functions->header);
    return functions;
}

void mips_functions_close(struct mips_functions *functions)
{
    for (size_t i = 0; functions && i < COUNT_OF(functions->starts); i++)
        VECTOR_FREE(&functions->starts[i]);
    free(functions);
}

uint64_t mips_functions_start(struct mips_functions *functions, uint64_t address)
{
    if (!functions || address - functions->code.view.address >= functions->code.view.size ||
        mips_is_unsupported(functions->header.e_flags, address))
        return address;
    const address_list *starts = &functions->starts[address & MIPS16_BIT];
    if (!starts->count)
        find_starts(functions, address & MIPS16_BIT);
    size_t low = 0;
    for (size_t high = starts->count; high - low > 1;) {
        size_t middle = (low + high) / 2;
        *(starts->items[middle] <= address ? &low : &high) = middle;
    }
    return starts->items[low];
}
