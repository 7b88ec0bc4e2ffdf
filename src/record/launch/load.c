#include "record/launch/load.h"

#include "base/alloc.h"
#include "base/builder.h"
#include "base/sys.h"
#include "base/text.h"

#define MOST_CPUS 1024
#define MOST_LINE 128
#define TICK_NS (10 * NS_PER_MS)
#define WORD_BITS (8 * sizeof(long))

enum column {
    COLUMN_IDLE = 3,
    COLUMN_WAITING,
    COLUMNS = 8
};

struct load load_read(void)
{
    struct load load = {0};
    unsigned long allowed[MOST_CPUS / WORD_BITS] = {0};
    syscall(SYS_sched_getaffinity, 0, sizeof allowed, allowed);
    AUTO_FREE char *text = alloc_zeroed(MOST_CPUS, MOST_LINE);
    sys_read_text("/proc/stat", text, (size_t)MOST_CPUS * MOST_LINE);
    for (const char *at = strchr(text, '\n'); at && text_starts_with(at, "\ncpu");
         at = strchr(at, '\n')) {
        at += strlen("\ncpu");
        uint64_t cpu = scan_number(&at, 10);
        if (cpu >= MOST_CPUS || !(allowed[cpu / WORD_BITS] >> cpu % WORD_BITS & 1))
            continue;
        load.cpus++;
        for (enum column column = 0; column < COLUMNS && *at == ' '; column++) {
            at++;
            bool is_idle = column == COLUMN_IDLE || column == COLUMN_WAITING;
            *(is_idle ? &load.idle : &load.busy) += scan_number(&at, 10);
        }
    }
    return load;
}

/* Each CPU's busy count may be a tick too high, so subtract one tick for each. */
unsigned load_of_others(struct load start, uint64_t own_ns)
{
    struct load now = load_read();
    int64_t busy = (int64_t)(now.busy - start.busy);
    int64_t all = busy + GREATER((int64_t)(now.idle - start.idle), 0);
    int64_t others = busy - (int64_t)(own_ns / TICK_NS + now.cpus);
    return now.cpus == start.cpus && others > 0 ? (unsigned)(100 * others / all) : 0;
}
