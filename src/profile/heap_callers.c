/* The C library allocates both for its caller, as in strdup, and for itself, as in printf. The
 * function that the program called tells which. Asking the library to free its own blocks at exit
 * would be unsafe beside running threads, and no help after a crash. */
#include "profile/heap_callers.h"

#include "base/text.h"
#include "base/variables.h"

/* A thread's start routine can end in a tail call of malloc. */
#define FRAMES_OF_THREAD_START 2
#define FRAMES_OF_OPENING 2
/* What the runtime keeps is bounded. A function that is in neither list may yet hand blocks out. */
#define MOST_OWN_BLOCKS 100

static const char *const loaders[] = {"ld-linux", "ld.so", "ld64.so", "ld-2.", NULL};
static const char *const c_libraries[] = {"libc.so",  "libc-2.",  "libpthread", "libdl",
                                          "librt.",   "librt-2.", "libnss_",    "libresolv",
                                          "libgcc_s", "ld-musl-", NULL};
/* These allocate for their callers, unless a name shows otherwise. */
static const char *const cpp_libraries[] = {"libstdc++",   "libc++",      "libjemalloc",
                                            "libtcmalloc", "libmimalloc", NULL};

/* Parts of the names of functions. */
static const char *const kept_inside[] = {
    "doallocate", "doallocbuf",  "nss_",      "resolv_",           "gconv",
    "ios_base",   "std::locale", "St6locale", "__cxa_get_globals", "__cxa_thread_atexit",

    "dlopen",     "dlmopen",     "tzset",     "register_frame",    NULL};
static const char *const handed_out[] = {
    "alloc",        "memalign",   "strdup",   "strndup",   "wcsdup",    "asprintf",
    "getdelim",     "getline",    "realpath", "getcwd",    "dir_name",  "file_name",
    "open",         "tmpfile",    "tempnam",  "scandir",   "glob",      "wordexp",
    "regcomp",      "re_compile", "ifaddrs",  "nameindex", "newlocale", "duplocale",
    "tsearch",      "hcreate",    "_symbols", "obstack",   "argz_",     "envz_",
    "file_actions", "setmntent",  "scanf",    "fts_",      "fts64_",    "attr_set",
    "getattr_np",   NULL};

static bool has_any(const char *name, const char *const *parts)
{
    for (; *parts; parts++)
        if (strstr(name, *parts))
            return true;
    return false;
}

static bool is_file(const char *path, const char *const *prefixes)
{
    return text_starts_with_any(text_basename(path), prefixes);
}

bool heap_is_runtime_file(const char *path)
{
    return is_file(path, loaders) || is_file(path, c_libraries) || is_file(path, cpp_libraries);
}

static const struct recorded_module *module_of(const struct recording *recording, uint32_t stack)
{
    uint32_t place = recording->stacks.items[stack].place;
    return &recording->modules.items[recording->places.items[place].module];
}

static const char *path_of(const struct recording *recording, uint32_t stack)
{
    return recording_text(recording, module_of(recording, stack)->path);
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
                             : module_of(recording, stack)->flags & MODULE_HAS_INTERPRETER &&
                                   strstr(text_basename(path_of(recording, stack)), "python");
}

/* One allocation function may be built on another, with a hook between them. */
static bool is_hook(const struct recording *recording, uint32_t stack)
{
    return text_ends_with(path_of(recording, stack), HEAP_PROBE_LIBRARY);
}

/* libstdc++ sets room aside for exceptions. A static, stripped copy shows only by the size, and by
 * being a constructor. */
static bool is_emergency_pool(const struct recording *recording, uint32_t stack, uint64_t bytes)
{
    return (bytes == 72704 || bytes == 73728 || bytes == 18944) &&
           heap_is_runtime_file(path_of(recording, recording->stacks.items[stack].callers));
}

struct heap_caller heap_caller(struct recording *recording, uint32_t stack, uint64_t bytes)
{
    const struct stack *stacks = recording->stacks.items;
    while (module_of(recording, stack)->flags & MODULE_IS_STACKFALL)
        stack = stacks[stack].callers;
    bool is_inside = false;
    const char *entry = NULL; /* the outermost function of the C library */
    unsigned frames = 0;
    unsigned unnamed = 0; /* its frames so far, if none has a name */
    for (; stack; stack = stacks[stack].callers, frames++) {
        const char *path = path_of(recording, stack);
        if (is_hook(recording, stack) && !is_inside && (!entry || has_any(entry, handed_out)))
            continue;
        if (!heap_is_runtime_file(path))
            break;
        const char *name = function_of(recording, stack);
        is_inside |= is_file(path, loaders) || has_any(name, kept_inside);
        if (is_file(path, cpp_libraries))
            continue;
        /* fopen and opendir jump to functions with no exported name, which allocate at once. What
         * is kept inside comes from further down. */
        unnamed = *name || (entry && !unnamed) ? 0 : unnamed + 1;
        entry = unnamed && unnamed <= FRAMES_OF_OPENING ? "open" : name;
    }
    struct heap_caller caller = {KEPT_BY_RUNTIME, UINT32_MAX, stacks[stack].place};
    if (module_of(recording, stack)->flags & MODULE_IS_STACKFALL ||
        text_starts_with(text_basename(path_of(recording, stack)), "libcupti"))
        caller.keeper = KEPT_BY_STACKFALL;
    else if (is_inside || is_emergency_pool(recording, stack, bytes))
        return caller;
    else if (stack ? entry && !has_any(entry, handed_out) : frames > FRAMES_OF_THREAD_START)
        caller.most_own = strstr(entry ? entry : "", "addrinfo") ? 1 : MOST_OWN_BLOCKS;
    else
        caller.keeper = is_python_loading(recording, stack) ? KEPT_BY_LOADING : KEPT_BY_PROGRAM;
    return caller;
}
