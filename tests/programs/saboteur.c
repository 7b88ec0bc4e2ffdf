/* Makes the agent itself fault, by taking away the mapping of its journal. */
#include "spin.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

int main(void)
{
    /* Long enough to fill the first chunk, which shares a page with the journal's header. */
    SPIN(1.6);
    char line[8192];
    FILE *maps = fopen("/proc/self/maps", "r");
    while (maps && fgets(line, sizeof line, maps)) {
        char *rest;
        unsigned long start = strtoul(line, &rest, 16);
        unsigned long end = strtoul(rest + 1, &rest, 16);
        if (strstr(rest, ".journal") && strtoul(rest + strlen(" rw-s "), NULL, 16))
            mprotect((void *)start, end - start, PROT_READ);
    }
    SPIN(1);
    return 0;
}
