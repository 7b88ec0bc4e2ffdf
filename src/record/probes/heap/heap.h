/* Between the library that stands in front of the allocator, and the agent. It is a library of its
 * own so that a program which is not asked about its heap runs without any hook. */
#pragma once

#include "journal/format.h"

#include <stddef.h>

/* It knows the loader's blocks by their caller. Behind a hook, it would report them as leaks. */
#define LEAK_SANITIZER_SYMBOL "__lsan_do_leak_check"
#define HEAP_START_SYMBOL "stackfall_heap_start"

/* The bytes that one sample stands for. */
#define HEAP_SAMPLE_INTERVAL (128 * 1024UL)

/* These preserve errno. Addresses are reused at once: tell of a release before the real call, and
 * of an allocation after it. */
struct heap_recorder {
    bool is_sampled;
    /* `weight` is 0 for a block that stands for itself. Returns whether it was recorded. */
    bool (*allocate)(const void *block, size_t size, size_t weight, const void *caller);
    void (*release)(const void *block, enum record_kind kind);
    /* `moved` is the block of a realloc, which stays as it was; or NULL. */
    void (*fail)(const char *function, size_t size, const void *moved);
    void *(*map)(size_t size);
    uint64_t seed; /* differs between processes */
};

/* Also for a forked child. */
typedef void heap_start_hook(const struct heap_recorder *recorder);

/* In the agent. */
void heap_start(char **environment);
