#include "profile/gpu_devices.h"

void gpu_devices_deinit(struct gpu_devices *devices)
{
    VECTOR_FREE(&devices->all);
    VECTOR_FREE(&devices->streams);
    VECTOR_FREE(&devices->given);
    map_deinit(&devices->device_index);
    map_deinit(&devices->stream_index);
    map_deinit(&devices->labels);
}

static uint64_t label_space(uint32_t image, uint64_t object)
{
    return (uint64_t)image << 32 | (uint32_t)object;
}

void gpu_devices_observe(struct gpu_devices *devices, const struct event *event)
{
    const uint64_t *fields = event->fields;
    if (event->kind == RECORD_DEVICE) {
        uint32_t number = map_intern(&devices->device_index, event->image, fields[DEVICE_NUMBER],
                                     devices->all.count + 1);
        VECTOR_EXTEND(&devices->all, number);
        struct gpu_device *device = &devices->all.items[number - 1];
        device->image = event->image;
        memcpy(device->fields, fields, sizeof device->fields);
    } else if (event->kind == RECORD_LABEL && fields[LABEL_TEXT]) {
        uint64_t space = label_space(event->image, fields[LABEL_OBJECT]);
        map_remove(&devices->labels, space, fields[LABEL_NUMBER]);
        map_intern(&devices->labels, space, fields[LABEL_NUMBER], fields[LABEL_TEXT]);
    }
}

void gpu_devices_count(struct gpu_devices *devices, const struct event *activity)
{
    const uint64_t *fields = activity->fields;
    if (fields[ACTIVITY_DOMAIN] != DOMAIN_CUDA)
        return;
    uint32_t number =
        map_intern(&devices->stream_index, label_space(activity->image, fields[ACTIVITY_CONTEXT]),
                   fields[ACTIVITY_QUEUE], devices->streams.count + 1);
    VECTOR_EXTEND(&devices->streams, number);
    struct gpu_stream *stream = &devices->streams.items[number - 1];
    *stream = (struct gpu_stream){
        .image = activity->image,
        .device = (uint32_t)fields[ACTIVITY_DEVICE],
        .context = (uint32_t)fields[ACTIVITY_CONTEXT],
        .number = (uint32_t)fields[ACTIVITY_QUEUE],
        .activities = stream->activities + 1,
        .total_ns = stream->total_ns + fields[ACTIVITY_DURATION],
    };
}

static int compare_streams(const void *left, const void *right)
{
    const struct gpu_stream *a = left;
    const struct gpu_stream *b = right;
    if (a->total_ns != b->total_ns)
        return COMPARE(b->total_ns, a->total_ns);
    return a->image != b->image ? COMPARE(a->image, b->image) : COMPARE(a->number, b->number);
}

void gpu_devices_finish(struct gpu_devices *devices)
{
    VECTOR_SORT(&devices->streams, compare_streams);
}

void gpu_devices_give_label(struct gpu_devices *devices, struct given_label label)
{
    size_t known = devices->labels.count;
    map_intern(&devices->labels, label_space(label.image, label.fields[LABEL_OBJECT]),
               label.fields[LABEL_NUMBER], label.fields[LABEL_TEXT]);
    if (devices->labels.count > known)
        *VECTOR_ADD(&devices->given) = label;
}

uint32_t gpu_devices_label(const struct gpu_devices *devices, uint32_t image,
                           enum label_object object, uint64_t number)
{
    return map_get(&devices->labels, label_space(image, object), number);
}

uint32_t gpu_devices_name(const struct gpu_devices *devices, uint32_t image, uint64_t device)
{
    uint32_t label = gpu_devices_label(devices, image, LABEL_DEVICE, device);
    uint32_t number = map_get(&devices->device_index, image, device);
    return label || !number ? label : (uint32_t)devices->all.items[number - 1].fields[DEVICE_NAME];
}
