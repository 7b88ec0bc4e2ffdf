/* The terminal's whole screen, and single keys. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KEY_NONE 0
#define KEY_QUIT 'q' /* also Ctrl-C, a signal to end, and a terminal that has gone */

/* Until terminal_leave(), what was on the screen is put aside. */
void terminal_enter(void);
void terminal_leave(void);

size_t terminal_lines(void);

/* Replaces the screen with as much of the text as fits, and `footer` in its last line. */
void terminal_draw(const char *text, const char *footer);

/* Returns a key; or KEY_NONE after that time, once the screen has another size, or after Ctrl-Z. */
int terminal_wait(uint64_t ns);
