#include "store/nvvp.h"

#define ON_A_STREAM                                                                               \
    {"deviceId", ACTIVITY_DEVICE}, {"contextId", ACTIVITY_CONTEXT}, {"streamId", ACTIVITY_QUEUE}, \
    {                                                                                             \
        "correlationId", ACTIVITY_CORRELATION                                                     \
    }
#define OF_A_COPY                                                         \
    ON_A_STREAM, {"bytes", ACTIVITY_BYTES}, {"srcKind", TRANSFER_SOURCE}, \
        {"dstKind", TRANSFER_TARGET},                                     \
    {                                                                     \
        "flags", TRANSFER_ASYNCHRONOUS                                    \
    }

static const struct nvvp_column device[] = {
    {"id", DEVICE_NUMBER},
    {"globalMemorySize", DEVICE_BYTES},
    {"computeCapabilityMajor", DEVICE_MAJOR},
    {"computeCapabilityMinor", DEVICE_MINOR},
    {"numMultiprocessors", DEVICE_PROCESSORS},
    {0},
};

static const struct nvvp_column copy[] = {OF_A_COPY, {0}};

static const struct nvvp_column peer_copy[] = {
    OF_A_COPY,
    {"srcDeviceId", TRANSFER_SOURCE_DEVICE},
    {"srcContextId", TRANSFER_SOURCE_CONTEXT},
    {"dstDeviceId", TRANSFER_TARGET_DEVICE},
    {"dstContextId", TRANSFER_TARGET_CONTEXT},
    {0},
};

static const struct nvvp_column fill[] = {
    ON_A_STREAM,
    {"bytes", ACTIVITY_BYTES},
    {"memoryKind", TRANSFER_TARGET},
    {"flags", TRANSFER_ASYNCHRONOUS},
    {"value", TRANSFER_VALUE},
    {0},
};

static const struct nvvp_column kernel[] = {
    ON_A_STREAM,
    {"gridX", KERNEL_GRID},
    {"gridY", KERNEL_GRID + 1},
    {"gridZ", KERNEL_GRID + 2},
    {"blockX", KERNEL_BLOCK},
    {"blockY", KERNEL_BLOCK + 1},
    {"blockZ", KERNEL_BLOCK + 2},
    {"registersPerThread", KERNEL_REGISTERS},
    {"staticSharedMemory", KERNEL_STATIC_SHARED},
    {"dynamicSharedMemory", KERNEL_DYNAMIC_SHARED},
    {"localMemoryPerThread", KERNEL_LOCAL},
    {"graphId", KERNEL_GRAPH},
    {"graphNodeId", KERNEL_GRAPH_NODE},
    {0},
};

static const struct nvvp_column paging[] = {
    {"counterKind", PAGING_KIND},
    {"address", PAGING_ADDRESS},
    {"value", PAGING_VALUE},
    {"srcId", PAGING_SOURCE},
    {"dstId", PAGING_TARGET},
    {"flags", PAGING_CAUSE},
    {0},
};

const struct nvvp_table nvvp_tables[NVVP_TABLES] = {
    [NVVP_DEVICES] = {"DEVICE", RECORD_DEVICE, .columns = device},
    [NVVP_COPIES] = {"MEMCPY", RECORD_ACTIVITY, ACTIVITY_COPY, copy},
    [NVVP_FILLS] = {"MEMSET", RECORD_ACTIVITY, ACTIVITY_FILL, fill},
    [NVVP_SERIAL_KERNELS] = {"KERNEL", RECORD_ACTIVITY, ACTIVITY_KERNEL, kernel},
    [NVVP_KERNELS] = {"CONCURRENT_KERNEL", RECORD_ACTIVITY, ACTIVITY_KERNEL, kernel},
    [NVVP_PEER_COPIES] = {"MEMCPY2", RECORD_ACTIVITY, ACTIVITY_COPY, peer_copy},
    [NVVP_PAGING] = {"UNIFIED_MEMORY_COUNTER", RECORD_PAGING, .columns = paging},
};
