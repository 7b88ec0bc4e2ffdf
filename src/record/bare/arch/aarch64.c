#include "record/bare/bare.h"

/* clang-format off */
__asm__(".text\n"
        ".balign 4\n"
        ".globl _start\n"
        "_start:\n"
        "    .cfi_startproc\n"
        "    .cfi_undefined x30\n"
        "    mov x0, sp\n"
        "    bl bare_start\n"
        "    .cfi_endproc\n");
/* clang-format on */
