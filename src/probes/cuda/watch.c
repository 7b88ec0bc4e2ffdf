/* In the agent itself. CUPTI refuses a second subscriber, such as torch.profiler, and tells the
 * first nothing of it. The probe's own call does not come through here. */
#include "agent/agent.h"
#include "agent/libc.h"
#include "agent/modules.h"

#define NOT_INITIALIZED 15
#define MULTIPLE_SUBSCRIBERS 39

int cuptiSubscribe(void *subscriber, void *callback, void *data);

static void *find_in(const char *library)
{
    void *handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
    void *found = handle ? libc.dlsym(handle, "cuptiSubscribe") : NULL;
    return found == (void *)cuptiSubscribe ? NULL : found;
}

/* A library that was loaded with RTLD_LOCAL has CUPTI among its own dependencies alone. */
EXPORTED int cuptiSubscribe(void *subscriber, void *callback, void *data)
{
    static const char *const usual[] = {"libcupti.so.13", "libcupti.so.12", "libcupti.so"};
    libc_resolve();
    const struct module *caller = modules_locate((uintptr_t)__builtin_return_address(0));
    __typeof__(cuptiSubscribe) *real = libc.dlsym(RTLD_NEXT, "cuptiSubscribe");
    if (!real && caller)
        real = find_in(caller->path);
    for (size_t i = 0; !real && i < COUNT_OF(usual); i++)
        real = find_in(usual[i]);
    dlerror();
    int result = real ? real(subscriber, callback, data) : NOT_INITIALIZED;
    if (result == MULTIPLE_SUBSCRIBERS)
        agent_note(NOTE_CUDA_RIVAL, 0, NULL);
    return result;
}
