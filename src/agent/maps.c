#include "agent/maps.h"

#include "base/proc_text.h"

struct search {
    uintptr_t address;
    struct mapped_file *file;
    uint64_t start_inode;
    bool found;
};

static bool read_line(void *context, char *line)
{
    struct search *search = context;
    struct mapped_range range = mapped_range_parse(line);
    /* A small library maps its first page more than once; the lowest is its start. */
    if (range.inode && !range.offset && range.inode != search->start_inode) {
        search->start_inode = range.inode;
        search->file->start = (uintptr_t)range.start;
    }
    if (search->address >= range.end)
        return true;
    search->found =
        search->address >= range.start && range.inode && range.inode == search->start_inode;
    if (search->found) {
        struct builder path = builder_over(search->file->path, sizeof search->file->path);
        builder_add(&path, range.path);
    }
    return false;
}

bool maps_find(uintptr_t address, struct mapped_file *file)
{
    struct search search = {.address = address, .file = file};
    return lines_read("/proc/self/maps", read_line, &search) && search.found;
}
