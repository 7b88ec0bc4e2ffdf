#include "agent/libc.h"

struct next_functions libc_next;
struct direct_functions libc;

/* Libraries that replace a function do not give it glibc's version, so they are passed over. */
static void *find_direct(const char *name)
{
    void *function = NULL;
#ifdef __GLIBC__
    function = dlvsym(RTLD_NEXT, name, ARCH_GLIBC_BASE);
#endif
    return function ? function : libc.dlsym(RTLD_NEXT, name);
}

/* Apart from the rest, since an allocator's set-up may call dlsym from within dlvsym. */
void libc_resolve_dlsym(void)
{
    if (LIKELY(libc_next.dlsym))
        return;
#ifdef __GLIBC__
    libc.dlsym = dlvsym(RTLD_NEXT, "dlsym", ARCH_GLIBC_BASE);
#else
    libc.dlsym = dlsym;
#endif
    libc_next.dlsym = libc.dlsym(RTLD_NEXT, "dlsym");
}

void libc_resolve(void)
{
    static bool resolved;
    if (LIKELY(resolved))
        return;
    resolved = true;
    libc_resolve_dlsym();
#define FIND_NEXT(name) libc_next.name = libc.dlsym(RTLD_NEXT, #name);
#define FIND_DIRECT(name) libc.name = find_direct(#name);
    WRAPPED_FUNCTIONS(FIND_NEXT)
    DIRECT_FUNCTIONS(FIND_DIRECT)
    libc.find_object = libc.dlsym(RTLD_NEXT, "_dl_find_object");
    libc.is_single_threaded = libc.dlsym(RTLD_DEFAULT, "__libc_single_threaded");
    dlerror(); /* a missing function must not become the program's error */
}

const struct link_map *libc_first_library(void)
{
#ifdef __GLIBC__
    return _r_debug.r_map;
#else
    return dlopen(NULL, RTLD_LAZY); /* musl's handles are its entries */
#endif
}

void libc_register_fork_handlers(void (*before)(void), void (*in_parent)(void),
                                 void (*in_child)(void))
{
#ifdef __GLIBC__
    /* pthread_atfork() would drop the handlers when the agent's destructors run, though the
     * program can still fork after that. */
    int __register_atfork(void (*)(void), void (*)(void), void (*)(void), void *library);
    __register_atfork(before, in_parent, in_child, NULL);
#else
    pthread_atfork(before, in_parent, in_child);
#endif
}
