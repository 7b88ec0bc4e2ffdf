#include "model/api_errors.h"

#include "base/alloc.h"
#include "journal/cuda_names.h"

/* Indexed by the negated code. Spelled out, since this must build without OpenCL's headers. */
static const char *const opencl_errors[] = {
    [1] = "CL_DEVICE_NOT_FOUND",
    [2] = "CL_DEVICE_NOT_AVAILABLE",
    [3] = "CL_COMPILER_NOT_AVAILABLE",
    [4] = "CL_MEM_OBJECT_ALLOCATION_FAILURE",
    [5] = "CL_OUT_OF_RESOURCES",
    [6] = "CL_OUT_OF_HOST_MEMORY",
    [7] = "CL_PROFILING_INFO_NOT_AVAILABLE",
    [8] = "CL_MEM_COPY_OVERLAP",
    [9] = "CL_IMAGE_FORMAT_MISMATCH",
    [10] = "CL_IMAGE_FORMAT_NOT_SUPPORTED",
    [11] = "CL_BUILD_PROGRAM_FAILURE",
    [12] = "CL_MAP_FAILURE",
    [13] = "CL_MISALIGNED_SUB_BUFFER_OFFSET",
    [14] = "CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST",
    [15] = "CL_COMPILE_PROGRAM_FAILURE",
    [16] = "CL_LINKER_NOT_AVAILABLE",
    [17] = "CL_LINK_PROGRAM_FAILURE",
    [18] = "CL_DEVICE_PARTITION_FAILED",
    [19] = "CL_KERNEL_ARG_INFO_NOT_AVAILABLE",
    [30] = "CL_INVALID_VALUE",
    [31] = "CL_INVALID_DEVICE_TYPE",
    [32] = "CL_INVALID_PLATFORM",
    [33] = "CL_INVALID_DEVICE",
    [34] = "CL_INVALID_CONTEXT",
    [35] = "CL_INVALID_QUEUE_PROPERTIES",
    [36] = "CL_INVALID_COMMAND_QUEUE",
    [37] = "CL_INVALID_HOST_PTR",
    [38] = "CL_INVALID_MEM_OBJECT",
    [39] = "CL_INVALID_IMAGE_FORMAT_DESCRIPTOR",
    [40] = "CL_INVALID_IMAGE_SIZE",
    [41] = "CL_INVALID_SAMPLER",
    [42] = "CL_INVALID_BINARY",
    [43] = "CL_INVALID_BUILD_OPTIONS",
    [44] = "CL_INVALID_PROGRAM",
    [45] = "CL_INVALID_PROGRAM_EXECUTABLE",
    [46] = "CL_INVALID_KERNEL_NAME",
    [47] = "CL_INVALID_KERNEL_DEFINITION",
    [48] = "CL_INVALID_KERNEL",
    [49] = "CL_INVALID_ARG_INDEX",
    [50] = "CL_INVALID_ARG_VALUE",
    [51] = "CL_INVALID_ARG_SIZE",
    [52] = "CL_INVALID_KERNEL_ARGS",
    [53] = "CL_INVALID_WORK_DIMENSION",
    [54] = "CL_INVALID_WORK_GROUP_SIZE",
    [55] = "CL_INVALID_WORK_ITEM_SIZE",
    [56] = "CL_INVALID_GLOBAL_OFFSET",
    [57] = "CL_INVALID_EVENT_WAIT_LIST",
    [58] = "CL_INVALID_EVENT",
    [59] = "CL_INVALID_OPERATION",
    [60] = "CL_INVALID_GL_OBJECT",
    [61] = "CL_INVALID_BUFFER_SIZE",
    [62] = "CL_INVALID_MIP_LEVEL",
    [63] = "CL_INVALID_GLOBAL_WORK_SIZE",
    [64] = "CL_INVALID_PROPERTY",
    [65] = "CL_INVALID_IMAGE_DESCRIPTOR",
    [66] = "CL_INVALID_COMPILER_OPTIONS",
    [67] = "CL_INVALID_LINKER_OPTIONS",
    [68] = "CL_INVALID_DEVICE_PARTITION_COUNT",
    [69] = "CL_INVALID_PIPE_SIZE",
    [70] = "CL_INVALID_DEVICE_QUEUE",
    [71] = "CL_INVALID_SPEC_ID",
    [72] = "CL_MAX_SIZE_RESTRICTION_EXCEEDED",
};

/* The runtime and the driver share their numbers, but not their names. */
static const struct cuda_error {
    int32_t code;
    const char *runtime;
    const char *driver;
} cuda_errors[] = {
    {1, "InvalidValue", "INVALID_VALUE"},
    {2, "MemoryAllocation", "OUT_OF_MEMORY"},
    {3, "InitializationError", "NOT_INITIALIZED"},
    {4, "CudartUnloading", "DEINITIALIZED"},
    {5, "ProfilerDisabled", "PROFILER_DISABLED"},
    {6, "ProfilerNotInitialized", "PROFILER_NOT_INITIALIZED"},
    {7, "ProfilerAlreadyStarted", "PROFILER_ALREADY_STARTED"},
    {8, "ProfilerAlreadyStopped", "PROFILER_ALREADY_STOPPED"},
    {9, "InvalidConfiguration", NULL},
    {12, "InvalidPitchValue", NULL},
    {13, "InvalidSymbol", NULL},
    {16, "InvalidHostPointer", NULL},
    {17, "InvalidDevicePointer", NULL},
    {18, "InvalidTexture", NULL},
    {19, "InvalidTextureBinding", NULL},
    {20, "InvalidChannelDescriptor", NULL},
    {21, "InvalidMemcpyDirection", NULL},
    {22, "AddressOfConstant", NULL},
    {23, "TextureFetchFailed", NULL},
    {24, "TextureNotBound", NULL},
    {25, "SynchronizationError", NULL},
    {26, "InvalidFilterSetting", NULL},
    {27, "InvalidNormSetting", NULL},
    {28, "MixedDeviceExecution", NULL},
    {31, "NotYetImplemented", NULL},
    {32, "MemoryValueTooLarge", NULL},
    {34, "StubLibrary", "STUB_LIBRARY"},
    {35, "InsufficientDriver", NULL},
    {36, "CallRequiresNewerDriver", "CALL_REQUIRES_NEWER_DRIVER"},
    {37, "InvalidSurface", NULL},
    {43, "DuplicateVariableName", NULL},
    {44, "DuplicateTextureName", NULL},
    {45, "DuplicateSurfaceName", NULL},
    {46, "DevicesUnavailable", "DEVICE_UNAVAILABLE"},
    {49, "IncompatibleDriverContext", NULL},
    {52, "MissingConfiguration", NULL},
    {53, "PriorLaunchFailure", NULL},
    {65, "LaunchMaxDepthExceeded", NULL},
    {66, "LaunchFileScopedTex", NULL},
    {67, "LaunchFileScopedSurf", NULL},
    {68, "SyncDepthExceeded", NULL},
    {69, "LaunchPendingCountExceeded", NULL},
    {98, "InvalidDeviceFunction", NULL},
    {100, "NoDevice", "NO_DEVICE"},
    {101, "InvalidDevice", "INVALID_DEVICE"},
    {102, "DeviceNotLicensed", "DEVICE_NOT_LICENSED"},
    {103, "SoftwareValidityNotEstablished", NULL},
    {127, "StartupFailure", NULL},
    {200, "InvalidKernelImage", "INVALID_IMAGE"},
    {201, "DeviceUninitialized", "INVALID_CONTEXT"},
    {202, NULL, "CONTEXT_ALREADY_CURRENT"},
    {205, "MapBufferObjectFailed", "MAP_FAILED"},
    {206, "UnmapBufferObjectFailed", "UNMAP_FAILED"},
    {207, "ArrayIsMapped", "ARRAY_IS_MAPPED"},
    {208, "AlreadyMapped", "ALREADY_MAPPED"},
    {209, "NoKernelImageForDevice", "NO_BINARY_FOR_GPU"},
    {210, "AlreadyAcquired", "ALREADY_ACQUIRED"},
    {211, "NotMapped", "NOT_MAPPED"},
    {212, "NotMappedAsArray", "NOT_MAPPED_AS_ARRAY"},
    {213, "NotMappedAsPointer", "NOT_MAPPED_AS_POINTER"},
    {214, "ECCUncorrectable", "ECC_UNCORRECTABLE"},
    {215, "UnsupportedLimit", "UNSUPPORTED_LIMIT"},
    {216, "DeviceAlreadyInUse", "CONTEXT_ALREADY_IN_USE"},
    {217, "PeerAccessUnsupported", "PEER_ACCESS_UNSUPPORTED"},
    {218, "InvalidPtx", "INVALID_PTX"},
    {219, "InvalidGraphicsContext", "INVALID_GRAPHICS_CONTEXT"},
    {220, "NvlinkUncorrectable", "NVLINK_UNCORRECTABLE"},
    {221, "JitCompilerNotFound", "JIT_COMPILER_NOT_FOUND"},
    {222, "UnsupportedPtxVersion", "UNSUPPORTED_PTX_VERSION"},
    {223, "JitCompilationDisabled", "JIT_COMPILATION_DISABLED"},
    {224, "UnsupportedExecAffinity", "UNSUPPORTED_EXEC_AFFINITY"},
    {225, "UnsupportedDevSideSync", "UNSUPPORTED_DEVSIDE_SYNC"},
    {226, "Contained", "CONTAINED"},
    {300, "InvalidSource", "INVALID_SOURCE"},
    {301, "FileNotFound", "FILE_NOT_FOUND"},
    {302, "SharedObjectSymbolNotFound", "SHARED_OBJECT_SYMBOL_NOT_FOUND"},
    {303, "SharedObjectInitFailed", "SHARED_OBJECT_INIT_FAILED"},
    {304, "OperatingSystem", "OPERATING_SYSTEM"},
    {400, "InvalidResourceHandle", "INVALID_HANDLE"},
    {401, "IllegalState", "ILLEGAL_STATE"},
    {402, "LossyQuery", "LOSSY_QUERY"},
    {500, "SymbolNotFound", "NOT_FOUND"},
    {600, "NotReady", "NOT_READY"},
    {700, "IllegalAddress", "ILLEGAL_ADDRESS"},
    {701, "LaunchOutOfResources", "LAUNCH_OUT_OF_RESOURCES"},
    {702, "LaunchTimeout", "LAUNCH_TIMEOUT"},
    {703, "LaunchIncompatibleTexturing", "LAUNCH_INCOMPATIBLE_TEXTURING"},
    {704, "PeerAccessAlreadyEnabled", "PEER_ACCESS_ALREADY_ENABLED"},
    {705, "PeerAccessNotEnabled", "PEER_ACCESS_NOT_ENABLED"},
    {708, "SetOnActiveProcess", "PRIMARY_CONTEXT_ACTIVE"},
    {709, "ContextIsDestroyed", "CONTEXT_IS_DESTROYED"},
    {710, "Assert", "ASSERT"},
    {711, "TooManyPeers", "TOO_MANY_PEERS"},
    {712, "HostMemoryAlreadyRegistered", "HOST_MEMORY_ALREADY_REGISTERED"},
    {713, "HostMemoryNotRegistered", "HOST_MEMORY_NOT_REGISTERED"},
    {714, "HardwareStackError", "HARDWARE_STACK_ERROR"},
    {715, "IllegalInstruction", "ILLEGAL_INSTRUCTION"},
    {716, "MisalignedAddress", "MISALIGNED_ADDRESS"},
    {717, "InvalidAddressSpace", "INVALID_ADDRESS_SPACE"},
    {718, "InvalidPc", "INVALID_PC"},
    {719, "LaunchFailure", "LAUNCH_FAILED"},
    {720, "CooperativeLaunchTooLarge", "COOPERATIVE_LAUNCH_TOO_LARGE"},
    {721, "TensorMemoryLeak", "TENSOR_MEMORY_LEAK"},
    {800, "NotPermitted", "NOT_PERMITTED"},
    {801, "NotSupported", "NOT_SUPPORTED"},
    {802, "SystemNotReady", "SYSTEM_NOT_READY"},
    {803, "SystemDriverMismatch", "SYSTEM_DRIVER_MISMATCH"},
    {804, "CompatNotSupportedOnDevice", "COMPAT_NOT_SUPPORTED_ON_DEVICE"},
    {805, "MpsConnectionFailed", "MPS_CONNECTION_FAILED"},
    {806, "MpsRpcFailure", "MPS_RPC_FAILURE"},
    {807, "MpsServerNotReady", "MPS_SERVER_NOT_READY"},
    {808, "MpsMaxClientsReached", "MPS_MAX_CLIENTS_REACHED"},
    {809, "MpsMaxConnectionsReached", "MPS_MAX_CONNECTIONS_REACHED"},
    {810, "MpsClientTerminated", "MPS_CLIENT_TERMINATED"},
    {811, "CdpNotSupported", "CDP_NOT_SUPPORTED"},
    {812, "CdpVersionMismatch", "CDP_VERSION_MISMATCH"},
    {900, "StreamCaptureUnsupported", "STREAM_CAPTURE_UNSUPPORTED"},
    {901, "StreamCaptureInvalidated", "STREAM_CAPTURE_INVALIDATED"},
    {902, "StreamCaptureMerge", "STREAM_CAPTURE_MERGE"},
    {903, "StreamCaptureUnmatched", "STREAM_CAPTURE_UNMATCHED"},
    {904, "StreamCaptureUnjoined", "STREAM_CAPTURE_UNJOINED"},
    {905, "StreamCaptureIsolation", "STREAM_CAPTURE_ISOLATION"},
    {906, "StreamCaptureImplicit", "STREAM_CAPTURE_IMPLICIT"},
    {907, "CapturedEvent", "CAPTURED_EVENT"},
    {908, "StreamCaptureWrongThread", "STREAM_CAPTURE_WRONG_THREAD"},
    {909, "Timeout", "TIMEOUT"},
    {910, "GraphExecUpdateFailure", "GRAPH_EXEC_UPDATE_FAILURE"},
    {911, "ExternalDevice", "EXTERNAL_DEVICE"},
    {912, "InvalidClusterSize", "INVALID_CLUSTER_SIZE"},
    {913, "FunctionNotLoaded", "FUNCTION_NOT_LOADED"},
    {914, "InvalidResourceType", "INVALID_RESOURCE_TYPE"},
    {915, "InvalidResourceConfiguration", "INVALID_RESOURCE_CONFIGURATION"},
    {916, NULL, "KEY_ROTATION"},
    {999, "Unknown", "UNKNOWN"},
};

char *api_error_name(enum span_domain domain, const char *function, int32_t error)
{
    uint32_t index = 0 - (uint32_t)error;
    if (domain == DOMAIN_OPENCL && index < COUNT_OF(opencl_errors) && opencl_errors[index])
        return alloc_printf("%s", opencl_errors[index]);
    for (size_t i = 0; domain == DOMAIN_CUDA && i < COUNT_OF(cuda_errors); i++) {
        const struct cuda_error *known = &cuda_errors[i];
        if (known->code != error)
            continue;
        if (known->runtime && (!known->driver || cuda_is_runtime_function(function)))
            return alloc_printf("cudaError%s", known->runtime);
        return alloc_printf("CUDA_ERROR_%s", known->driver);
    }
    return alloc_printf("error %d", error);
}

bool api_error_is_fault(enum span_domain domain, int32_t error)
{
    static const int32_t faults[] = {214, 226, 700, 702, 710, 714, 715,
                                     716, 717, 718, 719, 721, 810, 911};
    for (size_t i = 0; domain == DOMAIN_CUDA && i < COUNT_OF(faults); i++)
        if (faults[i] == error)
            return true;
    return false;
}

enum failed_free api_failed_free(int32_t error)
{
    enum {
        INVALID_VALUE = 1,
        DEINITIALIZED = 4,
        INVALID_HANDLE = 400,
        CONTEXT_IS_DESTROYED = 709
    };
    if (!error || error == INVALID_VALUE || error == INVALID_HANDLE)
        return FREE_WAS_INVALID;
    if (error == DEINITIALIZED || error == CONTEXT_IS_DESTROYED ||
        api_error_is_fault(DOMAIN_CUDA, error))
        return FREE_WAS_TOO_LATE;
    return FREE_WAS_DENIED;
}
