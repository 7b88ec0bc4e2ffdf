/* The interface between the agent and the library of allocator hooks. The hooks are a separate
 * library so that a program runs without them unless its heap is being profiled. */
#pragma once

#include "journal/format.h"

#include <stddef.h>

/* LeakSanitizer recognises the dynamic loader's blocks by the caller of malloc. Our hooks would
 * hide that caller, so it would report those blocks as leaks. */
#define LEAK_SANITIZER_SYMBOL "__lsan_do_leak_check"
#define HEAP_START_SYMBOL "stackfall_heap_start"

/* The bytes that one sample stands for. */
#define HEAP_SAMPLE_INTERVAL (128 * 1024UL)

/* These preserve errno. Another thread can reuse an address at once, so report a release before the
 * real call, and an allocation after it. */
struct heap_recorder {
    bool is_sampled;
    /* `weight` is the bytes that a sample represents, or 0 for `size`. True if it was recorded. */
    bool (*allocate)(const void *block, size_t size, size_t weight, const void *caller);
    void (*release)(const void *block, enum record_kind kind);
    /* For a failed realloc, `moved` is the original block, which stays valid; otherwise NULL. */
    void (*fail)(const char *function, size_t size, const void *moved);
    void *(*map)(size_t size);
    uint64_t seed; /* differs between processes */
};

/* Starts the hooks. Called again in a forked child. */
typedef void heap_start_hook(const struct heap_recorder *recorder);

/* Defined in the agent, not in the library of hooks. */
void heap_start(char **environment);
