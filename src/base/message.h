/* Messages and progress on stderr. Control characters and invalid UTF-8 are escaped. */
#pragma once

#include "base/error.h"

/* One line, after "stackfall: ". */
void message(const char *format, ...) PRINTF_LIKE(1);

/* Prints an indented line that continues the previous message. */
void message_more(const char *format, ...) PRINTF_LIKE(1);

void message_error(const struct error *error);

/* Shows what long work is doing, on one line that is redrawn. It appears only on a terminal, and
 * only once the work has taken a noticeable time, so it may be called freely. */
void progress(const char *format, ...) PRINTF_LIKE(1);

/* progress() without the initial delay. Call it before a step that may block. */
void progress_now(const char *format, ...) PRINTF_LIKE(1);

void progress_end(void);
