/* One ledger for every kind of resource. It reads an image's resource events in order, and counts
 * the program's references itself: a driver's counts include its own. */
#pragma once

#include "profile/growth.h"
#include "profile/holdings.h"
#include "profile/sites.h"
#include "profile/tests.h"

/* The objects that one stack made in one test. */
struct origin {
    struct share existing;
    bool selected; /* made within the filter */
    uint32_t site; /* in the growth watch */
    uint32_t leak; /* at the end: 1 + its index among the leaks, or 0 */
    /* `existing` as it was at the peak, saved at its first change after that. */
    uint64_t peak_number;
    uint64_t count_at_peak;
    uint64_t bytes_at_peak;
};

struct ledger {
    struct recording *recording;
    struct sites sites;
    struct tests tests;
    struct verdicts verdicts;
    struct map misuse_index;

    /* Of the image that is being read. */
    uint32_t image;
    struct holdings holdings;
    VECTOR(struct origin) origins; /* entry 0 is unused */
    struct map origin_index;
    struct growth_watch growth;
    struct map device_names;
    size_t first_shortage;
    uint64_t bytes;
    uint64_t peak_bytes;
    uint64_t peak_ns;
    uint64_t peak_number;
};

void ledger_init(struct ledger *ledger, struct recording *recording);
void ledger_deinit(struct ledger *ledger);

/* Takes any event. What is not `selected` is followed, but gives no verdict. */
void ledger_observe(struct ledger *ledger, const struct event *event, bool selected);

/* After an image's last event: adds what is left to the verdicts, and forgets the rest. */
void ledger_end_image(struct ledger *ledger);

/* Between the ledger's own files. */

void ledger_record_shortage(struct ledger *ledger, const struct event *event);
void ledger_conclude_shortages(struct ledger *ledger);
void ledger_conclude_leaks(struct ledger *ledger);

static inline struct origin *ledger_origin(const struct ledger *ledger,
                                           const struct holding *object)
{
    return &ledger->origins.items[object->origin];
}

/* One object, as a share of its origin. */
static inline struct share ledger_share(const struct ledger *ledger, const struct holding *object)
{
    struct share share = ledger_origin(ledger, object)->existing;
    share.count = 1;
    share.bytes = object->bytes;
    return share;
}
