#pragma once

#include "record/attach/attach.h"

/* Says on stderr what was sampled from outside, and who was busiest. */
void attach_summary_print(const struct attach_summary *summary);
