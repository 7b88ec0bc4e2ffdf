/* The C library allocates both for its caller, as in strdup, and for itself, as in printf. The
 * function that the program called tells which. Asking the library to free its own blocks at exit
 * would be unsafe beside running threads, and no help after a crash. */
#include "analysis/memory/heap_callers.h"

#include "model/owners.h"

/* A thread's start routine can end in a tail call of malloc. */
#define FRAMES_OF_THREAD_START 2
#define FRAMES_OF_OPENING 2
#define MOST_OWN_BLOCKS 100
#define MOST_OWN_BYTES (1024 * 1024)
#define STANDARD_STREAMS 3
#define FRAMES_IN_IOSTREAMS 4

/* Parts of the names of functions. */
static const char *const stream_buffers[] = {"doallocate", "doallocbuf", NULL};
static const char *const kept_inside[] = {"doallocate",
                                          "doallocbuf",
                                          "nss_",
                                          "resolv_",
                                          "gconv",
                                          "St6locale",
                                          "__cxa_get_globals",
                                          "__cxa_thread_atexit",
                                          "dlopen",
                                          "dlmopen",
                                          "tzset",
                                          "register_frame",
                                          NULL};
static const char *const handed_out[] = {
    "alloc",        "memalign",  "strdup",     "strndup", "wcsdup",    "asprintf",
    "getdelim",     "getline",   "realpath",   "getcwd",  "dir_name",  "file_name",
    "open",         "fclose",    "tmpfile",    "tempnam", "scandir",   "glob",
    "wordexp",      "regcomp",   "re_compile", "ifaddrs", "nameindex", "duplocale",
    "tsearch",      "hcreate",   "_symbols",   "obstack", "argz_",     "envz_",
    "file_actions", "setmntent", "scanf",      "fts_",    "fts64_",    "attr_set",
    "getattr_np",   NULL};
/* The agent's wrappers of functions that allocate. */
static const char *const passed_on[] = {"setenv", "pthread_create", "thrd_create", "timer_create",
                                        NULL};

static bool has_any(const char *name, const char *const *parts)
{
    for (; *parts; parts++)
        if (strstr(name, *parts))
            return true;
    return false;
}

static const char *function_of(struct recording *recording, uint32_t stack)
{
    uint32_t place = recording->stacks.items[stack].place;
    size_t count = 0;
    const struct symbol *symbols =
        recording->places.items[place].module ? recording_symbols(recording, place, &count) : NULL;
    return recording_text(recording, count ? symbols[count - 1].name : 0);
}

static bool is_python_loading(const struct recording *recording, uint32_t stack)
{
    const struct stack *frame = &recording->stacks.items[stack];
    return frame->has_python ? frame->is_importing
                             : owners_of_leaf(recording, stack) & OWNER_PYTHON;
}

/* libstdc++ sets room aside for exceptions. A static, stripped copy shows only by the size, and by
 * being a constructor. */
static bool is_emergency_pool(const struct recording *recording, uint32_t stack, uint64_t bytes)
{
    return (bytes == 72704 || bytes == 73728 || bytes == 18944) &&
           owners_of_leaf(recording, recording->stacks.items[stack].callers) & OWNER_C_RUNTIMES;
}

/* The C++ library may be linked into the program. */
static bool sets_up_iostreams(struct recording *recording, uint32_t stack)
{
    for (unsigned i = 0; stack && i < FRAMES_IN_IOSTREAMS; i++) {
        const char *name = function_of(recording, stack);
        if (strstr(name, "ios_base15sync_with_stdio") || strstr(name, "ios_base4Init"))
            return true;
        stack = recording->stacks.items[stack].callers;
    }
    return false;
}

/* What the runtimes' frames at the leaf of a stack tell. */
struct runtime_frames {
    uint32_t rest; /* of the stack */
    unsigned count;
    const char *entry; /* the outermost function of the C library, or NULL */
    bool in_loader;
    bool is_inside;
    bool is_buffer;
};

static struct runtime_frames read_runtime_frames(struct recording *recording, uint32_t stack)
{
    struct runtime_frames seen = {0};
    unsigned unnamed = 0; /* the C library's frames so far, if none has a name */
    for (; stack; stack = recording->stacks.items[stack].callers, seen.count++) {
        unsigned owners = owners_of_leaf(recording, stack);
        /* One allocation function may call another, with a hook between them. */
        if (owners & OWNER_HEAP_PROBE && !seen.in_loader &&
            (!seen.entry || has_any(seen.entry, handed_out)))
            continue;
        if (owners & OWNER_STACKFALL ? !has_any(function_of(recording, stack), passed_on)
                                     : !(owners & OWNER_C_RUNTIMES))
            break;
        const char *name = function_of(recording, stack);
        seen.in_loader |= (owners & OWNER_LOADER) != 0;
        seen.is_inside |= has_any(name, kept_inside) || sets_up_iostreams(recording, stack);
        seen.is_buffer |= has_any(name, stream_buffers);
        /* The C++ library allocates for its caller, unless a name above shows otherwise. */
        if (owners & OWNER_CPP_LIBRARY)
            continue;
        /* fopen and opendir jump to functions with no exported name, which allocate at once. What
         * is kept inside comes from further down. */
        unnamed = *name || (seen.entry && !unnamed) ? 0 : unnamed + 1;
        seen.entry = unnamed && unnamed <= FRAMES_OF_OPENING ? "open" : name;
    }
    seen.rest = stack;
    return seen;
}

bool heap_is_probes_own(const struct recording *recording, uint32_t stack)
{
    for (; stack; stack = recording->stacks.items[stack].callers) {
        unsigned owners = owners_of_leaf(recording, stack);
        if (owners & OWNER_STACKFALL && !(owners & (OWNER_HEAP_PROBE | OWNER_AGENT)))
            return true;
        if (!(owners & (OWNER_STACKFALL | OWNER_C_LIBRARY)))
            break;
    }
    return false;
}

struct heap_caller heap_caller(struct recording *recording, uint32_t stack, uint64_t bytes)
{
    while (owners_of_leaf(recording, stack) & OWNER_STACKFALL)
        stack = recording->stacks.items[stack].callers;
    struct runtime_frames seen = read_runtime_frames(recording, stack);
    stack = seen.rest;
    struct heap_caller caller = {KEPT_BY_RUNTIME, MOST_OWN_BLOCKS, MOST_OWN_BYTES,
                                 recording->stacks.items[stack].place};
    bool is_handed_out = stack ? !seen.entry || has_any(seen.entry, handed_out)
                               : seen.count <= FRAMES_OF_THREAD_START;
    if (owners_of_leaf(recording, stack) & (OWNER_STACKFALL | OWNER_CUPTI))
        caller.keeper = KEPT_BY_STACKFALL;
    else if (seen.in_loader)
        caller.most_bytes = 0;
    else if (seen.is_buffer)
        caller.most_blocks = STANDARD_STREAMS;
    else if (seen.is_inside || is_emergency_pool(recording, stack, bytes) ||
             sets_up_iostreams(recording, stack))
        return caller;
    else if (!is_handed_out) /* getaddrinfo both keeps a block and hands some out */
        caller.most_blocks = seen.entry && strstr(seen.entry, "addrinfo") ? 1 : MOST_OWN_BLOCKS;
    else if (is_python_loading(recording, stack))
        caller = (struct heap_caller){KEPT_BY_LOADING, UINT32_MAX, MOST_OWN_BYTES, caller.place};
    else
        caller.keeper = KEPT_BY_PROGRAM;
    return caller;
}
