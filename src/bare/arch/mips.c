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

/* A call that is restarted goes back to the instruction before, which must load its number. */
long bare_call(long number, const long arguments[7])
{
    register long result __asm__("$2");
    register long a0 __asm__("$4") = arguments[0];
    register long a1 __asm__("$5") = arguments[1];
    register long a2 __asm__("$6") = arguments[2];
    register long failed __asm__("$7") = arguments[3];
    register long a4 __asm__("$8") = arguments[4];
    register long a5 __asm__("$9") = arguments[5];
    register long a6 __asm__("$10") = arguments[6];
    __asm__ volatile(
#ifdef __LP64__
        "move $2, %5\n\tsyscall"
#else
        "addiu $sp, $sp, -32\n\tsw $8, 16($sp)\n\tsw $9, 20($sp)\n\tsw $10, 24($sp)\n\t"
        "move $2, %5\n\tsyscall\n\taddiu $sp, $sp, 32"
#endif
        : "=&r"(result), "+r"(failed), "+r"(a4), "+r"(a5), "+r"(a6)
        : "r"(number), "r"(a0), "r"(a1), "r"(a2)
        : "$1", "$3", "$11", "$12", "$13", "$14", "$15", "$24", "$25", "hi", "lo", "memory");
    return failed ? -result : result;
}
