#include "symbols/symbol_table.h"

#include "base/map.h"
#include "unwind/fde.h"

/* Hand-written functions often have no size. They are taken to reach the next symbol. */
#define UNSIZED_REACH 4096
#define PLT_ENTRY_SIZE 16
#define ENTRY_CODE_SIZE 64

static void add(struct symbol_table *table, uint64_t start, uint64_t size, struct table_name name)
{
    ranges_add(&table->ranges, start, start + size, table->names.count);
    *VECTOR_ADD(&table->names) = name;
}

static bool is_in_code(Elf *elf, const GElf_Sym *symbol, uint64_t *section_end)
{
    GElf_Shdr section;
    if (!gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &section))
        return false;
    *section_end = section.sh_addr + section.sh_size;
    return section.sh_flags & SHF_EXECINSTR;
}

/* Symbols without a size go to `unsized`, reaching as far as they can. */
static void read_symbols(struct symbol_table *table, const struct elf_file *file,
                         const char *section_name, range_set *unsized)
{
    GElf_Shdr header;
    Elf_Data *data = elf_getdata(elf_file_section(file, section_name, &header), NULL);
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        int type = GELF_ST_TYPE(symbol.st_info);
        struct table_name name = {.is_global = GELF_ST_BIND(symbol.st_info) != STB_LOCAL};
        uint64_t section_end;
        if ((type != STT_FUNC && type != STT_GNU_IFUNC &&
             (type != STT_NOTYPE || !name.is_global)) ||
            symbol.st_shndx == SHN_UNDEF || !is_in_code(file->elf, &symbol, &section_end))
            continue;
        name.text = elf_strptr(file->elf, header.sh_link, symbol.st_name);
        if (!name.text || !name.text[0])
            continue;
        if (!symbol.st_size && unsized)
            ranges_add(unsized, symbol.st_value,
                       LESSER(section_end, symbol.st_value + UNSIZED_REACH), table->names.count);
        add(table, symbol.st_value, symbol.st_size, name);
    }
}

static void add_unsized(struct symbol_table *table, range_set *unsized)
{
    ranges_sort(&table->ranges);
    ranges_sort(unsized);
    size_t sized_count = table->ranges.count;
    size_t next = 0;
    VECTOR_EACH(range, unsized) {
        while (next < sized_count && table->ranges.items[next].start <= range->start)
            next++;
        if (next && table->ranges.items[next - 1].reach > range->start)
            continue;
        uint64_t end = next < sized_count ? table->ranges.items[next].start : UINT64_MAX;
        ranges_add(&table->ranges, range->start, LESSER(end, range->end), range->value);
    }
}

/* Maps each relocated slot to the index of its dynamic symbol. */
static void read_slots(const struct elf_file *file, const char *section_name, struct map *slots)
{
    GElf_Shdr header;
    Elf_Data *data = elf_getdata(elf_file_section(file, section_name, &header), NULL);
    GElf_Rela relocation;
    for (int i = 0; data && gelf_getrela(data, i, &relocation); i++)
        if (GELF_R_SYM(relocation.r_info))
            map_intern(slots, relocation.r_offset, 0, GELF_R_SYM(relocation.r_info));
}

static void name_stubs(struct symbol_table *table, const struct elf_file *file,
                       const struct unwind_arch *arch, const char *section_name,
                       const struct map *slots)
{
    GElf_Shdr header;
    GElf_Shdr symbols_header;
    Elf_Data *code = elf_getdata(elf_file_section(file, section_name, &header), NULL);
    Elf_Data *symbols = elf_getdata(elf_file_section(file, ".dynsym", &symbols_header), NULL);
    if (!code || !code->d_buf || !symbols)
        return;
    uint64_t size = header.sh_entsize ? header.sh_entsize : PLT_ENTRY_SIZE;
    struct cursor entries = cursor_over(code->d_buf, code->d_size, arch->big_endian);
    for (uint64_t address = header.sh_addr; cursor_left(&entries); address += size) {
        uint32_t index = map_get(slots, arch->stub_slot(cursor_split(&entries, size), address), 0);
        GElf_Sym symbol;
        const char *callee = index && gelf_getsym(symbols, (int)index, &symbol)
                                 ? elf_strptr(file->elf, symbols_header.sh_link, symbol.st_name)
                                 : NULL;
        char *name = alloc_printf("%s@plt", callee ? callee : "*");
        *VECTOR_ADD(&table->made_names) = name;
        add(table, address, size, (struct table_name){.text = name});
    }
}

/* Names for code that the linker or the C library's start-up files put in. */
static void name_glue(struct symbol_table *table, const struct elf_file *file)
{
    GElf_Ehdr header;
    GElf_Shdr interpreter;
    if (!file->elf || !gelf_getehdr(file->elf, &header))
        return;
    struct cfi_tables cfi = elf_file_cfi(file);
    struct fde fde;
    if (elf_file_section(file, ".interp", &interpreter) && fde_find(&cfi, header.e_entry, &fde) &&
        fde.start == header.e_entry && fde.end - fde.start <= ENTRY_CODE_SIZE)
        add(table, fde.start, fde.end - fde.start, (struct table_name){.text = "_start"});

    const struct unwind_arch *arch = unwind_arch_for(header.e_machine);
    if (!arch)
        return;
    struct map slots = {0};
    read_slots(file, ".rela.plt", &slots);
    read_slots(file, ".rela.dyn", &slots);
    name_stubs(table, file, arch, ".plt", &slots);
    name_stubs(table, file, arch, ".plt.sec", &slots);
    name_stubs(table, file, arch, ".plt.got", &slots);
    map_deinit(&slots);
}

void symbol_table_init(struct symbol_table *table, const struct elf_file *binary,
                       const struct elf_file *debug)
{
    *table = (struct symbol_table){0};
    range_set unsized = {0};
    read_symbols(table, debug, ".symtab", &unsized);
    if (!table->names.count)
        read_symbols(table, binary, ".symtab", &unsized);
    read_symbols(table, binary, ".dynsym", NULL);
    name_glue(table, binary);
    add_unsized(table, &unsized);
    VECTOR_FREE(&unsized);
    ranges_sort(&table->ranges);
}

void symbol_table_deinit(struct symbol_table *table)
{
    VECTOR_EACH(name, &table->made_names)
        free(*name);
    VECTOR_FREE(&table->made_names);
    VECTOR_FREE(&table->names);
    VECTOR_FREE(&table->ranges);
}

/* Of a function's aliases, the one that a programmer would write has the lowest rank: "read"
 * rather than "__libc_read", and "free" rather than "cfree". */
static uint64_t rank(const struct table_name *name)
{
    uint64_t underscores = strspn(name->text, "_");
    return (uint64_t)!name->is_global << 48 | underscores << 32 | strcspn(name->text, "@");
}

const char *symbol_table_find(const struct symbol_table *table, uint64_t address)
{
    const struct range *found = ranges_find(&table->ranges, address);
    if (!found)
        return NULL;
    const struct table_name *best = &table->names.items[found->value];
    for (const struct range *alias = found;
         alias-- > table->ranges.items && alias->start == found->start;)
        if (alias->end > address && rank(&table->names.items[alias->value]) < rank(best))
            best = &table->names.items[alias->value];
    return best->text;
}
