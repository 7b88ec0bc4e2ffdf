/* Stands between the program and its signal dispositions, which read back as it set them.
 *
 * A signal that would kill the program by default gets the crash handler. The program's own
 * handler for a fault gets a relay with the same flags and mask, which notes the fault and then
 * jumps to it. Every function here is signal-safe. */
#pragma once

/* May be called again, to take in what has been installed past the wrappers. */
void dispositions_start(void);
void dispositions_forked(void);

/* From now on no sample interrupts a handler that runs on an alternate stack: the program has
 * installed one that would not hold both. */
void dispositions_keep_samples_off_handlers(void);
