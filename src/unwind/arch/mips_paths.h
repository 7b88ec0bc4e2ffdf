/* Explores the control flow paths from an instruction, with a bound on the work. */
#pragma once

#include "unwind/arch/mips_state.h"

enum path_verdict {
    PATH_GO_ON,
    PATH_ABANDON,
    PATH_FOUND, /* ends the search */
};

/* Called for each call and each indirect jump. `state` is the state after its delay slot, and
 * `through` is the value that its register had before the slot. */
typedef enum path_verdict path_judge(void *context, const struct mips_state *state,
                                     const struct mips_instruction *instruction,
                                     struct mips_value through);

struct mips_goal {
    path_judge *judge;
    void *context;
    bool keeps_frame; /* abandon a path at an epilogue */
    struct mips_jumps known_jumps;
};

/* Returns whether the judge has found what it wanted. */
bool mips_follow_paths(const struct mips_code *code, const struct mips_state *start,
                       const struct mips_goal *goal);
