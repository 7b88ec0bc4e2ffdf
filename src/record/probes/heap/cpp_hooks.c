/* The C++ operators, for allocators such as jemalloc and tcmalloc that have their own.
 *
 * A program in C has no operator after these. A library that it loads later, such as a Python
 * extension, must then get its own or its C++ library's, so the hooks are withdrawn. Where that
 * fails or comes too late, malloc and free stand in, as they do within the C++ library. */
#include "record/probes/heap/hook.h"

#include <dlfcn.h>
#include <malloc.h>
#include <stdlib.h>

#if __SIZEOF_SIZE_T__ == 8
#define SIZE "m"
#else
#define SIZE "j"
#endif
#define ALIGNED "St11align_val_t"
#define NOTHROW "RKSt9nothrow_t"

/* Every form takes up to three words, and ignores those that it does not have. */
typedef void *new_function(size_t size, uintptr_t second, uintptr_t third);
typedef void delete_function(void *block, uintptr_t second, uintptr_t third);

struct form {
    const char *symbol;
    bool is_aligned;
    bool was_sought;
    enum nesting nesting;
    void *next;
};

/* Some form of new does not go through a hook of the C library's functions. */
static bool has_own_operators;

static void *find_next(struct form *form)
{
    if (UNLIKELY(!__atomic_load_n(&form->was_sought, __ATOMIC_ACQUIRE))) {
        __atomic_store_n(&form->next, hook_find_next(form->symbol), __ATOMIC_RELAXED);
        __atomic_store_n(&form->was_sought, true, __ATOMIC_RELEASE);
    }
    return __atomic_load_n(&form->next, __ATOMIC_RELAXED);
}

/* Only the caller's own C++ library can run the new-handler, and throw. */
static new_function *find_private(const struct form *form, const void *caller)
{
    Dl_info self;
    Dl_info place;
    dladdr(form, &self);
    const char *libraries[] = {dladdr(caller, &place) ? place.dli_fname : "libstdc++.so.6",
                               "libstdc++.so.6", "libc++.so.1"};
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        void *library = dlopen(libraries[i], RTLD_LAZY | RTLD_NOLOAD);
        void *function = library ? dlsym(library, form->symbol) : NULL;
        if (function && dladdr(function, &place) && place.dli_fbase != self.dli_fbase)
            return (new_function *)function;
    }
    abort();
}

static __attribute__((noinline)) void *allocate(struct form *form, size_t size, uintptr_t second,
                                                uintptr_t third, const void *caller)
{
    new_function *next = (new_function *)find_next(form);
    if (!next) {
        void *block = form->is_aligned ? memalign(second, size + !size) : malloc(size + !size);
        return block ? block : find_private(form, caller)(size, second, third);
    }
    unsigned before = hook_before();
    void *block = next(size, second, third);
    if (block && blocks_of_thread.looks == before)
        __atomic_store_n(&has_own_operators, true, __ATOMIC_RELAXED);
    return hook_after(&form->nesting, before, block, size, "operator new", caller);
}

static inline void release(struct form *form, void *block, uintptr_t second, uintptr_t third)
{
    delete_function *next = (delete_function *)find_next(form);
    if (!next) {
        free(block);
        return;
    }
    if (__atomic_load_n(&has_own_operators, __ATOMIC_RELAXED) && blocks_may_be_followed(block))
        blocks_releasing(block);
    next(block, second, third);
}

/* Looking a form up at its first use could take an error away from the program's dlerror(). */
#define DEFINE_FORM(type, name, mangled, aligned)                                 \
    static type name;                                                             \
    EXPORTED type exported_##name __asm__(mangled) __attribute__((alias(#name))); \
    static struct form name##_form = {mangled, aligned};                          \
    __attribute__((constructor)) static void find_##name(void)                    \
    {                                                                             \
        if (!find_next(&name##_form))                                             \
            hook_withdraw((uintptr_t)name);                                       \
    }

#define DEFINE_NEW(name, mangled, aligned)                                  \
    DEFINE_FORM(new_function, name, mangled, aligned)                       \
    static void *name(size_t size, uintptr_t second, uintptr_t third)       \
    {                                                                       \
        if (hook_lets_pass(&name##_form.nesting, size))                     \
            return ((new_function *)name##_form.next)(size, second, third); \
        return allocate(&name##_form, size, second, third, CALLER);         \
    }

#define DEFINE_DELETE(name, mangled)                                 \
    DEFINE_FORM(delete_function, name, mangled, false)               \
    static void name(void *block, uintptr_t second, uintptr_t third) \
    {                                                                \
        release(&name##_form, block, second, third);                 \
    }

/* Each for one object, and for an array. */
#define NEW(name, parameters, aligned)                      \
    DEFINE_NEW(new_##name, "_Znw" SIZE parameters, aligned) \
    DEFINE_NEW(new_array_##name, "_Zna" SIZE parameters, aligned)

#define DELETE(name, parameters)                      \
    DEFINE_DELETE(delete_##name, "_ZdlPv" parameters) \
    DEFINE_DELETE(delete_array_##name, "_ZdaPv" parameters)

NEW(plain, "", false)
NEW(nothrow, NOTHROW, false)
NEW(aligned, ALIGNED, true)
NEW(aligned_nothrow, ALIGNED NOTHROW, true)
DELETE(plain, "")
DELETE(sized, SIZE)
DELETE(nothrow, NOTHROW)
DELETE(aligned, ALIGNED)
DELETE(sized_aligned, SIZE ALIGNED)
DELETE(aligned_nothrow, ALIGNED NOTHROW)
