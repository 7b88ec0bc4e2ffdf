/* Someone else's layer, which says when a buffer is made. */
#include "opencl.h"

#include <CL/cl_layer.h>

static const cl_icd_dispatch *next;

static cl_mem create(cl_context owner, cl_mem_flags flags, size_t size, void *host, cl_int *status)
{
    puts("the other layer");
    return next->clCreateBuffer(owner, flags, size, host, status);
}

cl_int clGetLayerInfo(cl_layer_info what, size_t size, void *value, size_t *size_out)
{
    *(cl_layer_api_version *)value = CL_LAYER_API_VERSION_100;
    return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint count, const cl_icd_dispatch *target, cl_uint *count_out,
                   const cl_icd_dispatch **table_out)
{
    static const cl_icd_dispatch table = {.clCreateBuffer = create};
    next = target;
    *count_out = sizeof table / sizeof(void *);
    *table_out = &table;
    return CL_SUCCESS;
}
