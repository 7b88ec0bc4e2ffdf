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
