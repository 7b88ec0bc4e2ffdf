#include "symbols/locate.h"

#include "base/alloc.h"
#include "base/kept_files.h"
#include "base/text.h"
#include "symbols/debuginfod.h"
#include "symbols/file_tree.h"

#include <elfutils/libdwelf.h>
#include <stdio.h>
#include <string.h>

#define SYSTEM_DEBUG "/usr/lib/debug"

struct search {
    const struct module_identity *module;
    struct elf_file *file;
    bool is_in_place;
    bool wants_debug;
    bool wants_lines; /* a symbol table alone will not do */
    uint32_t crc;     /* identifies the debug file of a module with no build ID */
    bool saw_other_build;
};

static bool is_same_build(const struct search *search)
{
    const struct module_identity *module = search->module;
    const struct elf_file *file = search->file;
    if (module->build_id_size)
        return elf_file_has_build_id(file, module->build_id, module->build_id_size);
    /* A file rebuilt in place may have the same code but other lines, so the hash is not enough. */
    if (search->is_in_place)
        return file->size == module->file_size && file->modified_ns == module->modified_ns;
    if (module->code_hash && elf_file_code_hash(file) == module->code_hash)
        return true;
    if (search->wants_debug)
        return search->crc && elf_file_crc(file) == search->crc;
    return !module->code_hash && file->size == module->file_size &&
           file->modified_ns == module->modified_ns;
}

static bool is_wanted(const struct search *search)
{
    const struct elf_file *file = search->file;
    GElf_Shdr header;
    if (!search->wants_debug)
        return !elf_file_is_hollow(file);
    return elf_file_section(file, ".debug_info", &header) ||
           elf_file_section(file, ".debug_str", &header) ||
           (!search->wants_lines && elf_file_section(file, ".symtab", &header));
}

/* A file for another CPU at the module's path is this machine's own, not a changed build. */
static bool is_for_same_cpu(const struct search *search)
{
    GElf_Ehdr header;
    return !search->module->machine || (gelf_getehdr(search->file->elf, &header) &&
                                        header.e_machine == search->module->machine);
}

static PRINTF_LIKE(2) bool try_path(struct search *search, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *path = alloc_vprintf(format, arguments);
    va_end(arguments);
    if (!elf_file_open(search->file, path))
        return false;
    if (!is_same_build(search))
        search->saw_other_build |= is_for_same_cpu(search);
    else if (is_wanted(search))
        return true;
    elf_file_close(search->file);
    return false;
}

static bool try_in_place(struct search *search)
{
    search->is_in_place = true;
    bool found = try_path(search, "%s", search->module->path);
    search->is_in_place = false;
    return found;
}

/* Once the recorder has exited, this /proc path may lead anywhere, so a mismatch means nothing. */
static bool try_stand_in(struct search *search)
{
    bool found = search->module->stand_in && try_path(search, "%s", search->module->stand_in);
    search->saw_other_build = false;
    return found;
}

static bool try_kept(struct search *search)
{
    bool saw_other_build = search->saw_other_build;
    bool found = false;
    for (size_t i = 0; !found && kept_files_get(i) >= 0; i++)
        found = try_path(search, "/proc/self/fd/%d", kept_files_get(i));
    search->saw_other_build = saw_other_build;
    return found;
}

static bool try_tree(struct search *search, const char *directory)
{
    const char *path;
    for (size_t position = 0;
         directory && (path = file_tree_next(directory, search->module, &position));)
        if (try_path(search, "%s", path))
            return true;
    return false;
}

static bool try_trees(struct search *search, const struct symbol_paths *paths)
{
    return try_tree(search, paths->symbols) || try_tree(search, paths->sysroot);
}

static bool try_build_id(struct search *search, const char *root, const char *directory)
{
    const uint8_t *id = search->module->build_id;
    size_t size = search->module->build_id_size;
    if (size < 2)
        return false;
    AUTO_FREE char *rest = alloc_zeroed(size, 2);
    for (size_t i = 1; i < size; i++)
        sprintf(rest + 2 * (i - 1), "%02x", id[i]);
    return try_path(search, "%s%s/.build-id/%02x/%s.debug", root, directory, id[0], rest);
}

static bool try_debug_directories(struct search *search, const struct symbol_paths *paths)
{
    const char *name = text_basename(search->module->path);
    return (paths->symbols && (try_build_id(search, "", paths->symbols) ||
                               try_path(search, "%s/%s.debug", paths->symbols, name) ||
                               try_path(search, "%s/%s", paths->symbols, name))) ||
           (paths->sysroot && try_build_id(search, paths->sysroot, SYSTEM_DEBUG)) ||
           try_build_id(search, "", SYSTEM_DEBUG);
}

static bool try_server(struct search *search, enum debuginfod_item item)
{
    const struct module_identity *module = search->module;
    AUTO_FREE char *path =
        debuginfod_fetch(item, module->build_id, module->build_id_size, module->path);
    return path && try_path(search, "%s", path);
}

static char *directory_of(const struct elf_file *file)
{
    const char *path = file->path ? file->path : "";
    return alloc_printf("%.*s", (int)(text_basename(path) - path), path);
}

static bool try_debug_link(struct search *search, const struct symbol_paths *paths,
                           const struct elf_file *binary)
{
    const char *link = binary->path ? dwelf_elf_gnu_debuglink(binary->elf, &search->crc) : NULL;
    if (!link)
        return false;
    AUTO_FREE char *directory = directory_of(binary);
    return try_path(search, "%s%s", directory, link) ||
           try_path(search, "%s.debug/%s", directory, link) ||
           try_path(search, SYSTEM_DEBUG "%s%s", directory, link) ||
           (paths->symbols && try_path(search, "%s/%s", paths->symbols, link));
}

enum module_status locate_binary(const struct module_identity *module,
                                 const struct symbol_paths *paths, struct elf_file *binary)
{
    struct search search = {.module = module, .file = binary};
    if (module->content_size)
        return elf_file_open_image(binary, module->content, module->content_size) ? MODULE_FOUND
                                                                                  : MODULE_MISSING;
    if (try_stand_in(&search) ||
        (paths->sysroot && try_path(&search, "%s/%s", paths->sysroot, module->path)) ||
        try_in_place(&search) ||
        (paths->symbols &&
         try_path(&search, "%s/%s", paths->symbols, text_basename(module->path))) ||
        try_trees(&search, paths) || try_server(&search, DEBUGINFOD_EXECUTABLE) ||
        try_kept(&search))
        return MODULE_FOUND;
    return search.saw_other_build ? MODULE_CHANGED : MODULE_MISSING;
}

bool locate_debug_file(const struct module_identity *module, const struct symbol_paths *paths,
                       const struct elf_file *binary, struct elf_file *debug)
{
    struct search search = {
        .module = module, .file = debug, .wants_debug = true, .wants_lines = true};
    bool may_be_elsewhere = !module->content_size;
    if (try_debug_link(&search, paths, binary) || try_debug_directories(&search, paths) ||
        (may_be_elsewhere &&
         (try_trees(&search, paths) ||
          (module->build_id_size && try_server(&search, DEBUGINFOD_DEBUG_FILE)))))
        return true;
    search.wants_lines = false;
    return try_debug_link(&search, paths, binary) || try_debug_directories(&search, paths) ||
           (may_be_elsewhere && try_trees(&search, paths));
}

bool locate_supplement(const struct module_identity *supplement, const struct symbol_paths *paths,
                       const struct elf_file *debug, struct elf_file *found)
{
    struct search search = {.module = supplement, .file = found, .wants_debug = true};
    AUTO_FREE char *directory = directory_of(debug);
    bool absolute = supplement->path[0] == '/';
    return try_path(&search, "%s%s", absolute ? "" : directory, supplement->path) ||
           (absolute && paths->sysroot &&
            try_path(&search, "%s%s", paths->sysroot, supplement->path)) ||
           try_debug_directories(&search, paths) || try_server(&search, DEBUGINFOD_DEBUG_FILE);
}
