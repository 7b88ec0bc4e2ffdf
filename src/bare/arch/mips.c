#include "bare/bare.h"
#include "base/macros.h"

#include <sys/syscall.h>

#ifdef __LP64__
#define LOAD "ld"
#define ADD "daddiu"
#define WORD "8"
#else
#define LOAD "lw"
#define ADD "addiu"
#define WORD "4"
#endif

/* A function expects its own address in $25. A new thread does what glibc's does, by which the
 * unwinder knows it. */
/* clang-format off */
__asm__(".text\n"
        ".set push\n"
        ".set noreorder\n"
        ".balign 8\n"
        ".globl __start\n"
        ".ent __start\n"
        "__start:\n"
        "bal 1f\n"
        "move $4, $sp\n"
        "1: " LOAD " $25, 24($31)\n" /* the word after the code */
        "li $2, -16\n"
        "and $sp, $sp, $2\n"
        "jalr $25\n"
        ADD " $sp, $sp, -32\n"
        "break\n"
        ".dc.a bare_start\n"
        ".end __start\n"

        ".globl bare_clone\n"
        ".ent bare_clone\n"
        "bare_clone:\n"
        "li $2, " TEXT_OF(SYS_clone) "\n"
        "syscall\n"
        "beqz $2, 2f\n"
        "nop\n"
        "beqz $7, 1f\n"
        "nop\n"
        "negu $2\n"
        "1: jr $31\n"
        "nop\n"
        "2: " LOAD " $25, 0($sp)\n"
        "jalr $25\n"
        LOAD " $4, " WORD "($sp)\n"
        "li $2, " TEXT_OF(SYS_exit) "\n"
        "syscall\n"
        "break\n"
        ".end bare_clone\n"
        ".set pop\n");
/* clang-format on */
