#include "journal/budget.h"

#include "base/sys.h"

#define SHARES_OF_DISK 4
/* statfs is a round trip on a network file system. So once the recording has this many blocks, the
 * free space is checked only once per this many. */
#define BLOCKS_BETWEEN_LOOKS 256

/* Returns UINT64_MAX if the file system does not say. */
static uint64_t free_bytes(const char *path)
{
    struct statfs status = {0};
    if (KERNEL_STATFS(path, &status) != 0 || !status.f_blocks)
        return UINT64_MAX;
    return status.f_bavail * (uint64_t)(status.f_frsize ? status.f_frsize : status.f_bsize);
}

void budget_begin(struct journal_header *holder, const char *directory, uint64_t max_bytes)
{
    uint64_t room = max_bytes ? UINT64_MAX : free_bytes(directory);
    holder->all_blocks = holder->blocks;
    holder->max_bytes = max_bytes;
    if (room == UINT64_MAX)
        return;
    /* The cap keeps the count of blocks within 32 bits. */
    room = LESSER(room / SHARES_OF_DISK, (uint64_t)INT32_MAX * JOURNAL_ALIGNMENT);
    holder->max_bytes = GREATER(room / GREATER(holder->ranks, 1), 1);
    holder->flags |= JOURNAL_DISK_BUDGET;
}

/* Whether the recording now exceeds its share of the space that the program has left free. */
static bool crowds_disk(const struct journal_header *holder, const char *path, uint32_t before,
                        uint32_t after)
{
    if (after > BLOCKS_BETWEEN_LOOKS &&
        before / BLOCKS_BETWEEN_LOOKS == after / BLOCKS_BETWEEN_LOOKS)
        return false;
    uint64_t used = (uint64_t)after * JOURNAL_ALIGNMENT * GREATER(holder->ranks, 1);
    return free_bytes(path) < used * (SHARES_OF_DISK - 1);
}

enum journal_stop budget_take(struct journal_header *holder, const char *path, size_t size)
{
    if (!holder || !holder->max_bytes)
        return STOP_NONE;
    uint32_t before = __atomic_fetch_add(&holder->all_blocks, blocks_in(size), __ATOMIC_RELAXED);
    uint32_t after = before + blocks_in(size);
    bool is_of_disk = holder->flags & JOURNAL_DISK_BUDGET;
    if ((uint64_t)after * JOURNAL_ALIGNMENT <= holder->max_bytes &&
        !(is_of_disk && crowds_disk(holder, path, before, after)))
        return STOP_NONE;
    budget_give_back(holder, size);
    return is_of_disk ? STOP_DISK : STOP_SIZE;
}

enum journal_stop budget_take_file(struct journal_header *holder, const char *path, size_t size)
{
    struct statfs status = {0};
    if (holder && holder->flags & JOURNAL_DISK_BUDGET && KERNEL_STATFS(path, &status) == 0 &&
        status.f_files) {
        uint64_t files = __atomic_add_fetch(&holder->all_journals, 1, __ATOMIC_RELAXED);
        if (status.f_ffree < files * GREATER(holder->ranks, 1) * (SHARES_OF_DISK - 1))
            return STOP_DISK;
    }
    return budget_take(holder, path, size);
}

void budget_give_back(struct journal_header *holder, size_t size)
{
    if (holder && holder->max_bytes)
        __atomic_sub_fetch(&holder->all_blocks, blocks_in(size), __ATOMIC_RELAXED);
}
