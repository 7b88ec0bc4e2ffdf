/* Takes the interpreter's own C frames out of stacks that have Python frames. Their cost then goes
 * to the line of Python that caused it. */
#pragma once

#include "store/recording.h"

/* Both return a stack of the recording. */
uint32_t folding_apply(struct recording *recording, uint32_t stack);

/* Keeps all that the innermost Python frame has called, as the stack of a crash must. */
uint32_t folding_keep_leaves(struct recording *recording, uint32_t stack);
