/* The part of a C library that the board's command uses, against glibc's headers.
 *
 * Static glibc brings 650 KB of locales, character sets and loader with it, whatever is called.
 * This is used in its place for Debian's cross compilers; any other toolchain brings its own. It
 * has no locale, no floating point and no buffers, and room for one more thread, of which only one
 * at a time may allocate. A function that is missing here shows when the command is linked. */
#pragma once

/* Gets the stack as the kernel made it. */
_Noreturn void bare_start(long *stack);
