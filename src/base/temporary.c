#include "base/temporary.h"

#include "base/alloc.h"

char *temporary_template(void)
{
    const char *directory = getenv("TMPDIR");
    return alloc_printf("%s/stackfall-XXXXXX", directory && *directory ? directory : "/tmp");
}

void temporary_pour(FILE *from, FILE *to)
{
    char block[65536];
    for (size_t size; (size = fread(block, 1, sizeof block, from)) && !ferror(to);)
        fwrite(block, 1, size, to);
    fclose(from);
}
