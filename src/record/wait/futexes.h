/* What a futex is part of, and who holds it, as far as its memory shows. The reader, which has the
 * names in the stack, has the last word on whether it is a lock. */
#pragma once

#include "record/wait/blocked_call.h"

void futex_explain(const struct waiter *waiter, const struct blocked_call *call,
                   struct wait_cause *cause);
