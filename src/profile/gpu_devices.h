/* CUDA's devices and streams: what they are called, and how much each did. */
#pragma once

#include "store/replay.h"

struct gpu_device {
    uint32_t image;
    uint64_t fields[DEVICE_FIELDS];
};

struct gpu_stream {
    uint32_t image;
    uint32_t device;
    uint32_t context;
    uint32_t number;
    uint64_t activities;
    uint64_t total_ns;
};

/* A zeroed one is empty. */
struct gpu_devices {
    VECTOR(struct gpu_device) all;
    VECTOR(struct gpu_stream) streams; /* after gpu_devices_finish(): the busiest first */
    struct map device_index;
    struct map stream_index;
    struct map labels;
};

void gpu_devices_deinit(struct gpu_devices *devices);

/* Takes note of devices and labels, and ignores other events. */
void gpu_devices_observe(struct gpu_devices *devices, const struct event *event);
void gpu_devices_count(struct gpu_devices *devices, const struct event *activity);
void gpu_devices_finish(struct gpu_devices *devices);

/* Both return a string, which is 0 if there is none. A device's label comes before its model. */
uint32_t gpu_devices_label(const struct gpu_devices *devices, uint32_t image,
                           enum label_object object, uint64_t number);
uint32_t gpu_devices_name(const struct gpu_devices *devices, uint32_t image, uint64_t device);
