#include "symbols/locate.h"

#include "base/alloc.h"
#include "base/text.h"
#include "symbols/debuginfod.h"

#include <elfutils/libdwelf.h>
#include <stdio.h>
#include <string.h>

#define SYSTEM_DEBUG "/usr/lib/debug"

struct search {
    const struct module_identity *module;
    struct elf_file *file;
    bool wants_debug;
    uint32_t crc; /* identifies the debug file of a module with no build ID */
    bool saw_other_build;
};

static bool is_same_build(const struct search *search)
{
    const struct module_identity *module = search->module;
    const struct elf_file *file = search->file;
    if (module->build_id_size)
        return elf_file_has_build_id(file, module->build_id, module->build_id_size);
    if (search->wants_debug)
        return elf_file_crc(file) == search->crc;
    return file->size == module->file_size && file->modified_ns == module->modified_ns;
}

static bool has_names(const struct elf_file *file)
{
    GElf_Shdr header;
    return elf_file_section(file, ".debug_info", &header) ||
           elf_file_section(file, ".debug_str", &header) ||
           elf_file_section(file, ".symtab", &header);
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
        search->saw_other_build = true;
    else if (!search->wants_debug || has_names(search->file))
        return true;
    elf_file_close(search->file);
    return false;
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
    if ((paths->sysroot && try_path(&search, "%s/%s", paths->sysroot, module->path)) ||
        try_path(&search, "%s", module->path) ||
        (paths->symbols &&
         try_path(&search, "%s/%s", paths->symbols, text_basename(module->path))) ||
        try_server(&search, DEBUGINFOD_EXECUTABLE))
        return MODULE_FOUND;
    return search.saw_other_build ? MODULE_CHANGED : MODULE_MISSING;
}

bool locate_debug_file(const struct module_identity *module, const struct symbol_paths *paths,
                       const struct elf_file *binary, struct elf_file *debug)
{
    struct search search = {.module = module, .file = debug, .wants_debug = true};
    return try_debug_link(&search, paths, binary) ||
           (module->build_id_size &&
            (try_debug_directories(&search, paths) ||
             (!module->content_size && try_server(&search, DEBUGINFOD_DEBUG_FILE))));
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
