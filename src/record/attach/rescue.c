#include "record/attach/rescue.h"

#include "base/kept_files.h"
#include "record/attach/proc.h"

#include <link.h>
#include <sys/mman.h>

#define MOST_FILES 256
#define MOST_COPIED_BYTES (128UL << 20)

/* Makes a copy from memory a valid ELF file. It has no section headers, and the loader has added
 * the load bias to the table addresses in its dynamic section. */
static void restore_headers(const struct binary *copy)
{
    uint8_t *data = (uint8_t *)copy->image.data;
    const struct elf_segment *dynamic = elf_image_segment(&copy->image, PT_DYNAMIC, 0);
    if (!dynamic || copy->image.word_size != sizeof(void *))
        return;
    ElfW(Ehdr) *header = (void *)data;
    header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
    ElfW(Dyn) entry;
    for (uint64_t at = dynamic->offset;
         at <= copy->image.size - sizeof entry && at - dynamic->offset < dynamic->file_size;
         at += sizeof entry) {
        memcpy(&entry, data + at, sizeof entry);
        bool is_table = entry.d_tag == DT_SYMTAB || entry.d_tag == DT_STRTAB ||
                        entry.d_tag == DT_HASH || entry.d_tag == DT_GNU_HASH ||
                        entry.d_tag == DT_VERSYM;
        if (is_table && entry.d_un.d_ptr >= copy->copied_bias)
            entry.d_un.d_ptr -= copy->copied_bias;
        memcpy(data + at, &entry, sizeof entry);
    }
}

static void keep_copy(const struct binary *binary)
{
    static size_t copied;
    size_t size = binary->image.size;
    int fd = size <= MOST_COPIED_BYTES - copied ? memfd_create("kept", MFD_CLOEXEC) : -1;
    if (fd < 0)
        return;
    if (binary->is_copy)
        restore_headers(binary);
    if (write(fd, binary->image.data, size) != (ssize_t)size) {
        close(fd);
        return;
    }
    copied += size;
    kept_files_add(fd);
}

static bool has_room(void)
{
    return kept_files_get(MOST_FILES - 1) < 0;
}

struct look {
    struct binaries *seen;
    int pid;
};

static bool look_at_line(void *context, char *line)
{
    const struct look *look = context;
    if (!text_ends_with(line, DELETED_MARK))
        return true;
    struct mapped_range range = mapped_range_parse(line);
    size_t known = look->seen->all.count;
    if (!range.is_executable || !has_room() || !binaries_find(look->seen, &range) ||
        look->seen->all.count == known)
        return true;
    struct binaries loaded = {0};
    int memory = proc_open(look->pid, 0, "mem");
    const struct binary *binary =
        binaries_load(&loaded, binaries_find(&loaded, &range), look->pid, memory, &range);
    if (binary && binary->stand_in)
        kept_files_add(binary->stand_in - 1);
    else if (binary)
        keep_copy(binary);
    if (memory >= 0)
        close(memory);
    binaries_deinit(&loaded);
    return true;
}

void rescue_from_process(struct binaries *seen, int pid)
{
    char path[PROC_PATH_SIZE];
    lines_read(proc_path(path, pid, 0, "maps"), look_at_line, &(struct look){seen, pid});
}

void rescue_loaded(const struct binaries *binaries)
{
    VECTOR_EACH(entry, &binaries->all) {
        const struct binary *binary = *entry;
        if (binary->is_loaded && !binary->is_vdso && !binary->stand_in && has_room() &&
            (binary->is_copy || binary_has_lost_its_name(binary)))
            keep_copy(binary);
    }
}
