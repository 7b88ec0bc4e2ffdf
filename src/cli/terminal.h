/* Full-screen terminal output, and input of single keys. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KEY_NONE 0
#define KEY_QUIT 'q' /* also for Ctrl-C, a termination signal, or a closed terminal */

/* Switches to the alternate screen until terminal_leave(). */
void terminal_enter(void);
void terminal_leave(void);

size_t terminal_lines(void);

/* Replaces the screen with as much of the text as fits, and `footer` in its last line. */
void terminal_draw(const char *text, const char *footer);

/* Waits up to `ns` for a key. Returns KEY_NONE on a timeout, a resize, or after Ctrl-Z. */
int terminal_wait(uint64_t ns);
