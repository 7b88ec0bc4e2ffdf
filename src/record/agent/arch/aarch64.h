#pragma once

#include "unwind/arch/aarch64.h"
#include "unwind/machine.h"

#define ARCH_UNWINDER unwind_aarch64
#define ARCH_GLIBC_BASE "GLIBC_2.17"
#define ARCH_GLIBC_2_2 ARCH_GLIBC_BASE
#define ARCH_TIMERS_WAIT_SINCE 5016

struct kernel_mask {
    unsigned long words[1];
};

struct kernel_action {
    void *handler;
    unsigned long flags;
    void (*restorer)(void);
    struct kernel_mask mask;
};

/* Captures the calling function's registers that unwinding can depend on. That function must not
 * return before the walk is done. */
static inline __attribute__((always_inline)) void
arch_capture_registers(struct unwind_registers *registers)
{
    uint64_t *values = registers->values;
    __asm__ volatile("str x29, %2\n\tmov %1, sp\n\tadr %0, ."
                     : "=r"(registers->pc), "=r"(values[AARCH64_SP]), "=m"(values[AARCH64_FP])
                     :
                     : "x30");
    registers->known = 1U << AARCH64_FP | 1U << AARCH64_SP;
}
