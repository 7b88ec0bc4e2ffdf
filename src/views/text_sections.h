/* The parts of the text report. Each prints nothing if it has nothing to say. */
#pragma once

#include "profile/profile.h"
#include "views/page.h"

void text_endings(const struct page *page, struct profile *profile);
void text_gpu_summary(const struct page *page, struct profile *profile);
void text_gpu_tables(const struct page *page, struct profile *profile);
void text_cpu_summary(const struct page *page, struct profile *profile);
void text_cpu_tables(const struct page *page, struct profile *profile);
void text_call_tree(const struct page *page, const struct call_tree *tree);

/* "app.c:12", or else the module's name. To be freed. */
char *text_location(const char *file, uint32_t line, const char *module);

/* "exit 0", "SIGKILL", "running" and so on. */
struct figure text_ending_word(const struct process *process);
