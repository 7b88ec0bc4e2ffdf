/* Reads a process's rank in a parallel job from the job launcher's variables. Signal-safe. */
#pragma once

#include "base/builder.h"
#include "base/macros.h"

#define MOST_RANKS (1U << 24)

/* Zeroed for a process outside any job. */
struct rank {
    uint32_t number; /* from 0 */
    uint32_t count;
};

/* The names of one launcher's variables. */
struct job_variables {
    const char *number;
    const char *count;
    const char *id[2];
    const char *unique; /* if this variable is set, no later job has the same ID */
};

static inline const char *job_variable(char *const *environment, const char *name)
{
    for (; name && environment && *environment; environment++) {
        const char *rest = *environment;
        const char *wanted = name;
        for (; *wanted && *wanted == *rest; wanted++)
            rest++;
        if (!*wanted && *rest == '=')
            return rest + 1;
    }
    return NULL;
}

/* Returns MOST_RANKS if the variable is unset, or is not a number below that. */
static inline uint32_t job_number(char *const *environment, const char *name)
{
    const char *text = job_variable(environment, name);
    uint64_t number = text && *text ? scan_number(&text, 10) : MOST_RANKS;
    return text && !*text && number < MOST_RANKS ? (uint32_t)number : MOST_RANKS;
}

/* Returns the variables of the innermost launcher that has started several ranks, or NULL. For
 * Slurm the step's task count is used, since a batch script has a rank too, but no step. */
static inline const struct job_variables *rank_find(char *const *environment, struct rank *rank)
{
    static const struct job_variables launchers[] = {
        {"RANK", "WORLD_SIZE", {"MASTER_PORT", "TORCHELASTIC_RUN_ID"}},
        {"OMPI_COMM_WORLD_RANK",
         "OMPI_COMM_WORLD_SIZE",
         {"PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"},
         "OMPI_MCA_orte_precondition_transports"},
        {"PMI_RANK", "PMI_SIZE", {"SLURM_JOB_ID", "SLURM_STEP_ID"}},
        {"SLURM_PROCID",
         "SLURM_STEP_NUM_TASKS",
         {"SLURM_JOB_ID", "SLURM_STEP_ID"},
         "SLURM_STEP_ID"},
    };
    for (size_t i = 0; i < COUNT_OF(launchers); i++) {
        *rank = (struct rank){job_number(environment, launchers[i].number),
                              job_number(environment, launchers[i].count)};
        if (rank->number < rank->count && rank->count > 1 && rank->count < MOST_RANKS)
            return &launchers[i];
    }
    *rank = (struct rank){0};
    return NULL;
}
