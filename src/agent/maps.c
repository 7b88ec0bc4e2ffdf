#include "agent/maps.h"

#include "base/builder.h"
#include "base/sys.h"
#include "base/text.h"

#include <string.h>

#define DELETED " (deleted)"

struct search {
    uintptr_t address;
    struct mapped_file *file;
    uint64_t start_inode;
    bool over;
    bool found;
};

static const char *next_field(const char *at)
{
    while (*at && *at != ' ')
        at++;
    while (*at == ' ')
        at++;
    return at;
}

static void copy_path(struct mapped_file *file, const char *text)
{
    struct builder path = builder_over(file->path, sizeof file->path);
    builder_add(&path, text);
    char *suffix = file->path + path.size - LESSER(path.size, strlen(DELETED));
    if (text_starts_with(suffix, DELETED))
        *suffix = '\0';
}

/* START-END PERMISSIONS OFFSET DEVICE INODE PATH */
static void read_line(struct search *search, const char *at)
{
    uintptr_t start = (uintptr_t)scan_number(&at, 16);
    at += *at == '-';
    uintptr_t end = (uintptr_t)scan_number(&at, 16);
    at = next_field(next_field(at));
    uint64_t offset = scan_number(&at, 16);
    at = next_field(next_field(at));
    uint64_t inode = scan_number(&at, 10);

    /* A small library maps its first page more than once; the lowest is its start. */
    if (inode && !offset && inode != search->start_inode) {
        search->start_inode = inode;
        search->file->start = start;
    }
    search->over = search->address < end;
    search->found =
        search->over && search->address >= start && inode && inode == search->start_inode;
    if (search->found)
        copy_path(search->file, next_field(at));
}

bool maps_find(uintptr_t address, struct mapped_file *file)
{
    int fd = sys_open("/proc/self/maps", O_RDONLY, 0);
    if (fd < 0)
        return false;
    struct search search = {.address = address, .file = file};
    char block[4096];
    char text[PATH_MAX + 128];
    struct builder line = builder_over(text, sizeof text);
    long size;
    while (!search.over && (size = sys_read(fd, block, sizeof block)) > 0) {
        for (long i = 0; i < size && !search.over; i++) {
            if (block[i] != '\n') {
                builder_add_char(&line, block[i]);
                continue;
            }
            read_line(&search, text);
            line = builder_over(text, sizeof text);
        }
    }
    sys_close(fd);
    return search.found;
}
