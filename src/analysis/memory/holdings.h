/* The objects of one image, and what ties them together. Memory follows the objects that exist,
 * plus a fixed number of those that are gone. A zeroed table is empty.
 *
 * Objects and links are known by their indices, from 1. */
#pragma once

#include "base/map.h"
#include "base/vector.h"

#include <stdbool.h>

#define HOLDINGS_REMEMBERED 32768
#define MOST_DEVICES 32

struct holding {
    uint64_t handle;
    uint64_t bytes;
    uint64_t time_ns;
    uint64_t sequence;         /* of its acquire; 0 for an unused entry */
    uint64_t earlier_sequence; /* with the next two: the last object that had this handle */
    uint32_t earlier_origin;
    uint32_t earlier_release;
    uint32_t origin;
    uint32_t detail;
    uint32_t parent;
    uint32_t references; /* the program's */
    uint32_t dependents;
    uint32_t resident;  /* a bit for each device */
    uint32_t shortages; /* a bit for each at which it held memory */
    uint32_t release;   /* the stack that took its last reference */
    uint32_t blamed;    /* at the end: 1 + the test because of which it still exists, or 0 */
    uint32_t links;
    uint32_t older; /* among those that are gone, or the unused */
    uint32_t newer;
    bool retained;  /* since it last had no reference */
    bool revived;   /* it has been without one */
    bool refusable; /* its last release took a reference, and the runtime may yet refuse it */
    bool replaced;  /* its handle now belongs to another */
};

enum link_kind {
    LINK_RETAIN,  /* key: a stack and a test */
    LINK_RELEASE, /* likewise */
    LINK_MAPPING, /* key: an address */
};

struct link {
    enum link_kind kind;
    uint32_t previous;
    uint32_t next;
    uint32_t stack;
    uint32_t test;
    uint64_t key;
    uint64_t count;
};

struct holdings {
    VECTOR(struct holding) objects; /* entry 0 heads the ring of those that are gone */
    VECTOR(struct link) links;
    struct map by_handle;
    struct map link_index;
    uint32_t unused_object;
    uint32_t unused_link;
    size_t gone;
};

void holdings_deinit(struct holdings *holdings);

/* Also finds an object that is gone. Returns 0 for none. */
uint32_t holdings_find(const struct holdings *holdings, uint64_t handle);

/* Returns an object with only its handle and its forerunner set. Any other object with that handle
 * must be gone, or have been displaced. */
uint32_t holdings_add(struct holdings *holdings, uint64_t handle);

/* Takes the handle away from an object that is not gone. */
void holdings_displace(struct holdings *holdings, uint32_t object);

/* An object has just gone, and has no links; or has come back. */
void holdings_bury(struct holdings *holdings, uint32_t object);
void holdings_revive(struct holdings *holdings, uint32_t object);

/* The first adds one to a link's count, and makes it if need be. The pointer lasts until the next.
 */
struct link *holdings_link(struct holdings *holdings, uint32_t object, enum link_kind kind,
                           uint64_t key);
uint32_t holdings_find_link(const struct holdings *holdings, uint32_t object, enum link_kind kind,
                            uint64_t key);
void holdings_unlink(struct holdings *holdings, uint32_t object, uint32_t link);

static inline bool holding_exists(const struct holding *object)
{
    return object->references || object->dependents;
}
