/* The part of a C library that the board's command uses, against glibc's headers.
 *
 * It is used with Debian's cross compilers; any other toolchain brings its own C library. Static
 * glibc would make the command 890 KB, against 260 KB with this. musl would be small enough, at
 * 316 KB, but neither Debian nor conda-forge has it for big-endian MIPS, and Debian's for mipsel
 * needs an FPU, or the kernel's emulation of one, in every printf.
 *
 * It has no locale, no floating point and no buffers. It has room for a second thread, but only one
 * thread at a time may allocate. A function that is missing here shows as a link error. */
#pragma once

/* Gets the stack as the kernel made it. */
_Noreturn void bare_start(long *stack);
