/* Puts each stack under a root that says which program, process or thread it is from. */
#pragma once

#include "analysis/profile.h"

enum root_kind {
    ROOT_NONE,
    ROOT_PROGRAM,
    ROOT_PROCESS,
    ROOT_THREAD,
    ROOT_KINDS
};

const char *root_kind_name(enum root_kind kind);

/* The caller frees the result. `thread` is 0 if it is not known. */
char *roots_name(const struct profile *profile, enum root_kind kind, uint32_t image,
                 uint32_t thread);

/* Like costs_weigh(), and with the same total. It replays the recording, which can fail. */
bool roots_weigh(struct profile *profile, enum metric_id metric, enum root_kind kind,
                 struct paths *paths, load_list *loads, struct error *error);
