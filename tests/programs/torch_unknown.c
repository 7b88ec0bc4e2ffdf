/* Stands in for a release of PyTorch that has one of the functions that Stackfall wraps, but an
 * autograd engine that it does not know. With -DLIBRARY it is the library. */
#include <stdint.h>
#include <stdio.h>

uint64_t next_sequence(void) __asm__("_ZN2at15sequence_number17get_and_incrementEv");

#ifdef LIBRARY
uint64_t next_sequence(void)
{
    static uint64_t last = 40;
    return ++last;
}
#else
int main(void)
{
    next_sequence();
    printf("%d\n", (int)next_sequence());
    return 0;
}
#endif
