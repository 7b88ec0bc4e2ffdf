/* heap_churn ROUNDS [MEGABYTES]: allocates and frees, writing that much to "result" as it goes. */
#include <stdio.h>
#include <stdlib.h>

int main(int count, char **arguments)
{
    static void *blocks[1024];
    static const char megabyte[1 << 20];
    long rounds = strtol(arguments[1], NULL, 10);
    long size = count > 2 ? strtol(arguments[2], NULL, 10) : 0;
    FILE *result = fopen("result", "w");
    unsigned seed = 1;
    for (long i = 0; result && i < rounds; i++) {
        seed = seed * 1103515245 + 12345;
        free(blocks[seed >> 22]);
        blocks[seed >> 22] = malloc(16 + (seed >> 8 & 511));
        if (i < size * 1000 && i % 1000 == 0)
            fwrite(megabyte, sizeof megabyte, 1, result);
    }
    if (!result || fputs("done", result) < 0 || ferror(result) || fclose(result) != 0) {
        perror("result");
        return 1;
    }
    puts("saved");
    return 0;
}
