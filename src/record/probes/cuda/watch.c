/* Linked into the agent. CUPTI serves one profiler at a time, and does not tell the first when a
 * second, such as torch.profiler, starts. So the agent interposes the CUPTI functions that a
 * profiler calls first, and makes the CUDA probe release CUPTI before forwarding the call. */
#include "record/probes/cuda/watch.h"

#include "base/text.h"
#include "base/variables.h"
#include "record/agent/agent.h"
#include "record/agent/environment.h"
#include "record/agent/libc.h"
#include "record/agent/runtimes.h"
#include "record/agent/stacks/modules.h"

#define NOT_INITIALIZED 15

/* clang-format off */
#define FIRST_CALLS(X)                                                          \
    X(cuptiSubscribe) X(cuptiSubscribe_v2) X(cuptiActivityRegisterCallbacks)    \
    X(cuptiActivityRegisterTimestampCallback) X(cuptiActivitySetAttribute)      \
    X(cuptiActivityEnable) X(cuptiActivityEnableAndDump)                        \
    X(cuptiActivityEnableContext) X(cuptiProfilerInitialize) X(cuptiFinalize)
/* clang-format on */

/* One type fits all these functions, since none takes more than four word-sized arguments. */
typedef int cupti_function(void *a, void *b, void *c, void *d);

#define DECLARE(name) EXPORTED cupti_function name;
FIRST_CALLS(DECLARE)

#define NUMBER(name) CALL_##name,
enum {
    FIRST_CALLS(NUMBER) CALL_COUNT
};

#define DESCRIBE(name) {#name, name},
static const struct {
    const char *name;
    cupti_function *hook;
} calls[] = {FIRST_CALLS(DESCRIBE)};

static cupti_function *originals[CALL_COUNT];

static bool is_rival(const struct module *caller)
{
    return !caller ||
           !(caller->flags & MODULE_IS_STACKFALL || text_starts_with(caller->name, "libcupti."));
}

static cupti_function *before_call(size_t call, const void *return_address)
{
    static const char *const usual[] = {"libcupti.so.13", "libcupti.so.12", "libcupti.so", NULL};
    const struct module *caller = agent.started ? modules_locate((uintptr_t)return_address) : NULL;
    cupti_function *original = __atomic_load_n(&originals[call], __ATOMIC_RELAXED);
    if (!original)
        original =
            runtimes_find_original(calls[call].name, calls[call].hook, return_address, usual);
    if (original && agent.started && is_rival(caller)) {
        __atomic_store_n(&agent.has_rival, true, __ATOMIC_SEQ_CST);
        AGENT_NOTIFY_PROBES(make_way);
    }
    return original;
}

#define DEFINE(name)                                                                      \
    int name(void *a, void *b, void *c, void *d)                                          \
    {                                                                                     \
        cupti_function *original = before_call(CALL_##name, __builtin_return_address(0)); \
        return original ? original(a, b, c, d) : NOT_INITIALIZED;                         \
    }
FIRST_CALLS(DEFINE)

void cuda_watch_offer(char *const *initial)
{
    static char cuda[sizeof VARIABLE_CUDA_INJECTION + PATH_MAX];
    static char nvtx[sizeof VARIABLE_NVTX_INJECTION + PATH_MAX];
    if (!environment_allows(environ, VARIABLE_CUDA))
        return;
    environment_offer_probe(builder_over(cuda, sizeof cuda), VARIABLE_CUDA_INJECTION,
                            CUDA_PROBE_LIBRARY, initial);
    environment_offer_probe(builder_over(nvtx, sizeof nvtx), VARIABLE_NVTX_INJECTION,
                            CUDA_PROBE_LIBRARY, initial);
}

/* The function may never be called, so do not release CUPTI yet: return the hook instead. */
void *cuda_watch_lookup(void *library, const char *name, const void *caller)
{
    for (size_t call = 0; call < CALL_COUNT && text_starts_with(name, "cupti"); call++) {
        if (!text_equals(name, calls[call].name) || !is_rival(modules_locate((uintptr_t)caller)))
            continue;
        cupti_function *original = libc.dlsym(library, name);
        if (!original || original == calls[call].hook)
            return NULL;
        __atomic_store_n(&originals[call], original, __ATOMIC_RELAXED);
        return calls[call].hook;
    }
    return NULL;
}
