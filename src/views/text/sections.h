/* The parts of the text report. Each prints nothing if it has nothing to say. */
#pragma once

#include "analysis/profile.h"
#include "views/terminal/table.h"

void text_report(const struct page *page, struct profile *profile, bool after_launch);

void text_endings(const struct page *page, struct profile *profile);
void text_ending(const struct page *page, struct profile *profile, const struct process *process);

/* Returns the process whose ending was printed, or NULL. */
const struct process *text_job_ending(const struct page *page, struct profile *profile);
void text_imbalances(const struct page *page, struct profile *profile);
void text_rank_tables(const struct page *page, struct profile *profile);

void text_gpu_unfinished(const struct page *page, struct profile *profile);
void text_gpu_findings(const struct page *page, struct profile *profile);
void text_cuda_tables(const struct page *page, struct profile *profile);
void text_gpu_summary(const struct page *page, struct profile *profile);
void text_gpu_tables(const struct page *page, struct profile *profile);
void text_cpu_summary(const struct page *page, struct profile *profile);
void text_cpu_tables(const struct page *page, struct profile *profile);
void text_other_metrics(const struct page *page, const struct profile *profile);
void text_cost_table(const struct page *page, const struct call_tree *tree, enum metric_id metric,
                     size_t rows);
void text_call_tree(const struct page *page, const struct call_tree *tree);

/* text_leaks(): failed allocations, leaks, misuse. text_memory(): the rest. `brief`: fewer rows. */
void text_leaks(const struct page *page, struct profile *profile, bool brief);
void text_leaks_headline(const struct page *page, const struct profile *profile);
void text_growth(const struct page *page, struct profile *profile, const struct growth *growth);
void text_shortages(const struct page *page, struct profile *profile);
void text_memory(const struct page *page, struct profile *profile, bool brief);

void text_heap_summary(const struct page *page, struct profile *profile);
void text_heap_owners(const struct page *page, struct profile *profile, size_t most);
void text_heap_tables(const struct page *page, struct profile *profile, size_t most);

/* Prints the function that called the allocator, unless that is the site already shown. */
void text_heap_caller(const struct page *page, struct profile *profile, uint32_t stack);

/* These print one leak or misuse in full. */
void text_leak(const struct page *page, struct profile *profile, const struct leak *leak);
void text_misuse(const struct page *page, struct profile *profile, const struct misuse *misuse);

void text_stack(const struct page *page, const struct frames *frames, const frame_list *list);

/* Prints a few frames of a GPU call's or allocation's stack, from the program's own code up. */
void text_stack_from_site(const struct page *page, struct profile *profile, uint32_t stack);

/* The caller frees the strings that the following functions return. */

char *text_finding(struct profile *profile, const struct finding *finding);

/* NULL if the ranks are about even. */
char *text_imbalance(const struct profile *profile, const struct spread *spread);

/* "rank 3" within a job, or else "process 7". */
char *text_process(const struct profile *profile, uint32_t image);

/* "Most memory allocated at once: ...". */
char *text_peak(const struct profile *profile, const struct peak *peak);

/* "7", or "13 (upload)" if the program has named it. */
char *text_stream(const struct profile *profile, uint32_t image, uint64_t stream);

/* "Class.method [case]", "Class (class set-up or tear-down)" or "". */
char *text_test(const struct profile *profile, uint32_t test);

/* Like text_test(), without the package or directory, for a table. */
char *text_short_test(const struct profile *profile, uint32_t test);

/* " in test Class.method, process 7". The process is named only if there are several. */
char *text_whereabouts(const struct profile *profile, uint32_t image, uint32_t test);

/* "3 cl_mem, 192 MiB". */
char *text_amount(const struct profile *profile, const struct share *share);

/* "exit 0", "SIGKILL", "running" and so on. */
struct figure text_ending_word(const struct process *process);

static inline struct figure text_cost(enum metric_id metric, uint64_t weight)
{
    return metric_is_time(metric) ? figure_time(weight) : figure_bytes(weight);
}
