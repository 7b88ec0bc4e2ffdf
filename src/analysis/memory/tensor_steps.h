/* Finds the sites whose tensors grow with each step of the program's loop.
 *
 * A site also holds more and more within one call of a model, whose layers share a stack, or of an
 * optimiser that sets up its state. So a site's next step begins only after the program has left
 * that call, and made a tensor somewhere else. A zeroed watch is empty. */
#pragma once

#include "analysis/memory/growth.h"
#include "store/recording.h"

struct tensor_steps {
    VECTOR(struct stepping_site) sites; /* as in the growth watch */
    VECTOR(struct thread_visit) threads;
    uint64_t visits;
};

void tensor_steps_deinit(struct tensor_steps *steps);

/* Call before the growth watch learns of the new tensor. */
void tensor_steps_observe(struct tensor_steps *steps, const struct recording *recording,
                          const struct growth_watch *watch, uint32_t site, uint32_t thread);

/* Returns for how many steps the site has been growing, or 0. If the program `was_cut_short`, by a
 * kill or a lack of memory, less evidence is needed. */
uint64_t tensor_steps_of_growth(const struct tensor_steps *steps, const struct recording *recording,
                                const struct growth_watch *watch, uint32_t site,
                                bool was_cut_short);
