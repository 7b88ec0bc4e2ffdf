/* The least that any tracer with CUPTI costs: the driver loads this library, which has kernels,
 * copies and memsets timed, and asks for a callback that does nothing at the calls that launch,
 * copy, set, wait, allocate or free. */
#include <cupti.h>
#include <stdlib.h>
#include <string.h>

#define BUFFER_SIZE (1 << 20)
#define MOST_FUNCTIONS 2048

static void lend(uint8_t **buffer, size_t *size, size_t *most_records)
{
    *buffer = malloc(BUFFER_SIZE);
    *size = BUFFER_SIZE;
    *most_records = 0;
}

static void take_back(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t used)
{
    (void)context, (void)stream, (void)size, (void)used;
    free(buffer);
}

static void ignore(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    (void)unused, (void)domain, (void)id, (void)data;
}

static void subscribe(CUpti_SubscriberHandle subscriber, CUpti_CallbackDomain domain)
{
    static const char *const parts[] = {"Launch", "Memcpy", "Memset", "Synchronize",
                                        "Malloc", "Alloc",  "Free",   NULL};
    const char *name;
    for (uint32_t id = 1; id < MOST_FUNCTIONS; id++)
        for (size_t i = 0; parts[i]; i++)
            if (cuptiGetCallbackName(domain, id, &name) == CUPTI_SUCCESS && strstr(name, parts[i]))
                cuptiEnableCallback(1, subscriber, domain, id);
}

int InitializeInjection(void);

int InitializeInjection(void)
{
    CUpti_SubscriberHandle subscriber;
    if (cuptiSubscribe(&subscriber, ignore, NULL) ||
        cuptiActivityRegisterCallbacks(lend, take_back) ||
        cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) ||
        cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMCPY) ||
        cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMSET))
        abort();
    subscribe(subscriber, CUPTI_CB_DOMAIN_RUNTIME_API);
    subscribe(subscriber, CUPTI_CB_DOMAIN_DRIVER_API);
    return 1;
}
