/* libdw finds a unit only through .debug_aranges, which clang does not write, and searches a
 * whole unit for each address. So units are indexed here, and a unit's functions when it is first
 * needed. */
#include "symbols/debug_info.h"

#include "base/message.h"
#include "base/text.h"
#include "symbols/ranges.h"
#include "symbols/shortage.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <zstd.h>

#define MAX_NESTING 64
#define MAX_REFERENCES 8
#define PACKED_BY_ZSTD 2 /* ELFCOMPRESS_ZSTD */

typedef VECTOR(void *) buffer_list;

struct unit {
    Dwarf_Die lines; /* the DIE that has the line table */
    Dwarf_Die root;  /* the DIE that has the functions; differs with split DWARF */
    bool indexed;
    range_set ranges;
    VECTOR(Dwarf_Die) functions;
};

struct debug_info {
    Dwarf *dwarf;
    Dwarf *supplement;
    struct elf_file supplement_file;
    buffer_list unpacked;
    VECTOR(struct unit) units;
    range_set ranges;
    struct map qualified_names; /* by the address of a declaration */
};

/* The linker leaves the ranges of code that it discarded at address 0. */
static bool add_ranges(range_set *ranges, Dwarf_Die *die, size_t value)
{
    size_t before = ranges->count;
    Dwarf_Addr base;
    Dwarf_Addr start;
    Dwarf_Addr end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        if (start)
            ranges_add(ranges, start, end, value);
    return ranges->count > before;
}

static __attribute__((noreturn)) void run_out_of_memory(void)
{
    alloc_fail();
}

/* libelf supports zstd only from 0.189. This makes the section look as if never compressed. */
static bool unpack_zstd(Elf *elf, Elf_Scn *section, GElf_Shdr *header, size_t size,
                        buffer_list *unpacked)
{
    Elf_Data *views[] = {elf_rawdata(section, NULL), elf_getdata(section, NULL)};
    size_t skipped = gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT);
    if (!views[0] || !views[1] || views[0]->d_size < skipped)
        return false;
    void *bytes = *VECTOR_ADD(unpacked) = alloc_zeroed(size + 1, 1);
    if (ZSTD_decompress(bytes, size, (char *)views[0]->d_buf + skipped,
                        views[0]->d_size - skipped) != size)
        return false;
    for (size_t i = 0; i < COUNT_OF(views); i++) {
        views[i]->d_buf = bytes;
        views[i]->d_size = size;
        views[i]->d_type = ELF_T_BYTE;
    }
    header->sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    header->sh_size = size;
    return gelf_update_shdr(section, header);
}

/* libdw would decompress the sections too, but would not report a failure. */
static bool unpack_sections(Elf *elf, buffer_list *unpacked)
{
    bool is_whole = true;
    GElf_Shdr header;
    GElf_Chdr packing;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_flags & SHF_COMPRESSED)
            is_whole &= gelf_getchdr(section, &packing) && packing.ch_type == PACKED_BY_ZSTD
                            ? unpack_zstd(elf, section, &header, packing.ch_size, unpacked)
                            : elf_compress(section, 0, 0) >= 0;
    shortage_look();
    return is_whole;
}

static Dwarf *open_dwarf(const struct elf_file *file, buffer_list *unpacked)
{
    const char *name = file->path ? file->path : "a module";
    if (!file->elf)
        return NULL;
    if (elf_file_unpacked_size(file) > elf_file_most_unpacked(file)) {
        message("%s claims to unpack to more than %d times its size, so its lines are not read",
                name, ELF_MAX_EXPANSION);
        return NULL;
    }
    if (!unpack_sections(file->elf, unpacked))
        message("some of the debug information in %s cannot be unpacked, so lines may be missing",
                name);
    Dwarf *dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    shortage_look();
    if (dwarf)
        dwarf_new_oom_handler(dwarf, run_out_of_memory);
    return dwarf;
}

static void open_supplement(struct debug_info *info, const struct elf_file *file,
                            const struct symbol_paths *paths)
{
    struct module_identity wanted = {0};
    ssize_t size = dwelf_dwarf_gnu_debugaltlink(info->dwarf, &wanted.path, &wanted.build_id);
    wanted.build_id_size = (size_t)size;
    if (size <= 0 || !locate_supplement(&wanted, paths, file, &info->supplement_file))
        return;
    info->supplement = open_dwarf(&info->supplement_file, &info->unpacked);
    if (info->supplement)
        dwarf_setalt(info->dwarf, info->supplement);
}

struct debug_info *debug_info_open(const struct elf_file *file, const struct symbol_paths *paths)
{
    struct debug_info *info = alloc_zeroed(1, sizeof *info);
    Dwarf *dwarf = info->dwarf = open_dwarf(file, &info->unpacked);
    if (!dwarf) {
        debug_info_close(info);
        return NULL;
    }
    open_supplement(info, file, paths);
    Dwarf_Die die;
    for (Dwarf_CU *unit = NULL; dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;)
        if (die.addr && add_ranges(&info->ranges, &die, info->units.count))
            VECTOR_ADD(&info->units)->lines = die;
    shortage_look();
    ranges_sort(&info->ranges);
    if (info->units.count)
        return info;
    debug_info_close(info);
    return NULL;
}

void debug_info_close(struct debug_info *info)
{
    if (!info)
        return;
    VECTOR_EACH(unit, &info->units) {
        VECTOR_FREE(&unit->ranges);
        VECTOR_FREE(&unit->functions);
    }
    VECTOR_FREE(&info->units);
    VECTOR_FREE(&info->ranges);
    map_deinit(&info->qualified_names);
    dwarf_end(info->dwarf);
    dwarf_end(info->supplement);
    elf_file_close(&info->supplement_file);
    VECTOR_EACH(buffer, &info->unpacked)
        free(*buffer);
    VECTOR_FREE(&info->unpacked);
    free(info);
}

static bool is_named_scope(int tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
           tag == DW_TAG_union_type || tag == DW_TAG_module || tag == DW_TAG_subprogram;
}

static void index_functions(struct unit *unit, Dwarf_Die *parent, unsigned nesting)
{
    Dwarf_Die die;
    if (nesting == MAX_NESTING || dwarf_child(parent, &die) != 0)
        return;
    do {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram && add_ranges(&unit->ranges, &die, unit->functions.count))
            *VECTOR_ADD(&unit->functions) = die;
        if (is_named_scope(tag) || tag == DW_TAG_lexical_block)
            index_functions(unit, &die, nesting + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
}

static void index_unit(struct unit *unit)
{
    uint8_t type = 0;
    dwarf_cu_info(unit->lines.cu, NULL, &type, NULL, &unit->root, NULL, NULL, NULL);
    if (type != DW_UT_skeleton || !unit->root.addr)
        unit->root = unit->lines;
    index_functions(unit, &unit->root, 0);
    ranges_sort(&unit->ranges);
    unit->indexed = true;
}

static const char *string_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static uint64_t number_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &value) == 0 ? value : 0;
}

static Dwarf_Die declaration_of(Dwarf_Die die)
{
    Dwarf_Attribute link;
    for (int i = 0; i < MAX_REFERENCES; i++)
        if (!(dwarf_attr(&die, DW_AT_abstract_origin, &link) ||
              dwarf_attr(&die, DW_AT_specification, &link)) ||
            !dwarf_formref_die(&link, &die))
            break;
    return die;
}

/* Moves `scope` to its child that contains `target`. DIEs are stored in order, so that is the last
 * child that does not come after `target`. */
static bool descend_towards(Dwarf_Die *scope, const Dwarf_Die *target)
{
    Dwarf_Die next;
    if (dwarf_child(scope, scope) != 0)
        return false;
    while (dwarf_siblingof(scope, &next) == 0 && (char *)next.addr <= (char *)target->addr)
        *scope = next;
    return (char *)scope->addr < (char *)target->addr;
}

/* Qualifies the name with its scopes, as the demangler would. GCC gives no linkage name to a C++
 * function that is local to its file. */
static uint32_t qualified_name(Dwarf_Die *declaration, const char *name,
                               struct string_pool *strings)
{
    AUTO_FREE char *prefix = alloc_zeroed(1, 1);
    Dwarf_Die scope;
    bool inside = dwarf_diecu(declaration, &scope, NULL, NULL);
    for (int i = 0; inside && i < MAX_NESTING && descend_towards(&scope, declaration); i++) {
        int tag = dwarf_tag(&scope);
        const char *part = dwarf_diename(&scope);
        if (!is_named_scope(tag))
            continue;
        AUTO_FREE char *outer = prefix;
        if (part || tag == DW_TAG_namespace)
            prefix = alloc_printf("%s%s::", outer, part ? part : "(anonymous namespace)");
        else /* Only the DIE's offset distinguishes the lambdas of one function. */
            prefix = alloc_printf("%s{%s:%x}::", outer,
                                  text_starts_with(name, "operator()") ? "lambda" : "unnamed",
                                  (unsigned)dwarf_cuoffset(&scope));
    }
    AUTO_FREE char *whole = alloc_printf("%s%s", prefix, name);
    return string_pool_add(strings, whole);
}

static bool is_cplusplus(int language)
{
    return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
           language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
}

static uint32_t function_name(struct debug_info *info, struct unit *unit, Dwarf_Die *die,
                              struct string_pool *strings)
{
    const char *linked = string_attribute(die, DW_AT_linkage_name);
    if (!linked)
        linked = string_attribute(die, DW_AT_MIPS_linkage_name);
    const char *name = string_attribute(die, DW_AT_name);
    /* Prefer a linkage name only if mangled: in C it is an alias, like glibc's internal ones. */
    if (linked && (!name || (linked[0] == '_' && (linked[1] == 'Z' || linked[1] == 'R'))))
        return string_pool_add(strings, linked);
    if (!name || !is_cplusplus(dwarf_srclang(&unit->root)))
        return string_pool_add(strings, name);
    Dwarf_Die declaration = declaration_of(*die);
    uint64_t key = (uintptr_t)declaration.addr;
    uint32_t known = map_get(&info->qualified_names, key, 0);
    return known ? known
                 : map_intern(&info->qualified_names, key, 0,
                              qualified_name(&declaration, name, strings));
}

static uint32_t source_path(struct unit *unit, const char *path, struct string_pool *strings)
{
    const char *directory = string_attribute(&unit->lines, DW_AT_comp_dir);
    if (!path || path[0] == '/' || !directory || directory[0] != '/')
        return string_pool_add(strings, path);
    AUTO_FREE char *whole = alloc_printf("%s/%s", directory, path);
    return string_pool_add(strings, whole);
}

/* DW_AT_decl_file indexes the files of the attribute's unit, which may not be the function's. */
static uint32_t home_of(Dwarf_Die *function, struct string_pool *strings)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    Dwarf_Die unit;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr_integrate(function, DW_AT_decl_file, &attribute), &number) !=
            0 ||
        !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
        dwarf_getsrcfiles(&unit, &files, NULL) != 0)
        return 0;
    const char *path = dwarf_filesrc(files, number, NULL, NULL);
    return path ? string_pool_add(strings, text_basename(path)) : 0;
}

/* Moves `scope` to the inlined call within it that holds `address`. */
static bool enter_inlined_call(Dwarf_Die *scope, uint64_t address, unsigned nesting)
{
    Dwarf_Die die;
    if (nesting == MAX_NESTING || dwarf_child(scope, &die) != 0)
        return false;
    do {
        int tag = dwarf_tag(&die);
        Dwarf_Die inner = die;
        if ((tag == DW_TAG_inlined_subroutine && dwarf_haspc(&die, address) > 0) ||
            (tag == DW_TAG_lexical_block && enter_inlined_call(&inner, address, nesting + 1))) {
            *scope = inner;
            return true;
        }
    } while (dwarf_siblingof(&die, &die) == 0);
    return false;
}

size_t debug_info_find(struct debug_info *info, uint64_t address, struct string_pool *strings,
                       struct symbol symbols[MAX_INLINE_DEPTH])
{
    const struct range *range = info ? ranges_find(&info->ranges, address) : NULL;
    if (!range)
        return 0;
    struct unit *unit = &info->units.items[range->value];
    if (!unit->indexed)
        index_unit(unit);

    Dwarf_Die scopes[MAX_INLINE_DEPTH]; /* outermost first */
    size_t count = 0;
    range = ranges_find(&unit->ranges, address);
    if (range) {
        Dwarf_Die scope = unit->functions.items[range->value];
        do
            scopes[count++] = scope;
        while (count < MAX_INLINE_DEPTH && enter_inlined_call(&scope, address, 0));
    }

    Dwarf_Line *row = dwarf_getsrc_die(&unit->lines, address);
    int line = 0;
    dwarf_lineno(row, &line);
    symbols[0] = (struct symbol){
        .file = source_path(unit, dwarf_linesrc(row, NULL, NULL), strings),
        .line = (uint32_t)line,
    };
    Dwarf_Files *files = NULL;
    dwarf_getsrcfiles(&unit->lines, &files, NULL);
    for (size_t i = 0; i < count; i++) {
        Dwarf_Die *scope = &scopes[count - 1 - i];
        symbols[i].name = function_name(info, unit, scope, strings);
        symbols[i].home = home_of(scope, strings);
        symbols[i].home_line = (uint32_t)number_attribute(scope, DW_AT_decl_line);
        symbols[i].inlined = i + 1 < count;
        if (!symbols[i].inlined)
            break;
        const char *caller =
            dwarf_filesrc(files, number_attribute(scope, DW_AT_call_file), NULL, NULL);
        symbols[i + 1] = (struct symbol){
            .file = source_path(unit, caller, strings),
            .line = (uint32_t)number_attribute(scope, DW_AT_call_line),
        };
    }
    return GREATER(count, 1);
}
