#include "record/attach/binaries.h"

#include "journal/code_hash.h"
#include "record/attach/proc.h"

#include <elf.h>
#include <inttypes.h>
#include <link.h>
#include <signal.h>
#include <sys/auxv.h>

#define VDSO_PATH "[vdso]"
#define LARGEST_COPY (256UL << 20)
#define SMALL_FILE (16UL << 20)

static void unload(struct binary *binary)
{
    if (binary->is_loaded && (binary->is_copy || !binary->is_vdso))
        sys_unmap((void *)binary->image.data, binary->image.size);
    elf_image_deinit(&binary->image);
}

void binaries_release(struct binaries *binaries, const struct map *used)
{
    VECTOR_EACH(entry, &binaries->all) {
        struct binary *binary = *entry;
        if (!binary->is_loaded || binary->stand_in || map_get(used, binary->number, 0))
            continue;
        unload(binary);
        *binary = (struct binary){binary->number, binary->path, binary->path, binary->inode,
                                  binary->is_vdso};
    }
    memset(binaries->warm, 0, sizeof binaries->warm);
}

void binaries_deinit(struct binaries *binaries)
{
    VECTOR_EACH(entry, &binaries->all) {
        unload(*entry);
        free(*entry);
    }
    VECTOR_FREE(&binaries->all);
    string_pool_deinit(&binaries->paths);
    map_deinit(&binaries->index);
}

static struct binary *find(struct binaries *binaries, const char *path, uint64_t device,
                           uint64_t inode, bool wants_new)
{
    uint32_t name = string_pool_add(&binaries->paths, path);
    uint64_t place = (uint64_t)name << 32 ^ device >> 12 ^ (uint32_t)device;
    if (wants_new)
        map_remove(&binaries->index, place, inode);
    uint32_t number = map_intern(&binaries->index, place, inode, binaries->all.count + 1);
    if (number > binaries->all.count) {
        struct binary *binary = alloc_zeroed(1, sizeof *binary);
        binary->number = number;
        binary->known_as = binary->path = string_pool_text(&binaries->paths, name);
        binary->inode = inode;
        binary->is_vdso = !inode;
        *VECTOR_ADD(&binaries->all) = binary;
    }
    return binaries->all.items[number - 1];
}

/* Whether this is a 32-bit process under a 64-bit recorder: no other has its vDSO below 4 GB. */
static bool is_narrower_than_own(const struct mapped_range *vdso)
{
    return sizeof(void *) > sizeof(uint32_t) && vdso->start <= UINT32_MAX;
}

struct binary *binaries_find(struct binaries *binaries, const struct mapped_range *range)
{
    if (!range->inode && text_equals(range->path, VDSO_PATH))
        return find(binaries, range->path, is_narrower_than_own(range), 0, false);
    return range->inode && range->path[0] == '/'
               ? find(binaries, range->path, range->device, range->inode, false)
               : NULL;
}

static bool adopt_copy(struct binary *binary, uint8_t *data, size_t size)
{
    binary->is_copy = data && elf_image_parse(&binary->image, data, size);
    if (data && !binary->is_copy)
        sys_unmap(data, size);
    return binary->is_copy;
}

/* All processes of one ABI have the same vDSO, so use our own where the ABI matches. */
static bool load_vdso(struct binary *binary, int memory, const struct mapped_range *range)
{
    if (is_narrower_than_own(range)) {
        size_t size = (size_t)(range->end - range->start);
        uint8_t *data = sys_map_private(size);
        if (data)
            sys_read_all_at(memory, data, size, range->start);
        return adopt_copy(binary, data, size);
    }
    const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    return header &&
           elf_image_parse(&binary->image, header,
                           header->e_shoff + (size_t)header->e_shnum * header->e_shentsize);
}

/* Checks the inode first: the path may now name something unsafe to open, such as a device. */
static int open_if_same(const char *path, uint64_t inode)
{
    struct file_status status;
    if (!sys_stat(path, &status) || status.inode != inode || !status.size)
        return -1;
    return sys_open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
}

/* map_files always gives the very file that is mapped, but needs privilege. All paths but the last
 * need the process to be alive. */
static int open_file(const struct binary *binary, int pid, const struct mapped_range *range)
{
    AUTO_FREE char *mapped =
        alloc_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, range->start, range->end);
    AUTO_FREE char *in_root = alloc_printf("/proc/%d/root%s", pid, binary->path);
    char program[PROC_PATH_SIZE];
    const char *const ways[] = {mapped, in_root, proc_path(program, pid, 0, "exe"), binary->path};
    int fd = -1;
    for (size_t i = 0; i < COUNT_OF(ways) && fd < 0; i++)
        fd = open_if_same(ways[i], binary->inode);
    return fd;
}

static bool leads_to(const char *path, const struct binary *binary)
{
    struct file_status status;
    return sys_stat(path, &status) && memcmp(&status, &binary->status, sizeof status) == 0;
}

/* The kernel reports a library's resolved path. Prefer its soname symlink: that is the name that
 * the agent gives to frames, and it stays the same when the library is updated. */
static void prefer_link(struct binaries *binaries, struct binary *binary)
{
    const char *name = elf_image_soname(&binary->image);
    AUTO_FREE char *link = alloc_printf("%.*s%s", (int)(text_basename(binary->path) - binary->path),
                                        binary->path, name ? name : "");
    if (name && leads_to(link, binary))
        binary->known_as =
            string_pool_text(&binaries->paths, string_pool_add(&binaries->paths, link));
}

static void *map_file(const struct binaries *binaries, struct binary *binary, int fd)
{
    size_t size = (size_t)binary->status.size;
    binary->is_read = binaries->steady_device && binary->status.device != binaries->steady_device &&
                      size <= SMALL_FILE;
    void *data =
        binary->is_read ? sys_map_private(size) : mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data && binary->is_read)
        sys_read_all_at(fd, data, size, 0);
    return data == MAP_FAILED ? NULL : data;
}

static bool load_file(struct binaries *binaries, struct binary *binary, int fd)
{
    void *data = sys_fstat(fd, &binary->status) && binary->status.size <= SIZE_MAX
                     ? map_file(binaries, binary, fd)
                     : NULL;
    if (!data)
        return false;
    struct elf_image *image = &binary->image;
    if (!elf_image_parse(image, data, (size_t)binary->status.size)) {
        sys_unmap(data, image->size);
        return false;
    }
    const struct elf_segment *code = elf_image_segment(image, PT_LOAD, PF_X);
    if (!cursor_left(&image->build_id))
        binary->code_hash = code_hash_of_file(
            code_extent_of(code->offset, code->file_size, image->headers_size), fd);
    if (leads_to(binary->path, binary))
        prefer_link(binaries, binary);
    else
        binary->stand_in = 1 + (int)syscall(SYS_fcntl, fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    return true;
}

/* Rebuilds the file from the process's memory, with the read-only segments at their file offsets.
 * That is enough for unwinding, and the dynamic section gives the exported names. */
static bool load_copy(struct binary *binary, int memory, const struct mapped_range *range)
{
    _Alignas(8) uint8_t first[4096];
    uint64_t base = range->start - range->offset;
    struct elf_image headers;
    size_t size = 0;
    if (elf_image_parse(&headers, first, sys_read_all_at(memory, first, sizeof first, base)))
        VECTOR_EACH(segment, &headers.segments)
            if ((segment->type == PT_LOAD && !(segment->flags & PF_W)) ||
                segment->type == PT_DYNAMIC)
                size = (size_t)LESSER(GREATER(size, segment->offset + segment->file_size),
                                      LARGEST_COPY);
    uint8_t *data = size ? sys_map_private(size) : NULL;
    const struct elf_segment *lowest = elf_image_segment(&headers, PT_LOAD, 0);
    binary->copied_bias = data && lowest ? base - (lowest->address - lowest->offset) : 0;
    VECTOR_EACH(segment, &headers.segments)
        if (data && segment->type == PT_LOAD && segment->offset < size)
            sys_read_all_at(memory, data + segment->offset,
                            (size_t)LESSER(segment->file_size, size - segment->offset),
                            binary->copied_bias + segment->address);
    elf_image_deinit(&headers);
    return adopt_copy(binary, data, size);
}

bool binary_was_written_over(const struct binary *binary)
{
    struct file_status now;
    return binary->is_loaded && !binary->is_vdso && !binary->is_copy && !binary->stand_in &&
           sys_stat(binary->path, &now) && now.inode == binary->inode &&
           memcmp(&now, &binary->status, sizeof now) != 0;
}

bool binary_has_lost_its_name(const struct binary *binary)
{
    struct file_status now;
    return !sys_stat(binary->path, &now) || now.inode != binary->inode;
}

struct binary *binaries_load(struct binaries *binaries, struct binary *binary, int pid, int memory,
                             const struct mapped_range *range)
{
    if (binary_was_written_over(binary))
        binary = find(binaries, binary->path, range->device, binary->inode, false);
    if (binary_was_written_over(binary))
        binary = find(binaries, binary->path, range->device, binary->inode, true);
    if (binary->is_loaded)
        return binary;
    int fd = binary->is_vdso ? -1 : open_file(binary, pid, range);
    binary->is_loaded = binary->is_vdso ? load_vdso(binary, memory, range)
                        : fd >= 0       ? load_file(binaries, binary, fd)
                                        : load_copy(binary, memory, range);
    if (fd >= 0)
        sys_close(fd);
    const struct cursor *id = &binary->image.build_id;
    if (binary->is_loaded && cursor_left(id) && cursor_left(id) <= sizeof binary->build_id)
        memcpy(binary->build_id, id->at, binary->build_id_size = cursor_left(id));
    if (!binary->is_loaded)
        elf_image_deinit(&binary->image);
    return binary->is_loaded ? binary : NULL;
}

void binaries_cool(const struct binary *binary)
{
    if (!binary->is_vdso && !binary->is_copy && !binary->is_read)
        syscall(SYS_madvise, binary->image.data, binary->image.size, MADV_DONTNEED);
}

void binaries_touch(struct binaries *binaries, struct binary *binary)
{
    struct binary *moving = binary;
    for (size_t i = 0; i < WARM_BINARIES; i++) {
        struct binary *next = binaries->warm[i];
        binaries->warm[i] = moving;
        if (!next || next == binary)
            return;
        moving = next;
    }
    binaries_cool(moving);
}

static void on_bus_error(int number, siginfo_t *info, void *context)
{
    (void)context;
    uintptr_t page = (uintptr_t)getpagesize();
    if (info->si_code != BUS_ADRERR ||
        mmap((void *)((uintptr_t)info->si_addr & -page), page, PROT_READ | PROT_WRITE,
             MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
        signal(number, SIG_DFL);
}

void binaries_survive_truncation(void)
{
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO},
              NULL);
}

static bool is_called(const struct binary *binary, const char *prefix)
{
    return text_starts_with(text_basename(binary->path), prefix);
}

/* glibc's loader counts, since its entry code runs constructors. musl's, which is also its C
 * library, does not. */
bool binary_starts_process(const struct binary *binary)
{
    if (is_called(binary, "ld-") || is_called(binary, "ld.so"))
        return !is_called(binary, "ld-musl");
    return binary->image.type == ET_EXEC ||
           (!binary->is_vdso && !strstr(text_basename(binary->path), ".so"));
}

bool binary_has_libc(const struct binary *binary)
{
    return is_called(binary, "libc.so") || is_called(binary, "libc-2") ||
           (binary->is_loaded && !binary->image.go.data &&
            !strstr(text_basename(binary->path), ".so") && !binary->is_vdso &&
            !elf_image_segment(&binary->image, PT_INTERP, 0));
}

bool binary_stays(const struct binary *binary)
{
    return binary->is_vdso || binary->image.type == ET_EXEC || is_called(binary, "ld-") ||
           is_called(binary, "ld.so") || is_called(binary, "libc.so") ||
           (binary_starts_process(binary) && elf_image_segment(&binary->image, PT_INTERP, 0));
}
