/* Explains why the kernel refused ptrace or perf events, naming the setting. Free each result. */
#pragma once

#include <stdbool.h>

/* `pid` is 0 for the whole system. `error` is from stops_probe(). */
char *refusal_of_ptrace(int pid, int error);

/* The same, with errno from perf_event_open. */
char *refusal_of_perf(int pid, int error, bool with_kernel);
