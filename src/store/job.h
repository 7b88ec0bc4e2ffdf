/* Lets the recorders of one job share a recording, on any hosts and with no coordinator. */
#pragma once

#include "journal/rank.h"
#include "store/directory.h"

/* A zeroed struct means no job. */
struct job {
    uint64_t key;
    uint64_t restart_key; /* the key after torchrun restarts the workers, or 0 */
    struct rank rank;
    bool may_recur; /* a later job can have the same key */
};

/* Identifies the job that this process belongs to. `id` is the value of --job, or NULL. */
struct job job_identify(char *const *environment, const char *id);

/* The job's first recorder calls directory_create(). The others use the recording that it made. */
bool job_join(const struct job *job, const char *path, enum existing_recording existing,
              struct error *error);
