/* The events that need one order across threads: resources, and the tests that they belong to.
 * agent/probe.h has the contracts. Signal-safe. */
#pragma once

#include "agent/probe.h"

/* The ID of the innermost test that this thread runs, or else of its creator's at the time. */
extern __thread uint32_t order_test;

void order_forked(void);
uint64_t order_resource(struct agent_thread *thread, enum record_kind kind, uint64_t time_ns,
                        uint64_t fields[RESOURCE_FIELDS]);
struct test_ticket order_test_begin(const char *class_name, const char *method,
                                    const char *parameters);
void order_test_end(struct test_ticket ticket);
