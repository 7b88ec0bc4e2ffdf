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

/* The rest is used only where that is so. */

#define CALL_ARGUMENTS 6

struct traced_call {
    long number;
    long result;
    unsigned long arguments[CALL_ARGUMENTS];
    uintptr_t pc;
    uintptr_t sp;
};

/* Returns false unless the thread has just come out of a call of the recorder's own ABI, with a
 * result above 0. */
bool arch_get_call(int tid, const struct unwind_registers *registers, struct traced_call *call);

/* Sets the registers for the code below. */
void arch_set_call(int tid, const struct traced_call *call);

/* Code to be copied into a target, which starts with its stack pointer at a frame. It makes a call,
 * adds any result above 0 to `done`, and goes back with that as the frame's call's result. */
extern const uint8_t arch_finishing_code[], arch_finishing_end[];
#define ARCH_FINISHING_JUMP_SIZE 3 /* at its end, at which the frame has been left already */

struct finishing_frame {
    unsigned long stack_arguments[8]; /* for an ABI that passes some so */
    unsigned long number;
    unsigned long done;
    unsigned long pc;
    unsigned long sp;
    unsigned long arguments[CALL_ARGUMENTS];
    unsigned long size; /* with the lists that follow it */
};

/* The kernel's own error for "start the call again, unless a signal's handler runs". */
#define KERNEL_ERESTARTNOHAND 514
