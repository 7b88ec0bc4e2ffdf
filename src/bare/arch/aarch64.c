#include "bare/bare.h"
#include "base/macros.h"

#include <sys/syscall.h>

/* clang-format off */
__asm__(".text\n"
        ".balign 4\n"
        ".globl _start\n"
        "_start:\n"
        "    .cfi_startproc\n"
        "    .cfi_undefined x30\n"
        "    mov x0, sp\n"
        "    bl bare_start\n"
        "    .cfi_endproc\n"

        ".globl bare_clone\n"
        "bare_clone:\n"
        "    .cfi_startproc\n"
        "    mov x8, " TEXT_OF(SYS_clone) "\n"
        "    svc 0\n"
        "    cbz x0, 1f\n"
        "    ret\n"
        "1:  .cfi_undefined x30\n"
        "    ldp x1, x0, [sp]\n"
        "    blr x1\n"
        "    mov x8, " TEXT_OF(SYS_exit) "\n"
        "    svc 0\n"
        "    .cfi_endproc\n");
/* clang-format on */

long bare_call(long number, const long arguments[7])
{
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = arguments[0];
    register long x1 __asm__("x1") = arguments[1];
    register long x2 __asm__("x2") = arguments[2];
    register long x3 __asm__("x3") = arguments[3];
    register long x4 __asm__("x4") = arguments[4];
    register long x5 __asm__("x5") = arguments[5];
    __asm__ volatile("svc 0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
}
