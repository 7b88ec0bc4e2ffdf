/* The watched processes: finds new ones, and decides which of their threads need a look. */
#pragma once

#include "record/wait/watched.h"

void family_begin(struct observer *observer, const id_vector *pids, bool are_new);
void family_look(struct observer *observer);

/* Ends every thread's state, since the recording is over. */
void family_leave(struct observer *observer);
void family_deinit(struct observer *observer);
