// Leaks from code whose names only look like a runtime's. With -DLIBRARY it is the library.
#include <cstdlib>

static void *volatile last;

#ifdef LIBRARY
void leak_in_library()
{
    last = malloc(7001);
    last = nullptr;
}
#else
void leak_in_library();

namespace core
{
__attribute__((noinline)) void leak_in_core()
{
    last = malloc(7002);
    last = nullptr;
}
} // namespace core

int main()
{
    core::leak_in_core();
    leak_in_library();
    return last != nullptr;
}
#endif
