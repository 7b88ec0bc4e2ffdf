#include "record/bare/bare.h"

#ifdef __LP64__
#define LOAD "ld"
#define ADD "daddiu"
#else
#define LOAD "lw"
#define ADD "addiu"
#endif

/* A function expects its own address in $25. */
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
        ".set pop\n");
/* clang-format on */
