/* Programs and kernels. clSetKernelArg does not retain an object, so the probe remembers each
 * argument, to check it at the launch. These take the objects lock themselves. */
#pragma once

#include "record/probes/opencl/call.h"

/* Hashes a program's code. If `sizes` is NULL or a size is 0, the text is NUL-terminated. */
uint64_t program_digest(const struct call *call, cl_uint count, const char *const *texts,
                        const size_t *sizes);

/* After a build: mixes the options into the digest, since other options make another program. */
void program_built(struct call *call, cl_program program, const char *options);

/* A kernel comes from a program, or is the clone of an `original`. */
void kernel_made(struct call *call, cl_kernel kernel, cl_program program, cl_kernel original);
void kernels_made(struct call *call, const cl_kernel *kernels, const cl_uint *count,
                  cl_program program);

void kernel_set_value(struct call *call, cl_kernel kernel, cl_uint index, size_t size,
                      const void *value);
void kernel_set_pointer(struct call *call, cl_kernel kernel, cl_uint index, const void *pointer);
