/* Records are read through their oldest usable layouts. Later versions only add to the end, or
 * change members that are not read here, so one build serves every CUPTI. */
#include "base/macros.h"
#include "probes/cuda/cuda.h"

#include <stdlib.h>

/* A flush withholds any buffer with an unfinished record, so small ones lose less to a SIGKILL. */
#define BUFFER_SIZE (256 * 1024UL)

/* CUPTI_ACTIVITY_ATTR_MEM_ALLOCATION_TYPE_HOST_PINNED: with timings kept in host memory, those of
 * finished kernels survive a later kernel's fault. */
#define ATTRIBUTE_HOST_PINNED ((CUpti_ActivityAttribute)8)

static uint64_t clock_offset; /* from CUPTI's clock to the journal's */

struct activity {
    enum activity_kind kind;
    const char *name;
    uint64_t start;
    uint64_t end;
    uint32_t correlation;
    uint32_t device;
    uint32_t stream;
    uint64_t bytes;
};

#define ACTIVITY_OF(record, activity_kind, activity_name, size)                                \
    (struct activity)                                                                          \
    {                                                                                          \
        activity_kind, activity_name, (record)->start, (record)->end, (record)->correlationId, \
            (record)->deviceId, (record)->streamId, size                                       \
    }

static const char *copy_name(uint8_t kind)
{
    static const char *const names[] = {
        [CUPTI_ACTIVITY_MEMCPY_KIND_HTOD] = "[CUDA memcpy HtoD]",
        [CUPTI_ACTIVITY_MEMCPY_KIND_DTOH] = "[CUDA memcpy DtoH]",
        [CUPTI_ACTIVITY_MEMCPY_KIND_HTOA] = "[CUDA memcpy HtoA]",
        [CUPTI_ACTIVITY_MEMCPY_KIND_ATOH] = "[CUDA memcpy AtoH]",
        [CUPTI_ACTIVITY_MEMCPY_KIND_ATOA] = "[CUDA memcpy AtoA]",
        [CUPTI_ACTIVITY_MEMCPY_KIND_ATOD] = "[CUDA memcpy AtoD]",
        [CUPTI_ACTIVITY_MEMCPY_KIND_DTOA] = "[CUDA memcpy DtoA]",
        [CUPTI_ACTIVITY_MEMCPY_KIND_DTOD] = "[CUDA memcpy DtoD]",
        [CUPTI_ACTIVITY_MEMCPY_KIND_HTOH] = "[CUDA memcpy HtoH]",
        [CUPTI_ACTIVITY_MEMCPY_KIND_PTOP] = "[CUDA memcpy PtoP]",
    };
    return kind < COUNT_OF(names) && names[kind] ? names[kind] : "[CUDA memcpy]";
}

static bool decode(const CUpti_Activity *record, struct activity *activity)
{
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
        const CUpti_ActivityKernel4 *kernel = (const void *)record;
        *activity = ACTIVITY_OF(kernel, ACTIVITY_KERNEL, kernel->name, 0);
    } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
        const CUpti_ActivityMemcpy *copy = (const void *)record;
        *activity = ACTIVITY_OF(copy, ACTIVITY_COPY, copy_name(copy->copyKind), copy->bytes);
    } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET) {
        const CUpti_ActivityMemset *fill = (const void *)record;
        *activity = ACTIVITY_OF(fill, ACTIVITY_FILL, "[CUDA memset]", fill->bytes);
    } else {
        return false;
    }
    return true;
}

static void write_activity(struct agent_thread *thread, const struct activity *activity,
                           uint64_t now)
{
    bool timed = activity->start && activity->end >= activity->start;
    uint64_t fields[ACTIVITY_FIELDS] = {
        [ACTIVITY_DOMAIN] = DOMAIN_CUDA,
        [ACTIVITY_KIND] = activity->kind,
        [ACTIVITY_NAME] = agent->string(thread, activity->name),
        [ACTIVITY_CORRELATION] = activity->correlation,
        [ACTIVITY_AGE] = timed ? zigzag_encode((int64_t)(now - activity->start - clock_offset)) : 0,
        [ACTIVITY_DURATION] = timed ? GREATER(activity->end - activity->start, 1) : 0,
        [ACTIVITY_DEVICE] = activity->device,
        [ACTIVITY_QUEUE] = activity->stream,
        [ACTIVITY_BYTES] = activity->bytes,
    };
    agent->event(thread, RECORD_ACTIVITY, now, fields, ACTIVITY_FIELDS);
}

static void provide_buffer(uint8_t **buffer, size_t *size, size_t *most_records)
{
    *buffer = malloc(BUFFER_SIZE);
    *size = *buffer ? BUFFER_SIZE : 0;
    *most_records = 0;
}

static void consume_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                           size_t used)
{
    (void)size;
    size_t dropped = 0;
    cupti.ActivityGetNumDroppedRecords(context, stream, &dropped);
    struct agent_thread *thread = agent->enter();
    if (thread) {
        uint64_t now = agent->now();
        CUpti_Activity *record = NULL;
        struct activity activity;
        while (cupti.ActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS)
            if (decode(record, &activity))
                write_activity(thread, &activity, now);
        agent->count_loss(thread, (uint32_t)LESSER(dropped, UINT32_MAX));
        agent->leave(thread);
    }
    free(buffer);
}

CUptiResult activities_start(void)
{
    uint64_t theirs = 0;
    if (!cupti.ActivityRegisterTimestampCallback ||
        cupti.ActivityRegisterTimestampCallback(agent->now) != CUPTI_SUCCESS) {
        cupti.GetTimestamp(&theirs);
        clock_offset = agent->now() - theirs;
    }
    uint8_t pinned = 1;
    size_t size = sizeof pinned;
    cupti.ActivitySetAttribute(ATTRIBUTE_HOST_PINNED, &size, &pinned);

    CUptiResult result = cupti.ActivityRegisterCallbacks(provide_buffer, consume_buffer);
    if (result == CUPTI_SUCCESS)
        result = cupti.ActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    if (result == CUPTI_SUCCESS) {
        cupti.ActivityEnable(CUPTI_ACTIVITY_KIND_MEMCPY);
        cupti.ActivityEnable(CUPTI_ACTIVITY_KIND_MEMSET);
    }
    return result;
}
