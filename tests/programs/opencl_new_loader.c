/* Stands between an old loader and $REAL_LAYER, and starts that as Khronos's new loader does. */
#include "opencl.h"

#include <CL/cl_layer.h>
#include <dlfcn.h>

cl_int clGetLayerInfo(cl_layer_info what, size_t size, void *value, size_t *size_out)
{
    *(cl_layer_api_version *)value = CL_LAYER_API_VERSION_100;
    return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint count, const cl_icd_dispatch *target, cl_uint *count_out,
                   const cl_icd_dispatch **table_out)
{
    cl_int (*start)(cl_uint, const void *, cl_uint *, const cl_icd_dispatch **, const void *) =
        dlsym(dlopen(getenv("REAL_LAYER"), RTLD_NOW), "clInitLayerWithProperties");
    return start ? start(count, target, count_out, table_out, NULL) : CL_INVALID_OPERATION;
}
