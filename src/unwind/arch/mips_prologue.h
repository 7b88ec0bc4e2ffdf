/* Works out the frame of a function that never returns, from its prologue. */
#pragma once

#include "unwind/arch/mips_state.h"

/* Returns the slot where the code run so far saved the caller's register `number`, or NULL. */
const struct mips_slot *mips_saved_slot(const struct mips_state *state, unsigned number);

/* Advances `state` from a call or a jump table to the function's return, by running an epilogue
 * derived from the prologue. `has_lost_s8` says that the walk does not know s8's value. */
bool mips_undo_prologue(const struct mips_code *code, struct mips_state *state, bool has_lost_s8);
