#include "record/agent/stacks/providers.h"

#include "record/agent/stacks/interpreter.h"

const struct frame_provider *frame_providers[MOST_PROVIDERS];

/* Changes the first entry that holds `old`. The release pairs with providers_next(). */
static bool replace(const struct frame_provider *old, const struct frame_provider *new)
{
    for (size_t i = 0; i < MOST_PROVIDERS; i++) {
        const struct frame_provider *expected = old;
        if (__atomic_compare_exchange_n(&frame_providers[i], &expected, new, false,
                                        __ATOMIC_RELEASE, __ATOMIC_RELAXED))
            return true;
    }
    return false;
}

void providers_add(const struct frame_provider *provider)
{
    if (!replace(provider, provider))
        replace(NULL, provider);
}

void providers_remove(const struct frame_provider *provider)
{
    replace(provider, NULL);
}

void providers_forget_module(uintptr_t code_start)
{
    const struct frame_provider *provider;
    for (size_t i = 0; (provider = providers_next(&i));)
        if (provider->interpreter && provider->interpreter->code.start == code_start)
            providers_remove(provider);
}

bool providers_have_interpreter(void)
{
    return providers_next_interpreter(&(size_t){0});
}
