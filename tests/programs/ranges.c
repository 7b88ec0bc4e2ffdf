/* Marks its work with NVIDIA's own NVTX header. */
#include <alloca.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define KEEP_FRAME() __asm__ volatile("" ::: "memory")

static void *end_range(void *range)
{
    nvtxRangeEnd(*(nvtxRangeId_t *)range);
    return NULL;
}

static void every_form(void)
{
    nvtxDomainHandle_t domain = nvtxDomainCreateA("library");
    nvtxEventAttributes_t event = {.version = NVTX_VERSION,
                                   .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                   .messageType = NVTX_MESSAGE_TYPE_REGISTERED};
    event.message.registered = nvtxDomainRegisterStringA(domain, "registered");
    nvtxNameOsThreadA((uint32_t)gettid(), "leader");
    printf("%d", nvtxRangePushA("outer")); /* the range */
    printf(" %d", nvtxDomainRangePushEx(domain, &event));
    printf(" %d", nvtxRangePushW(L"wide \u00e9\u4e16\U0001f600"));
    usleep(20000);
    printf(" %d", nvtxRangePop());
    printf(" %d", nvtxRangePop());
    usleep(50000);
    printf(" %d", nvtxDomainRangePop(domain));
    printf(" %d\n", nvtxRangePop());
    nvtxMarkA("=1+1 \"quoted\", \x1b[31m");
    nvtxMarkA(NULL);
    nvtxRangeId_t range = nvtxRangeStartA("handed over");
    pthread_t thread;
    pthread_create(&thread, NULL, end_range, &range);
    pthread_join(thread, NULL);
    nvtxRangePushA("never ended");
}

static __attribute__((noinline)) void leaf(const char *name)
{
    nvtxMarkA(name);
    KEEP_FRAME();
}

static __attribute__((noinline)) void left(const char *name)
{
    leaf(name);
    KEEP_FRAME();
}

static __attribute__((noinline)) void right(const char *name)
{
    leaf(name);
    __asm__ volatile("nop"); /* so that the compiler does not merge it with the last */
}

/* Found through its frame pointer. */
static __attribute__((noinline)) void padded(size_t inner, const char *name)
{
    volatile char *room = alloca(inner);
    room[0] = 0;
    leaf(name);
    KEEP_FRAME();
}

/* The stacks are equally deep and come in long runs, so that a wrong guess would stick. Each mark
 * has a name of its own, which says how it was reached. */
static void look_alikes(void)
{
    unsigned state = 1;
    for (int i = 0, way = 0; i < 3000; i++) {
        state = state * 1103515245 + 12345;
        way = state >> 28 < 2 ? (int)(state >> 16) % 3 : way;
        char name[32];
        snprintf(name, sizeof name, "%s %d", way == 0 ? "left" : way == 1 ? "right" : "padded", i);
        if (way == 2)
            padded(16 + (state >> 30) * 16, name);
        else
            (way ? right : left)(name);
    }
}

int main(int count, char **arguments)
{
    (void)arguments;
    (count > 1 ? look_alikes : every_form)();
    return 0;
}
