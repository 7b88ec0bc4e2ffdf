/* Buffers, images, pipes and shared virtual memory. These take the objects lock themselves. */
#pragma once

#include "record/probes/opencl/call.h"

/* `host` is the pointer given with CL_MEM_USE_HOST_PTR, or NULL. */
void memory_made(struct call *call, cl_mem memory, cl_context context, size_t bytes,
                 const void *host);

/* For an object whose size only the driver knows. `view_of` is its backing buffer, or NULL. */
void memory_made_shaped(struct call *call, cl_mem memory, cl_context context, cl_mem view_of);

/* `kind` is RECORD_MAP or RECORD_UNMAP. */
void memory_mapped(struct call *call, enum record_kind kind, cl_mem memory, const void *address);

/* Shared virtual memory is charged at once, to its context's first device. */
void svm_reserve(struct call *call, cl_context context, size_t bytes);
void svm_made(struct call *call, const void *pointer, cl_context context, cl_mem_flags flags,
              cl_uint alignment);
void svm_free(struct call *call, cl_uint count, void *const *pointers);
void svm_keep_if_failed(struct call *call, cl_uint count, void *const *pointers);
void svm_check(struct call *call, const void *pointer);
void svm_mapped(struct call *call, enum record_kind kind, const void *pointer);

/* Needs the objects lock. Finds the allocation holding `pointer`, or a freed one starting there. */
struct object *svm_find(const void *pointer);
