/* Reads the events of one image, with its streams merged in order of time. Ordered events come
 * strictly by their sequence numbers. */
#pragma once

#include "store/recording.h"

#define REPLAY_BATCH 64

/* Fields are those of format.h, but strings and stacks are the recording's IDs. For a sample,
 * SAMPLE_CALLERS is its whole stack, leaf included, and SAMPLE_WEIGHT is never left out. */
struct event {
    enum record_kind kind;
    uint32_t image;
    uint32_t thread;
    bool paused;      /* the program had asked to be left alone */
    uint16_t batch;   /* if not 0, this many events lie side by side from here, and will follow */
    uint64_t time_ns; /* since the recording's start */
    uint64_t fields[JOURNAL_MAX_FIELDS];
};

/* When something began that was reported `age` later: see ACTIVITY_AGE. */
static inline uint64_t event_start(const struct event *event, unsigned age_field)
{
    uint64_t start_ns = event->time_ns - (uint64_t)zigzag_decode(event->fields[age_field]);
    return (int64_t)start_ns > 0 ? start_ns : 0;
}

typedef void event_visitor(void *context, const struct event *event);

/* The first replay also refreshes the image's entry, and later ones of a growing journal stop where
 * it did. Damage ends a stream early and is noted there; it is no error. `visit` may be NULL, to
 * learn only the image's threads, modules and places. */
bool replay_image(struct recording *recording, size_t image, event_visitor *visit, void *context,
                  struct error *error);

/* The same in steps, for a journal that grows: each step gives what is new, and refreshes the
 * entry. `*replay` is NULL at first, and needs replay_end() in any case. */
struct replay;
bool replay_step(struct replay **replay, struct recording *recording, size_t image,
                 event_visitor *visit, void *context, struct error *error);
void replay_end(struct replay *replay);
