/* Stub libraries that the agent is linked against in place of libdl and libpthread.
 *
 * glibc 2.34 moved these functions into libc with new symbol versions, which an older system lacks.
 * Linking to stubs leaves the references unversioned, and tied to no library. */
#define NAME(function)   \
    void function(void); \
    void function(void)  \
    {                    \
    }

#ifdef libdl_so_2
NAME(dladdr)
NAME(dlerror)
NAME(dlopen)
NAME(dlsym)
NAME(dlvsym)
#else
NAME(pthread_attr_getstacksize)
NAME(pthread_getspecific)
NAME(pthread_key_create)
NAME(pthread_setspecific)
#endif
