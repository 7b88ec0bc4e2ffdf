/* Reads the events of one image, with its streams merged in order of time. Ordered events come
 * strictly by their sequence numbers. */
#pragma once

#include "store/recording.h"

#define REPLAY_BATCH 64

/* A record whose strings and stacks are the recording's IDs; model/event.h gives it a type. For a
 * sample, SAMPLE_CALLERS is the whole stack, leaf included, and SAMPLE_WEIGHT is never left out. */
struct raw_event {
    enum record_kind kind;
    uint32_t image;
    uint32_t thread;
    bool paused;                         /* the program had called stackfall_pause() */
    uint64_t time_ns;                    /* since the recording's start */
    uint64_t fields[JOURNAL_MAX_FIELDS]; /* for an ordered event, only RESOURCE_FIELDS are set */
};

typedef void batch_visitor(void *context, const struct raw_event *batch, size_t count);

/* The first replay also refreshes the image's entry, and later ones of a growing journal stop where
 * it did. Damage ends a stream early and is noted there; it is no error. `visit` may be NULL, to
 * learn only the image's threads, modules and places. */
bool replay_image(struct recording *recording, size_t image, batch_visitor *visit, void *context,
                  struct error *error);

/* The same in steps, for a journal that grows: each step gives what is new, and refreshes the
 * entry. `*replay` is NULL at first, and needs replay_end() in any case. */
struct replay;
bool replay_step(struct replay **replay, struct recording *recording, size_t image,
                 batch_visitor *visit, void *context, struct error *error);
void replay_end(struct replay *replay);
