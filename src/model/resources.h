/* The kinds of resource that the ledger follows. A row says how one is named, counted and judged.
 * The bytes of one kind add up to a level and a peak; those of different kinds do not. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum resource {
    ON_GPU, /* a GPU runtime's memory and objects */
    ON_HEAP,
    RESOURCES
};

struct resource_rules {
    const char *key;   /* in JSON and SQL */
    const char *title; /* of its curve in a timeline */
    const char *noun;  /* within a sentence */
    /* Its objects are plain blocks, with an address and a size, and there may be millions. Other
     * objects have reference counts and may keep each other alive. */
    bool has_blocks;
    unsigned least_watched;   /* objects that a stack must hold before its growth is followed */
    unsigned notable_percent; /* of the peak, that growth must reach to be reported */
    size_t most_holders;      /* that a peak or a shortage lists */
    unsigned object_cost;     /* in bytes, added to its size when leaks are ranked */
    bool is_freed_by_exec;    /* no program frees it before an exec, so that is no leak */
};

extern const struct resource_rules resources[RESOURCES];

#define RESOURCES_EACH(resource) \
    for (enum resource resource = 0; (resource) < RESOURCES; (resource)++)
