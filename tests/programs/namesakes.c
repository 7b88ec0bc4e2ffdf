/* Compiled twice into one program, with and without -DOTHER: two functions with one name. */
#include "spin.h"

void other(void);

#ifdef OTHER
NOINLINE static void hash(void)
{
    SPIN(0.1);
}

void other(void)
{
    hash();
}
#else
NOINLINE static void hash(void)
{
    SPIN(0.2);
}

int main(void)
{
    hash();
    other();
    return 0;
}
#endif
