/* A library with operators of its own, whose blocks have a header. */
#include <cstdlib>
#include <new>

static int calls;

void *operator new(size_t size)
{
    calls++;
    char *header = static_cast<char *>(malloc(size + 16));
    return header + 16;
}

void operator delete(void *block) noexcept
{
    free(static_cast<char *>(block) - 16);
}

extern "C" int exercise()
{
    void *(*volatile allocate)(size_t) = operator new;
    free(static_cast<char *>(allocate(100)) - 16);
    return calls != 1;
}
