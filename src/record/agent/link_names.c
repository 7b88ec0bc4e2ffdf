/* Not part of the agent: it is linked against this in place of libdl and libpthread.
 *
 * glibc 2.34 moved these functions into libc under new versions. An agent that was bound to those
 * would not load on an older system. Bound here, they have neither a version nor a home. */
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
