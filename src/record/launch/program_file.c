#include "record/launch/program_file.h"

#include "base/sys.h"

#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <unistd.h>

#define MOST_DYNAMIC_ENTRIES 256

#ifdef __GLIBC__
#define OWN_LIBC_IS_GLIBC true
#else
#define OWN_LIBC_IS_GLIBC false
#endif

extern const ElfW(Ehdr) __ehdr_start;

uint32_t program_file_own_machine(void)
{
    return __ehdr_start.e_machine;
}

/* Like a static program, the dynamic loader has no PT_INTERP. Its soname tells them apart. */
static bool has_library_name(int fd, const ElfW(Phdr) * segment)
{
    ElfW(Dyn) entries[MOST_DYNAMIC_ENTRIES];
    size_t size =
        sys_read_all_at(fd, entries, LESSER(sizeof entries, segment->p_filesz), segment->p_offset);
    for (size_t i = 0; i < size / sizeof *entries; i++)
        if (entries[i].d_tag == DT_SONAME)
            return true;
    return false;
}

static bool names_own_libc(int fd, const ElfW(Phdr) * segment)
{
    char path[256] = "";
    sys_read_all_at(fd, path, LESSER(sizeof path - 1, segment->p_filesz), segment->p_offset);
    bool is_musl = strstr(path, "ld-musl");
    return !strstr(path, "ld-uClibc") && is_musl != OWN_LIBC_IS_GLIBC;
}

static enum program_kind read_kind(int fd)
{
    const ElfW(Ehdr) *own = &__ehdr_start;
    ElfW(Ehdr) header;
    if (sys_read_all_at(fd, &header, sizeof header, 0) != sizeof header ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return PROGRAM_SUITABLE;
    if (memcmp(header.e_ident, own->e_ident, EI_VERSION) != 0 || header.e_machine != own->e_machine)
        return PROGRAM_FOREIGN;
    enum program_kind kind = PROGRAM_STATIC;
    for (size_t i = 0; i < header.e_phnum; i++) {
        ElfW(Phdr) segment;
        if (sys_read_all_at(fd, &segment, sizeof segment, header.e_phoff + i * sizeof segment) !=
            sizeof segment)
            return PROGRAM_SUITABLE;
        if (segment.p_type == PT_INTERP)
            return names_own_libc(fd, &segment) ? PROGRAM_SUITABLE : PROGRAM_OF_OTHER_LIBC;
        if (segment.p_type == PT_DYNAMIC && has_library_name(fd, &segment))
            kind = PROGRAM_SUITABLE;
    }
    return kind;
}

enum program_kind program_file_kind(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return PROGRAM_SUITABLE;
    enum program_kind kind = read_kind(fd);
    close(fd);
    return kind;
}
