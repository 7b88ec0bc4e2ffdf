/* What sampling from outside needs from the CPU that it runs on. */
#pragma once

#include "unwind/machine.h"

/* The unwinders for this machine's programs, the recorder's own first. Ends with NULL. */
extern const struct unwind_arch *const arch_unwinders[];

/* The registers to ask a perf event for. */
extern const uint64_t arch_perf_registers;

/* Takes those from a sample. */
void arch_parse_registers(struct cursor *sample, bool in_kernel,
                          struct unwind_registers *registers);

/* Reads the registers of a thread in a ptrace stop. If the stop has made a call fail with EINTR,
 * that is undone where the CPU allows. */
bool arch_read_registers(int tid, struct unwind_registers *registers);

/* Whether the four bytes before a pc end in a system call. */
bool arch_is_after_call(const uint8_t before[4]);

/* Where in glibc's code the first function on a makecontext() stack returns to; or NULL. */
const uint8_t *arch_find_context_entry(const uint8_t *code, size_t size);

bool arch_can_undo_interruptions(void);

/* The kernel's own error for "start the call again, unless a signal's handler runs". */
#define KERNEL_ERESTARTNOHAND 514
