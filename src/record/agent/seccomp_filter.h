/* Runs a seccomp filter's program against the system calls that the agent makes. */
#pragma once

#include <linux/filter.h>
#include <stddef.h>

/* From best to worst. */
enum filter_verdict {
    FILTER_ALLOWS_ALL,
    FILTER_FORBIDS_PERF,
    FILTER_FORBIDS_AGENT,
};

enum filter_verdict seccomp_filter_judge(const struct sock_filter *program, size_t length);
