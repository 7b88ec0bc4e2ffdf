/* Ranges, marks and pauses for Stackfall, in C and C++.
 *
 * There is nothing to link. Unless the program runs under Stackfall, these do nothing. They leave
 * errno alone, and a name need not outlive its call. MIT licence. */
#ifndef STACKFALL_H
#define STACKFALL_H

#if defined(__linux__) && defined(__GNUC__)
#include <errno.h>
#include <stddef.h>
#define STACKFALL_FUNCTION_ static __inline__ __attribute__((__always_inline__, __unused__))
#else
#define STACKFALL_FUNCTION_ static inline
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Not for use by programs. Numbers are only ever added. */
#define STACKFALL_QUERY_ 0x53746b46
enum stackfall_request_ {
    STACKFALL_RANGE_BEGIN_ = 1,
    STACKFALL_RANGE_END_ = 2,
    STACKFALL_MARK_ = 3,
    STACKFALL_PAUSE_ = 4,
    STACKFALL_RESUME_ = 5
};

typedef void stackfall_receiver_(int request, const char *name);

#if defined(__linux__) && defined(__GNUC__)
/* Stackfall answers a query of confstr() that the C library refuses. Unlike a weak symbol or
 * dlsym(), that works however the program is linked. */
size_t stackfall_query_(int name, char *answer, size_t size) __asm__("confstr");

STACKFALL_FUNCTION_ void stackfall_send_(int request, const char *name)
{
    static stackfall_receiver_ *known;
    static int asked;
    stackfall_receiver_ *receiver;
    if (!__atomic_load_n(&asked, __ATOMIC_ACQUIRE)) {
        int saved_errno = errno;
        union {
            stackfall_receiver_ *receiver;
            char bytes[sizeof(stackfall_receiver_ *)];
        } answer;
        if (stackfall_query_(STACKFALL_QUERY_, answer.bytes, sizeof answer) == sizeof answer)
            __atomic_store_n(&known, answer.receiver, __ATOMIC_RELAXED);
        __atomic_store_n(&asked, 1, __ATOMIC_RELEASE);
        errno = saved_errno;
    }
    receiver = __atomic_load_n(&known, __ATOMIC_RELAXED);
    if (receiver) {
        receiver(request, name);
        __asm__ __volatile__(""); /* no tail call: the caller stays in the stack */
    }
}
#else
STACKFALL_FUNCTION_ void stackfall_send_(int request, const char *name)
{
    (void)request;
    (void)name;
}
#endif

/* Ranges nest within a thread. What the thread allocates in one, and never frees, is reported under
 * its name. So is what the threads that it starts there do while it lasts. */
STACKFALL_FUNCTION_ void stackfall_range_begin(const char *name)
{
    stackfall_send_(STACKFALL_RANGE_BEGIN_, name);
}

STACKFALL_FUNCTION_ void stackfall_range_end(void)
{
    stackfall_send_(STACKFALL_RANGE_END_, "");
}

/* A moment with a name. */
STACKFALL_FUNCTION_ void stackfall_mark(const char *name)
{
    stackfall_send_(STACKFALL_MARK_, name);
}

/* Leaves what the whole process does out of the reports, until it resumes. Frees and crashes still
 * count. Pauses do not nest. */
STACKFALL_FUNCTION_ void stackfall_pause(void)
{
    stackfall_send_(STACKFALL_PAUSE_, "");
}

STACKFALL_FUNCTION_ void stackfall_resume(void)
{
    stackfall_send_(STACKFALL_RESUME_, "");
}

#ifdef __cplusplus
}

namespace stackfall
{

/* A range that lasts as long as this object. */
class range
{
  public:
    explicit range(const char *name)
    {
        stackfall_range_begin(name);
    }
    ~range()
    {
        stackfall_range_end();
    }

  private:
    range(const range &);
    range &operator=(const range &);
};

} /* namespace stackfall */
#endif

#endif
