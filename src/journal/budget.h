/* The limit on a recording's size, which its journals share through one header: the launcher's, or
 * without a launcher the first process's. Every function here is signal-safe, and may change errno.
 *
 * Unless the user sets a limit, it is a quarter of the free space. Sealing writes a copy before it
 * removes the original, so the two together stay within half. */
#pragma once

#include "journal/format.h"

#include <stddef.h>

/* Sets up the budget of the recording in `directory`, and stores it in `holder`. `max_bytes` is the
 * user's limit, or 0. Each of a job's `holder->ranks` ranks gets an equal share of the disk. */
void budget_begin(struct journal_header *holder, const char *directory, uint64_t max_bytes);

/* Charges `size` bytes to the budget. Returns STOP_NONE, or the reason for refusing. `path` is any
 * path on the recording's file system. `holder` may be NULL, here and below. */
enum journal_stop budget_take(struct journal_header *holder, const char *path, size_t size);

/* budget_take() for a new journal. It also limits the recording's share of the free inodes. */
enum journal_stop budget_take_file(struct journal_header *holder, const char *path, size_t size);
void budget_give_back(struct journal_header *holder, size_t size);
