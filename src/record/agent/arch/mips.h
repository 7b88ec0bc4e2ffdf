#pragma once

#include "base/macros.h"
#include "unwind/arch/mips.h"

#ifdef __LP64__
#define ARCH_UNWINDER unwind_mips64el
#define MIPS_STORE_WORD "sd"
#define MIPS_LOAD_WORD "ld"
#define MIPS_ADD_WORD "daddiu"
#else
#define ARCH_UNWINDER (*(HOST_IS_BIG_ENDIAN ? &unwind_mips : &unwind_mipsel))
#define ARCH_PASSES_SIGCONTEXT true
#define MIPS_STORE_WORD "sw"
#define MIPS_LOAD_WORD "lw"
#define MIPS_ADD_WORD "addiu"
#endif
#define ARCH_GLIBC_BASE "GLIBC_2.0"
#define ARCH_GLIBC_2_2 "GLIBC_2.2"

struct kernel_mask {
    unsigned long words[16 / sizeof(long)];
};

struct kernel_action {
    unsigned flags;
    void *handler;
    struct kernel_mask mask;
    void (*restorer)(void); /* not in the kernel's structure on MIPS */
};

/* Captures the calling function's registers that unwinding can depend on. That function must not
 * return before the walk is done. */
static inline __attribute__((always_inline)) void
arch_capture_registers(struct unwind_registers *registers)
{
    uintptr_t saved[4];
    uintptr_t pc;
    /* Read the pc with a `bal` to the next instruction, as start-up code does. */
    __asm__ volatile(".set push\n\t.set noreorder\n\t" MIPS_STORE_WORD
                     " $17, %1\n\t" MIPS_STORE_WORD " $18, %2\n\t" MIPS_STORE_WORD
                     " $29, %3\n\t" MIPS_STORE_WORD " $30, %4\n\t"
                     "bal 1f\n\tnop\n1:\tmove %0, $31\n\t.set pop"
                     : "=r"(pc), "=m"(saved[0]), "=m"(saved[1]), "=m"(saved[2]), "=m"(saved[3])
                     :
                     : "$31");
    registers->pc = pc;
    registers->known = 0;
    registers_set(registers, MIPS_S1, saved[0]);
    registers_set(registers, MIPS_S2, saved[1]);
    registers_set(registers, MIPS_SP, saved[2]);
    registers_set(registers, MIPS_S8, saved[3]);
}
