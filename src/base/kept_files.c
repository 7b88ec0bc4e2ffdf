#include "base/kept_files.h"

#include "base/vector.h"

static VECTOR(int) kept;

void kept_files_add(int fd)
{
    *VECTOR_ADD(&kept) = fd;
}

int kept_files_get(size_t index)
{
    return index < kept.count ? kept.items[index] : -1;
}
