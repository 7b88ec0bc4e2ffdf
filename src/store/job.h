/* Lets the recorders of one job share a recording, on any hosts and with no coordinator. */
#pragma once

#include "journal/rank.h"
#include "store/directory.h"

/* A zeroed one is no job. */
struct job {
    uint64_t key;
    uint64_t restart_key; /* that its workers have once they are started again, or 0 */
    struct rank rank;
    bool may_recur; /* a later job can have the same key */
};

/* The job that this process is part of. `id` is the user's own name for it, or NULL. */
struct job job_identify(char *const *environment, const char *id);

/* As directory_create() for the first of a job's recorders. The others find the recording made. */
bool job_join(const struct job *job, const char *path, enum existing_recording existing,
              struct error *error);
