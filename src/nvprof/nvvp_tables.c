#include "nvprof/nvvp.h"

#define ACTIVITY(member) offsetof(struct activity_event, member)
#define PAGING(member) offsetof(struct paging_event, member)
#define DEVICE(member) offsetof(struct device_event, member)

#define ON_A_STREAM                                                   \
    {"deviceId", ACTIVITY(device)}, {"contextId", ACTIVITY(context)}, \
        {"streamId", ACTIVITY(queue)},                                \
    {                                                                 \
        "correlationId", ACTIVITY(correlation)                        \
    }
#define OF_A_COPY                                                                    \
    ON_A_STREAM, {"bytes", ACTIVITY(bytes)}, {"srcKind", ACTIVITY(transfer.source)}, \
        {"dstKind", ACTIVITY(transfer.target)},                                      \
    {                                                                                \
        "flags", ACTIVITY(transfer.is_asynchronous)                                  \
    }

static const struct nvvp_column device[] = {
    {"id", DEVICE(number)},
    {"globalMemorySize", DEVICE(bytes)},
    {"computeCapabilityMajor", DEVICE(major)},
    {"computeCapabilityMinor", DEVICE(minor)},
    {"numMultiprocessors", DEVICE(processors)},
    {0},
};

static const struct nvvp_column copy[] = {OF_A_COPY, {0}};

static const struct nvvp_column peer_copy[] = {
    OF_A_COPY,
    {"srcDeviceId", ACTIVITY(transfer.source_device)},
    {"srcContextId", ACTIVITY(transfer.source_context)},
    {"dstDeviceId", ACTIVITY(transfer.target_device)},
    {"dstContextId", ACTIVITY(transfer.target_context)},
    {0},
};

static const struct nvvp_column fill[] = {
    ON_A_STREAM,
    {"bytes", ACTIVITY(bytes)},
    {"memoryKind", ACTIVITY(transfer.target)},
    {"flags", ACTIVITY(transfer.is_asynchronous)},
    {"value", ACTIVITY(transfer.value)},
    {0},
};

static const struct nvvp_column kernel[] = {
    ON_A_STREAM,
    {"gridX", ACTIVITY(kernel.grid[0])},
    {"gridY", ACTIVITY(kernel.grid[1])},
    {"gridZ", ACTIVITY(kernel.grid[2])},
    {"blockX", ACTIVITY(kernel.block[0])},
    {"blockY", ACTIVITY(kernel.block[1])},
    {"blockZ", ACTIVITY(kernel.block[2])},
    {"registersPerThread", ACTIVITY(kernel.registers)},
    {"staticSharedMemory", ACTIVITY(kernel.static_shared)},
    {"dynamicSharedMemory", ACTIVITY(kernel.dynamic_shared)},
    {"localMemoryPerThread", ACTIVITY(kernel.local)},
    {"graphId", ACTIVITY(kernel.graph)},
    {"graphNodeId", ACTIVITY(kernel.graph_node)},
    {0},
};

static const struct nvvp_column paging[] = {
    {"counterKind", PAGING(kind)},
    {"address", PAGING(address)},
    {"value", PAGING(value)},
    {"srcId", PAGING(source)},
    {"dstId", PAGING(target)},
    {"flags", PAGING(cause)},
    {0},
};

const struct nvvp_table nvvp_tables[NVVP_TABLES] = {
    [NVVP_DEVICES] = {"DEVICE", EVENT_DEVICE, .columns = device},
    [NVVP_COPIES] = {"MEMCPY", EVENT_ACTIVITY, ACTIVITY_COPY, copy},
    [NVVP_FILLS] = {"MEMSET", EVENT_ACTIVITY, ACTIVITY_FILL, fill},
    [NVVP_SERIAL_KERNELS] = {"KERNEL", EVENT_ACTIVITY, ACTIVITY_KERNEL, kernel},
    [NVVP_KERNELS] = {"CONCURRENT_KERNEL", EVENT_ACTIVITY, ACTIVITY_KERNEL, kernel},
    [NVVP_PEER_COPIES] = {"MEMCPY2", EVENT_ACTIVITY, ACTIVITY_COPY, peer_copy},
    [NVVP_PAGING] = {"UNIFIED_MEMORY_COUNTER", EVENT_PAGING, .columns = paging},
};
