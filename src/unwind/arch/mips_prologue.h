/* Works out the frame of a function that never returns, from its prologue. */
#pragma once

#include "unwind/arch/mips_state.h"

/* Where the register of the function's caller is, if the code run so far has saved it; or NULL. */
const struct mips_slot *mips_saved_slot(const struct mips_state *state, unsigned number);

/* Takes a state that stands at a call or jump table to where its function would return, by running
 * an epilogue that is made from the prologue. */
bool mips_undo_prologue(const struct mips_code *code, struct mips_state *state, bool has_lost_s8);
