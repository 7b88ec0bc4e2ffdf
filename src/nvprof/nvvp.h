/* nvprof's own files, which are SQLite databases of CUPTI's records. */
#pragma once

#include "model/event.h"

#define NVVP_PREFIX "CUPTI_ACTIVITY_KIND_"
#define NVVP_VERSION 26
#define NVVP_THREAD_ID_BYTES 12 /* little-endian: the process in 4, and the thread in 8 */

enum nvvp_marker_flag {
    NVVP_MARK = 1 << 0,
    NVVP_RANGE_START = 1 << 1,
    NVVP_RANGE_END = 1 << 2,
};

/* Which of a row's columns holds a member of an event. */
struct nvvp_column {
    const char *name;
    size_t offset; /* of a uint64_t, within the struct for the table's kind of event */
};

struct nvvp_table {
    const char *name; /* without NVVP_PREFIX */
    enum event_kind event;
    enum activity_kind activity;
    const struct nvvp_column *columns; /* ends with one that has no name */
};

/* The tables whose rows are activities, paging or devices. */
enum nvvp_table_index {
    NVVP_DEVICES,
    NVVP_COPIES,
    NVVP_FILLS,
    NVVP_SERIAL_KERNELS,
    NVVP_KERNELS,
    NVVP_PEER_COPIES,
    NVVP_PAGING,
    NVVP_TABLES,
};

extern const struct nvvp_table nvvp_tables[NVVP_TABLES];

/* Whether it is an SQLite database, or one of the Visual Profiler's XML files of the same suffix.
 */
bool nvvp_is_database(const char *path);

/* As recording_open(). Its events come a table at a time, and only ranges in order of time. */
bool nvvp_open(struct recording *recording, const char *path, struct error *error);

/* Which part of an object's ID is its own number. A thread comes after its process, a context after
 * its device, and a stream after both. */
static inline size_t nvvp_part_of(uint64_t object)
{
    return object == LABEL_QUEUE ? 2 : object == LABEL_THREAD || object == LABEL_CONTEXT;
}
