#pragma once

#include "record/attach/attach.h"

/* Prints to stderr a summary of the sampling from outside, and the busiest processes. */
void attach_summary_print(const struct attach_summary *summary);
