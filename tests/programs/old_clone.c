/* Starts a function on a new stack as uClibc's clone() does on MIPS: its result goes to _exit(). */
#include "spin.h"

#include <unistd.h>

void start_like_uclibc(void *stack, void (*leave)(int));

/* clang-format off */
__asm__(".text\n"
        ".globl start_like_uclibc\n"
        ".ent start_like_uclibc\n"
        "start_like_uclibc:\n"
        "move $sp, $4\n"
        "move $16, $5\n"
        "move $31, $0\n"
        "lw $25, 0($sp)\n"
        "lw $4, 4($sp)\n"
        "jalr $25\n"
        "move $4, $2\n"
        "move $25, $16\n"
        "jalr $25\n"
        ".end start_like_uclibc\n");
/* clang-format on */

static NOINLINE int work(void *unused)
{
    (void)unused;
    SPIN(0.3);
    return 0;
}

int main(void)
{
    static _Alignas(16) void *stack[16384];
    stack[16376] = (void *)work;
    start_like_uclibc(&stack[16376], _exit);
    return 1;
}
