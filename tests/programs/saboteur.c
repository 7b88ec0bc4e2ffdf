/* Makes the agent itself fault, by taking away the mapping of its journal. */
#include "spin.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* The first chunk is spared: it shares a page with the journal's header. */
static void protect_chunks(void)
{
    char line[8192];
    FILE *maps = fopen("/proc/self/maps", "r");
    while (maps && fgets(line, sizeof line, maps)) {
        char *rest;
        unsigned long start = strtoul(line, &rest, 16);
        unsigned long end = strtoul(rest + 1, &rest, 16);
        if (strstr(rest, ".journal") && strtoul(rest + strlen(" rw-s "), NULL, 16))
            mprotect((void *)start, end - start, PROT_READ);
    }
    if (maps)
        fclose(maps);
}

int main(void)
{
    for (int i = 0; i < 400; i++) {
        SPIN(0.05);
        protect_chunks();
    }
    return 0;
}
