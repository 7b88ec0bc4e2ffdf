#include "record/probes/opencl/kernels.h"

#include "base/hash.h"
#include "record/probes/opencl/lifetime.h"
#include "record/probes/opencl/memory.h"

#include <stdlib.h>
#include <string.h>

uint64_t program_digest(const struct call *call, cl_uint count, const char *const *texts,
                        const size_t *sizes)
{
    uint64_t digest = 0;
    for (cl_uint i = 0; !call->status && i < count; i++)
        digest = hash_pair(digest,
                           hash_bytes(texts[i], sizes && sizes[i] ? sizes[i] : strlen(texts[i])));
    return (uint32_t)digest;
}

void program_built(struct call *call, cl_program program, const char *options)
{
    if (!options || !*options)
        return;
    call_lock(call);
    struct object *object = objects_find(program, KIND_PROGRAM);
    if (object) {
        object->detail = (uint32_t)hash_pair(object->detail, hash_bytes(options, strlen(options)));
        call_record(
            call, RECORD_REDEFINE,
            (uint64_t[RESOURCE_FIELDS]){
                [RESOURCE_HANDLE] = (uintptr_t)program, [RESOURCE_VARIANT] = object->detail});
    }
    call_unlock(call);
}

/* Returns the kernel's name, which the caller frees; or NULL. */
static char *ask_name(const struct call *call, cl_kernel kernel)
{
    size_t size = 0;
    call->next->clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, 0, NULL, &size);
    char *name = calloc(size + 1, 1);
    if (name)
        call->next->clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, size, name, NULL);
    return name;
}

static void copy_arguments(struct object *kernel, const struct object *original)
{
    if (original && original->list_count == kernel->list_count && kernel->list_count)
        memcpy(kernel->list, original->list, kernel->list_count * sizeof(struct argument));
}

void kernel_made(struct call *call, cl_kernel kernel, cl_program program, cl_kernel original)
{
    if (!kernel)
        return;
    cl_uint count = 0;
    call->next->clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL);
    if (!program)
        call->next->clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof program, &program, NULL);
    char *name = ask_name(call, kernel);
    call_lock(call);
    const struct object *source = objects_find(program, KIND_PROGRAM);
    uint32_t digest =
        (uint32_t)hash_pair(name ? hash_bytes(name, strlen(name)) : 0, source ? source->detail : 0);
    struct object *object = lifetime_add(call, kernel, KIND_KERNEL, program, 0, digest);
    if (object) {
        object->name = name;
        object->list = calloc(count + 1, sizeof(struct argument));
        object->list_count = object->list ? count : 0;
        copy_arguments(object, objects_find(original, KIND_KERNEL));
    } else {
        free(name);
    }
    call_unlock(call);
}

void kernels_made(struct call *call, const cl_kernel *kernels, const cl_uint *count,
                  cl_program program)
{
    for (cl_uint i = 0; !call->status && kernels && i < *count; i++)
        kernel_made(call, kernels[i], program, NULL);
}

/* Call with the objects lock held; this releases it. `value` may be NULL. */
static void set_argument(struct call *call, cl_kernel handle, cl_uint index,
                         const struct object *value)
{
    struct argument argument = {0};
    if (value)
        argument = (struct argument){value->handle, value->serial, value->sequence, value->kind};
    struct object *kernel = objects_find(handle, KIND_KERNEL);
    if (kernel && index < kernel->list_count) {
        argument.role = ((struct argument *)kernel->list)[index].role;
        ((struct argument *)kernel->list)[index] = argument;
    }
    bool stale_kernel = kernel && object_is_stale(kernel);
    bool stale_value = value && object_is_stale(value);
    objects_unlock();
    if (UNLIKELY(stale_kernel))
        lifetime_check(call, handle, KIND_KERNEL);
    if (UNLIKELY(stale_value))
        lifetime_check(call, argument.handle, argument.kind);
}

/* Whether the kernel argument is a memory object, and not a scalar that happens to equal a handle,
 * as a reused host address can. For a buffer, try setting the argument to NULL, which a scalar
 * refuses; the program's own call then overwrites it. For an image, go by the declared address
 * space, which a driver may not have kept. */
static bool takes_object(const struct call *call, cl_kernel kernel, cl_uint index, bool is_buffer)
{
    cl_kernel_arg_address_qualifier space = 0;
    if (is_buffer)
        return call->next->clSetKernelArg(kernel, index, sizeof(cl_mem), NULL) == CL_SUCCESS;
    if (call->next->clGetKernelArgInfo)
        call->next->clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof space,
                                       &space, NULL);
    return space != CL_KERNEL_ARG_ADDRESS_PRIVATE;
}

/* Needs the objects lock. NULL if the kernel is unknown or stale, or has no such argument. */
static struct argument *argument_of(cl_kernel handle, cl_uint index)
{
    struct object *kernel = objects_find(handle, KIND_KERNEL);
    return kernel && !object_is_stale(kernel) && index < kernel->list_count
               ? &((struct argument *)kernel->list)[index]
               : NULL;
}

void kernel_set_value(struct call *call, cl_kernel kernel, cl_uint index, size_t size,
                      const void *value)
{
    const void *handle = NULL;
    if (value && size == sizeof handle)
        memcpy(&handle, value, sizeof handle);
    objects_lock();
    const struct object *object = handle ? objects_find(handle, KIND_NONE) : NULL;
    struct argument *argument =
        object && object->kind == KIND_MEMORY ? argument_of(kernel, index) : NULL;
    if (argument && argument->role == ARGUMENT_UNKNOWN) {
        bool is_buffer = !object->is_shaped;
        objects_unlock();
        bool is_object = takes_object(call, kernel, index, is_buffer);
        objects_lock();
        object = objects_find(handle, KIND_NONE);
        argument = argument_of(kernel, index);
        if (argument)
            argument->role = is_object ? ARGUMENT_OBJECT : ARGUMENT_NUMBER;
    }
    bool is_handle = object && (object->kind == KIND_MEMORY || object->kind == KIND_SAMPLER) &&
                     !(argument && argument->role == ARGUMENT_NUMBER);
    set_argument(call, kernel, index, is_handle ? object : NULL);
}

void kernel_set_pointer(struct call *call, cl_kernel kernel, cl_uint index, const void *pointer)
{
    objects_lock();
    set_argument(call, kernel, index, svm_find(pointer));
}
