/* A library whose function is named by -DNAME, with a frame of -DPADDING bytes. With
 * -DCONSTRUCTOR it works, and with -DCRASH it then crashes, while it is loaded. */
#include "spin.h"

#ifndef NAME
#define NAME plugin_work
#endif
#ifndef PADDING
#define PADDING 200
#endif

NOINLINE static void NAME(void)
{
    volatile char padding[PADDING];
    padding[0] = 0;
    SPIN(0.05 + padding[0]);
}

#ifdef CONSTRUCTOR
__attribute__((constructor))
#endif
void entry(void)
{
    NAME();
#ifdef CRASH
    __builtin_trap();
#endif
    KEEP_FRAME();
}

void brief(void)
{
    SPIN(0.00001);
}
