/* Every function that the probe wraps, and what each means for resources and timing.
 *
 * A row is  KIND(name, traits, before, after, parameters...),  where KIND says what it returns:
 *   STATUS   an error code.
 *   OBJECT   `type`, given first; the error code goes to its last parameter, which is implied.
 *   ADDRESS  a pointer, and no error code.
 *   NOTHING  nothing.
 * `before` and `after` are expressions over the parameters, `call` and `result`. The first may
 * change the parameters. Both always run. Every parameter that is a handle is checked for use after
 * release automatically, unless the row's traits (enum call_trait) include UNCHECKED. */
#pragma once

/* clang-format off */

#define CONTEXT (cl_context, context)
#define DEVICE (cl_device_id, device)
#define DEVICES (cl_uint, device_count), (const cl_device_id *, devices)
#define QUEUE (cl_command_queue, queue)
#define MEMORY (cl_mem, memory)
#define MEMORIES (cl_uint, count), (const cl_mem *, list)
#define FROM_TO (cl_mem, from), (cl_mem, to)
#define PROGRAM (cl_program, program)
#define KERNEL (cl_kernel, kernel)
#define EVENT (cl_event, event)
#define PLATFORM (cl_platform_id, platform)
#define FLAGS (cl_mem_flags, flags)
#define FORMAT (const cl_image_format *, format)
#define HOST (void *, host)
#define BLOCKING (cl_bool, blocking)
#define SIZE(name) (size_t, name)
#define TRIPLE(name) (const size_t *, name)
#define ANSWER (size_t, size), (void *, value), (size_t *, size_out)
#define QUESTION (cl_uint, what), ANSWER
#define FILLED(type) (cl_uint, room), (type *, items), (cl_uint *, count_out)
#define WAIT_LIST (cl_uint, wait_count), (const cl_event *, wait_list)
#define EVENTS WAIT_LIST, (cl_event *, event)
#define CALLBACK(type) (type *, callback), (void *, data)
#define PITCHES SIZE(row), SIZE(slice), SIZE(other_row), SIZE(other_slice)

typedef void context_callback(const char *problem, const void *details, size_t size, void *data);
typedef void context_destructor(cl_context context, void *data);
typedef void memory_destructor(cl_mem memory, void *data);
typedef void program_callback(cl_program program, void *data);
typedef void native_kernel(void *arguments);
typedef void svm_destructor(cl_command_queue queue, cl_uint count, void **pointers, void *data);

/* Shapes that many rows share. */
#define NONE (void)0
#define PLAIN(name, ...) STATUS(name, BRIEF, NONE, NONE, __VA_ARGS__)
#define GETTER(name, ...) \
    STATUS(name, BRIEF, timing_settle_count(what), lifetime_fetched(call, what, value), \
           __VA_ARGS__, QUESTION)
#define COUNTED(retain, release, type, kind) \
    STATUS(retain, BRIEF | UNCHECKED, lifetime_check_retain(call, handle, kind), \
           lifetime_retained(call, handle, kind), (type, handle)) \
    STATUS(release, BRIEF | UNCHECKED, lifetime_release(call, handle, kind), NONE, (type, handle))
#define MAKER(type, kind, name, traits, parent, detail, ...) \
    OBJECT(type, name, traits, NONE, lifetime_made(call, result, kind, parent, detail), __VA_ARGS__)
#define BUFFER_MAKER(name, ...) \
    OBJECT(cl_mem, name, BRIEF, NONE, \
           memory_made(call, result, context, size, flags & CL_MEM_USE_HOST_PTR ? host : NULL), \
           CONTEXT, __VA_ARGS__, SIZE(size), HOST)
#define MEMORY_MAKER(name, view_of, ...) \
    OBJECT(cl_mem, name, BRIEF, NONE, memory_made_shaped(call, result, context, view_of), CONTEXT, \
           __VA_ARGS__)
#define QUEUE_MAKER(name) \
    OBJECT(cl_command_queue, name, BLOCKS, list = queue_profile_list(call, list), \
           queue_made(call, result, context, device), CONTEXT, DEVICE, (const cl_ulong *, list))
#define DEVICE_MAKER(name, property) \
    STATUS(name, BLOCKS, count_out = lifetime_count_into(call, items, count_out), \
           lifetime_made_devices(call, items, count_out), DEVICE, (const property *, properties), \
           FILLED(cl_device_id))
/* WORK describes a command, with initialisers of a struct work. */
#define WORK(...) \
    event = command_begin(call, queue, wait_count, wait_list, event, &(struct work){__VA_ARGS__})
#define COMMAND(name, work, ...) STATUS(name, BLOCKS, work, command_end(call), QUEUE, __VA_ARGS__)
#define TRANSFER(label, ...) WORK(.name = "[OpenCL " label "]", .kind = ACTIVITY_COPY, __VA_ARGS__)
#define FILL(...) WORK(.name = "[OpenCL memset]", .kind = ACTIVITY_FILL, __VA_ARGS__)
#define SHARING(name) COMMAND(name, WORK(.list = list, .count = count), MEMORIES, EVENTS)
#define SUB_GROUP_GETTER(name) \
    PLAIN(name, KERNEL, DEVICE, (cl_uint, what), SIZE(input_size), (const void *, input), ANSWER)
#define GL_TEXTURE_MAKER(name) \
    MEMORY_MAKER(name, NULL, FLAGS, (cl_GLenum, target), (cl_GLint, level), (cl_GLuint, texture))

/* The rows follow the order of the dispatch table, without its Direct3D entries. */

#define OPENCL_1_0 \
    STATUS(clGetPlatformIDs, BLOCKS, NONE, NONE, FILLED(cl_platform_id)) \
    PLAIN(clGetPlatformInfo, PLATFORM, QUESTION) \
    STATUS(clGetDeviceIDs, BLOCKS, NONE, NONE, PLATFORM, (cl_device_type, type), \
           FILLED(cl_device_id)) \
    STATUS(clGetDeviceInfo, BRIEF, NONE, devices_shrink_answer(call, what, value), DEVICE, \
           QUESTION) \
    MAKER(cl_context, KIND_CONTEXT, clCreateContext, BLOCKS, NULL, \
          devices_of_context(call, result), (const cl_context_properties *, properties), DEVICES, \
          CALLBACK(context_callback)) \
    MAKER(cl_context, KIND_CONTEXT, clCreateContextFromType, BLOCKS, NULL, \
          devices_of_context(call, result), (const cl_context_properties *, properties), \
          (cl_device_type, type), CALLBACK(context_callback)) \
    COUNTED(clRetainContext, clReleaseContext, cl_context, KIND_CONTEXT) \
    GETTER(clGetContextInfo, CONTEXT) \
    OBJECT(cl_command_queue, clCreateCommandQueue, BLOCKS, bits = queue_profile_bits(call, bits), \
           queue_made(call, result, context, device), CONTEXT, DEVICE, (cl_bitfield, bits)) \
    COUNTED(clRetainCommandQueue, clReleaseCommandQueue, cl_command_queue, KIND_QUEUE) \
    STATUS(clGetCommandQueueInfo, BRIEF, queue_answer(call, queue, what, size, value, size_out), \
           queue_mask_answer(call, queue, what, value), QUEUE, QUESTION) \
    STATUS(clSetCommandQueueProperty, BLOCKS, NONE, queue_changed(call, queue, bits, old_bits), \
           QUEUE, (cl_bitfield, bits), (cl_bool, enable), (cl_bitfield *, old_bits)) \
    BUFFER_MAKER(clCreateBuffer, FLAGS) \
    MEMORY_MAKER(clCreateImage2D, NULL, FLAGS, FORMAT, SIZE(width), SIZE(height), SIZE(row), HOST) \
    MEMORY_MAKER(clCreateImage3D, NULL, FLAGS, FORMAT, SIZE(width), SIZE(height), SIZE(depth), \
                 SIZE(row), SIZE(slice), HOST) \
    COUNTED(clRetainMemObject, clReleaseMemObject, cl_mem, KIND_MEMORY) \
    PLAIN(clGetSupportedImageFormats, CONTEXT, FLAGS, (cl_mem_object_type, type), \
          FILLED(cl_image_format)) \
    GETTER(clGetMemObjectInfo, MEMORY) \
    GETTER(clGetImageInfo, MEMORY) \
    MAKER(cl_sampler, KIND_SAMPLER, clCreateSampler, BRIEF, context, 0, CONTEXT, \
          (cl_bool, normalised), (cl_addressing_mode, addressing), (cl_filter_mode, filter)) \
    COUNTED(clRetainSampler, clReleaseSampler, cl_sampler, KIND_SAMPLER) \
    GETTER(clGetSamplerInfo, (cl_sampler, sampler)) \
    MAKER(cl_program, KIND_PROGRAM, clCreateProgramWithSource, BRIEF, context, \
          program_digest(call, count, texts, sizes), CONTEXT, (cl_uint, count), \
          (const char **, texts), (const size_t *, sizes)) \
    MAKER(cl_program, KIND_PROGRAM, clCreateProgramWithBinary, BLOCKS, context, \
          program_digest(call, device_count, (const char **)binaries, sizes), CONTEXT, DEVICES, \
          (const size_t *, sizes), (const unsigned char **, binaries), (cl_int *, statuses)) \
    COUNTED(clRetainProgram, clReleaseProgram, cl_program, KIND_PROGRAM) \
    STATUS(clBuildProgram, BLOCKS, lifetime_lend(callback ? program : NULL), \
           program_built(call, program, options), PROGRAM, DEVICES, (const char *, options), \
           CALLBACK(program_callback)) \
    PLAIN(clUnloadCompiler, (void, )) \
    GETTER(clGetProgramInfo, PROGRAM) \
    PLAIN(clGetProgramBuildInfo, PROGRAM, DEVICE, QUESTION) \
    OBJECT(cl_kernel, clCreateKernel, BRIEF, NONE, kernel_made(call, result, program, NULL), \
           PROGRAM, (const char *, name)) \
    STATUS(clCreateKernelsInProgram, BRIEF, \
           count_out = lifetime_count_into(call, items, count_out), \
           kernels_made(call, items, count_out, program), PROGRAM, FILLED(cl_kernel)) \
    COUNTED(clRetainKernel, clReleaseKernel, cl_kernel, KIND_KERNEL) \
    STATUS(clSetKernelArg, BRIEF | UNCHECKED, kernel_set_value(call, kernel, index, size, value), \
           NONE, KERNEL, (cl_uint, index), SIZE(size), (const void *, value)) \
    GETTER(clGetKernelInfo, KERNEL) \
    PLAIN(clGetKernelWorkGroupInfo, KERNEL, DEVICE, QUESTION) \
    STATUS(clWaitForEvents, BLOCKS, lifetime_check_events(call, wait_count, wait_list), \
           timing_collect(true), WAIT_LIST) \
    STATUS(clGetEventInfo, BRIEF, timing_settle_count(what), \
           timing_event_answered(call, event, what, value), EVENT, QUESTION) \
    COUNTED(clRetainEvent, clReleaseEvent, cl_event, KIND_EVENT) \
    STATUS(clGetEventProfilingInfo, BRIEF, queue_hide_profile(call, event), NONE, EVENT, QUESTION) \
    STATUS(clFlush, BLOCKS, NONE, NONE, QUEUE) \
    STATUS(clFinish, BLOCKS, NONE, timing_collect(true), QUEUE) \
    COMMAND(clEnqueueReadBuffer, \
            TRANSFER("memcpy DtoH", .memory = {memory}, .bytes = size, .blocks = blocking), \
            MEMORY, BLOCKING, SIZE(offset), SIZE(size), HOST, EVENTS) \
    COMMAND(clEnqueueWriteBuffer, \
            TRANSFER("memcpy HtoD", .memory = {memory}, .bytes = size, .blocks = blocking), \
            MEMORY, BLOCKING, SIZE(offset), SIZE(size), (const void *, host), EVENTS) \
    COMMAND(clEnqueueCopyBuffer, TRANSFER("memcpy DtoD", .memory = {from, to}, .bytes = size), \
            FROM_TO, SIZE(from_offset), SIZE(to_offset), SIZE(size), EVENTS) \
    COMMAND(clEnqueueReadImage, \
            TRANSFER("memcpy ItoH", .memory = {memory}, .region = region, .image = memory, \
                     .blocks = blocking), \
            MEMORY, BLOCKING, TRIPLE(origin), TRIPLE(region), SIZE(row), SIZE(slice), HOST, \
            EVENTS) \
    COMMAND(clEnqueueWriteImage, \
            TRANSFER("memcpy HtoI", .memory = {memory}, .region = region, .image = memory, \
                     .blocks = blocking), \
            MEMORY, BLOCKING, TRIPLE(origin), TRIPLE(region), SIZE(row), SIZE(slice), \
            (const void *, host), EVENTS) \
    COMMAND(clEnqueueCopyImage, \
            TRANSFER("memcpy ItoI", .memory = {from, to}, .region = region, .image = from), \
            FROM_TO, TRIPLE(from_origin), TRIPLE(to_origin), TRIPLE(region), EVENTS) \
    COMMAND(clEnqueueCopyImageToBuffer, \
            TRANSFER("memcpy ItoD", .memory = {from, to}, .region = region, .image = from), \
            FROM_TO, TRIPLE(origin), TRIPLE(region), SIZE(offset), EVENTS) \
    COMMAND(clEnqueueCopyBufferToImage, \
            TRANSFER("memcpy DtoI", .memory = {from, to}, .region = region, .image = to), FROM_TO, \
            SIZE(offset), TRIPLE(origin), TRIPLE(region), EVENTS) \
    OBJECT(void *, clEnqueueMapBuffer, BLOCKS, \
           TRANSFER("map", .memory = {memory}, .bytes = size, .blocks = blocking), \
           (command_end(call), memory_mapped(call, RECORD_MAP, memory, result)), QUEUE, MEMORY, \
           BLOCKING, (cl_map_flags, flags), SIZE(offset), SIZE(size), EVENTS) \
    OBJECT(void *, clEnqueueMapImage, BLOCKS, \
           TRANSFER("map", .memory = {memory}, .region = region, .image = memory, \
                    .blocks = blocking), \
           (command_end(call), memory_mapped(call, RECORD_MAP, memory, result)), QUEUE, MEMORY, \
           BLOCKING, (cl_map_flags, flags), TRIPLE(origin), TRIPLE(region), (size_t *, row), \
           (size_t *, slice), EVENTS) \
    STATUS(clEnqueueUnmapMemObject, BLOCKS, TRANSFER("unmap", .memory = {memory}), \
           (command_end(call), memory_mapped(call, RECORD_UNMAP, memory, host)), QUEUE, MEMORY, \
           HOST, EVENTS) \
    COMMAND(clEnqueueNDRangeKernel, WORK(.kernel = kernel), KERNEL, (cl_uint, dimensions), \
            TRIPLE(offset), TRIPLE(global), TRIPLE(local), EVENTS) \
    COMMAND(clEnqueueTask, WORK(.kernel = kernel), KERNEL, EVENTS) \
    COMMAND(clEnqueueNativeKernel, \
            WORK(.name = "[OpenCL native kernel]", .list = list, .count = count), \
            (native_kernel *, function), (void *, arguments), SIZE(size), MEMORIES, \
            (const void **, places), EVENTS) \
    COMMAND(clEnqueueMarker, command_begin(call, queue, 0, NULL, event, &(struct work){0}), \
            (cl_event *, event)) \
    STATUS(clEnqueueWaitForEvents, BLOCKS, lifetime_check_events(call, wait_count, wait_list), \
           NONE, QUEUE, WAIT_LIST) \
    STATUS(clEnqueueBarrier, BLOCKS, NONE, NONE, QUEUE) \
    ADDRESS(clGetExtensionFunctionAddress, BRIEF, NONE, \
            result = routes_wrap_extension(call->route, name, result), (const char *, name)) \
    MEMORY_MAKER(clCreateFromGLBuffer, NULL, FLAGS, (cl_GLuint, buffer)) \
    GL_TEXTURE_MAKER(clCreateFromGLTexture2D) \
    GL_TEXTURE_MAKER(clCreateFromGLTexture3D) \
    MEMORY_MAKER(clCreateFromGLRenderbuffer, NULL, FLAGS, (cl_GLuint, buffer)) \
    PLAIN(clGetGLObjectInfo, MEMORY, (cl_gl_object_type *, type), (cl_GLuint *, name)) \
    PLAIN(clGetGLTextureInfo, MEMORY, QUESTION) \
    SHARING(clEnqueueAcquireGLObjects) \
    SHARING(clEnqueueReleaseGLObjects) \
    PLAIN(clGetGLContextInfoKHR, (const cl_context_properties *, properties), QUESTION)

#define OPENCL_1_1 \
    STATUS(clSetEventCallback, BRIEF, timing_wrap_callback(event, &callback, &data), \
           timing_drop_failed_callback(call, callback, data), EVENT, (cl_int, when), \
           CALLBACK(event_callback)) \
    MAKER(cl_mem, KIND_MEMORY, clCreateSubBuffer, BRIEF, memory, 0, MEMORY, FLAGS, \
          (cl_buffer_create_type, type), (const void *, region)) \
    PLAIN(clSetMemObjectDestructorCallback, MEMORY, CALLBACK(memory_destructor)) \
    MAKER(cl_event, KIND_EVENT, clCreateUserEvent, BRIEF, context, 0, CONTEXT) \
    STATUS(clSetUserEventStatus, BLOCKS, NONE, NONE, EVENT, (cl_int, state)) \
    COMMAND(clEnqueueReadBufferRect, \
            TRANSFER("memcpy DtoH", .memory = {memory}, .region = region, .blocks = blocking), \
            MEMORY, BLOCKING, TRIPLE(origin), TRIPLE(host_origin), TRIPLE(region), PITCHES, HOST, \
            EVENTS) \
    COMMAND(clEnqueueWriteBufferRect, \
            TRANSFER("memcpy HtoD", .memory = {memory}, .region = region, .blocks = blocking), \
            MEMORY, BLOCKING, TRIPLE(origin), TRIPLE(host_origin), TRIPLE(region), PITCHES, \
            (const void *, host), EVENTS) \
    COMMAND(clEnqueueCopyBufferRect, \
            TRANSFER("memcpy DtoD", .memory = {from, to}, .region = region), \
            FROM_TO, TRIPLE(from_origin), TRIPLE(to_origin), TRIPLE(region), PITCHES, EVENTS) \
    DEVICE_MAKER(clCreateSubDevicesEXT, cl_device_partition_property_ext) \
    COUNTED(clRetainDeviceEXT, clReleaseDeviceEXT, cl_device_id, KIND_DEVICE) \
    MAKER(cl_event, KIND_EVENT, clCreateEventFromGLsyncKHR, BRIEF, context, 0, CONTEXT, \
          (cl_GLsync, sync))

#define OPENCL_1_2 \
    DEVICE_MAKER(clCreateSubDevices, cl_device_partition_property) \
    COUNTED(clRetainDevice, clReleaseDevice, cl_device_id, KIND_DEVICE) \
    MEMORY_MAKER(clCreateImage, result ? shape->buffer : NULL, FLAGS, FORMAT, \
                 (const cl_image_desc *, shape), HOST) \
    MAKER(cl_program, KIND_PROGRAM, clCreateProgramWithBuiltInKernels, BLOCKS, context, \
          program_digest(call, 1, &names, NULL), CONTEXT, DEVICES, (const char *, names)) \
    STATUS(clCompileProgram, BLOCKS, lifetime_lend(callback ? program : NULL), NONE, PROGRAM, \
           DEVICES, (const char *, options), (cl_uint, count), (const cl_program *, headers), \
           (const char **, names), CALLBACK(program_callback)) \
    OBJECT(cl_program, clLinkProgram, BLOCKS | LENDS_UNSEEN, NONE, \
           lifetime_made(call, result, KIND_PROGRAM, context, result ? (uintptr_t)parts[0] : 0), \
           CONTEXT, DEVICES, (const char *, options), (cl_uint, count), \
           (const cl_program *, parts), CALLBACK(program_callback)) \
    PLAIN(clUnloadPlatformCompiler, PLATFORM) \
    PLAIN(clGetKernelArgInfo, KERNEL, (cl_uint, index), QUESTION) \
    COMMAND(clEnqueueFillBuffer, FILL(.memory = {memory}, .bytes = size), MEMORY, \
            (const void *, pattern), SIZE(pattern_size), SIZE(offset), SIZE(size), EVENTS) \
    COMMAND(clEnqueueFillImage, FILL(.memory = {memory}, .region = region, .image = memory), \
            MEMORY, (const void *, colour), TRIPLE(origin), TRIPLE(region), EVENTS) \
    COMMAND(clEnqueueMigrateMemObjects, \
            TRANSFER("migrate", .list = list, \
                     .count = flags & CL_MIGRATE_MEM_OBJECT_HOST ? 0 : count), \
            MEMORIES, (cl_mem_migration_flags, flags), EVENTS) \
    COMMAND(clEnqueueMarkerWithWaitList, WORK(0), EVENTS) \
    COMMAND(clEnqueueBarrierWithWaitList, WORK(0), EVENTS) \
    ADDRESS(clGetExtensionFunctionAddressForPlatform, BRIEF, NONE, \
            result = routes_wrap_extension(call->route, name, result), PLATFORM, \
            (const char *, name)) \
    GL_TEXTURE_MAKER(clCreateFromGLTexture)

#define OPENCL_2_0 \
    MEMORY_MAKER(clCreateFromEGLImageKHR, NULL, (void *, display), (void *, image), FLAGS, \
                 (const intptr_t *, properties)) \
    SHARING(clEnqueueAcquireEGLObjectsKHR) \
    SHARING(clEnqueueReleaseEGLObjectsKHR) \
    MAKER(cl_event, KIND_EVENT, clCreateEventFromEGLSyncKHR, BRIEF, context, 0, CONTEXT, \
          (void *, sync), (void *, display)) \
    QUEUE_MAKER(clCreateCommandQueueWithProperties) \
    MEMORY_MAKER(clCreatePipe, NULL, FLAGS, (cl_uint, packet_size), (cl_uint, packets), \
                 (const cl_pipe_properties *, properties)) \
    PLAIN(clGetPipeInfo, MEMORY, QUESTION) \
    ADDRESS(clSVMAlloc, BRIEF, svm_reserve(call, context, size), \
            svm_made(call, result, context, flags, alignment), CONTEXT, FLAGS, SIZE(size), \
            (cl_uint, alignment)) \
    NOTHING(clSVMFree, BRIEF, svm_free(call, 1, &pointer), NONE, CONTEXT, (void *, pointer)) \
    STATUS(clEnqueueSVMFree, BLOCKS, \
           (lifetime_lend(callback ? queue : NULL), svm_free(call, callback ? 0 : count, \
                                                             pointers), \
            WORK(0)), \
           (command_end(call), svm_keep_if_failed(call, callback ? 0 : count, pointers)), QUEUE, \
           (cl_uint, count), (void **, pointers), CALLBACK(svm_destructor), EVENTS) \
    COMMAND(clEnqueueSVMMemcpy, TRANSFER("memcpy SVM", .bytes = size, .blocks = blocking), \
            BLOCKING, \
            (void *, to), (const void *, from), SIZE(size), EVENTS) \
    COMMAND(clEnqueueSVMMemFill, (svm_check(call, pointer), FILL(.bytes = size)), \
            (void *, pointer), \
            (const void *, pattern), SIZE(pattern_size), SIZE(size), EVENTS) \
    STATUS(clEnqueueSVMMap, BLOCKS, \
           (svm_check(call, pointer), TRANSFER("map", .bytes = size, .blocks = blocking)), \
           (command_end(call), svm_mapped(call, RECORD_MAP, pointer)), QUEUE, BLOCKING, \
           (cl_map_flags, flags), (void *, pointer), SIZE(size), EVENTS) \
    STATUS(clEnqueueSVMUnmap, BLOCKS, (svm_check(call, pointer), TRANSFER("unmap", .bytes = 0)), \
           (command_end(call), svm_mapped(call, RECORD_UNMAP, pointer)), QUEUE, (void *, pointer), \
           EVENTS) \
    MAKER(cl_sampler, KIND_SAMPLER, clCreateSamplerWithProperties, BRIEF, context, 0, CONTEXT, \
          (const cl_sampler_properties *, properties)) \
    STATUS(clSetKernelArgSVMPointer, BRIEF | UNCHECKED, \
           kernel_set_pointer(call, kernel, index, pointer), NONE, KERNEL, (cl_uint, index), \
           (const void *, pointer)) \
    PLAIN(clSetKernelExecInfo, KERNEL, (cl_uint, what), SIZE(size), (const void *, value)) \
    SUB_GROUP_GETTER(clGetKernelSubGroupInfoKHR)

#define OPENCL_2_1 \
    OBJECT(cl_kernel, clCloneKernel, BRIEF, NONE, kernel_made(call, result, NULL, kernel), KERNEL) \
    MAKER(cl_program, KIND_PROGRAM, clCreateProgramWithIL, BLOCKS, context, \
          program_digest(call, 1, (const char **)&code, &size), CONTEXT, (const void *, code), \
          SIZE(size)) \
    COMMAND(clEnqueueSVMMigrateMem, TRANSFER("migrate", .bytes = 0), (cl_uint, count), \
            (const void **, pointers), (const size_t *, sizes), (cl_mem_migration_flags, flags), \
            EVENTS) \
    PLAIN(clGetDeviceAndHostTimer, DEVICE, (cl_ulong *, device_time), (cl_ulong *, host_time)) \
    PLAIN(clGetHostTimer, DEVICE, (cl_ulong *, host_time)) \
    SUB_GROUP_GETTER(clGetKernelSubGroupInfo) \
    PLAIN(clSetDefaultDeviceCommandQueue, CONTEXT, DEVICE, QUEUE)

#define OPENCL_2_2 \
    PLAIN(clSetProgramReleaseCallback, PROGRAM, CALLBACK(program_callback)) \
    PLAIN(clSetProgramSpecializationConstant, PROGRAM, (cl_uint, id), SIZE(size), \
          (const void *, value))

#define OPENCL_3_0 \
    BUFFER_MAKER(clCreateBufferWithProperties, (const cl_ulong *, properties), FLAGS) \
    MEMORY_MAKER(clCreateImageWithProperties, result ? shape->buffer : NULL, \
                 (const cl_ulong *, properties), FLAGS, FORMAT, (const cl_image_desc *, shape), \
                 HOST) \
    STATUS(clSetContextDestructorCallback, BRIEF, timing_expect_destructor(), NONE, CONTEXT, \
           CALLBACK(context_destructor))

#define OPENCL_CORE OPENCL_1_0 OPENCL_1_1 OPENCL_1_2 OPENCL_2_0 OPENCL_2_1 OPENCL_2_2 OPENCL_3_0

/* Extension functions bypass the dispatch table. These are wrapped because they return objects that
 * the core functions then release. */
#define SEMAPHORE_COMMAND(name) \
    COMMAND(name, WORK(0), (cl_uint, count), (const void *, semaphores), (const void *, payloads), \
            EVENTS)

#define OPENCL_EXTENSIONS \
    QUEUE_MAKER(clCreateCommandQueueWithPropertiesKHR) \
    MAKER(cl_program, KIND_PROGRAM, clCreateProgramWithILKHR, BLOCKS, context, \
          program_digest(call, 1, (const char **)&code, &size), CONTEXT, (const void *, code), \
          SIZE(size)) \
    STATUS(clEnqueueCommandBufferKHR, BLOCKS, lifetime_check_events(call, wait_count, wait_list), \
           command_made_event(call, event), (cl_uint, count), (cl_command_queue *, queues), \
           (void *, commands), EVENTS) \
    SHARING(clEnqueueAcquireExternalMemObjectsKHR) \
    SHARING(clEnqueueReleaseExternalMemObjectsKHR) \
    SEMAPHORE_COMMAND(clEnqueueWaitSemaphoresKHR) \
    SEMAPHORE_COMMAND(clEnqueueSignalSemaphoresKHR) \
    COMMAND(clEnqueueMigrateMemObjectEXT, TRANSFER("migrate", .bytes = 0), MEMORIES, \
            (cl_bitfield, flags), EVENTS) \
    BUFFER_MAKER(clCreateBufferNV, FLAGS, (cl_bitfield, nvidia_flags)) \
    BUFFER_MAKER(clCreateBufferWithPropertiesINTEL, (const cl_ulong *, properties), FLAGS) \
    COMMAND(clEnqueueMemcpyINTEL, TRANSFER("memcpy USM", .bytes = size, .blocks = blocking), \
            BLOCKING, (void *, to), (const void *, from), SIZE(size), EVENTS) \
    COMMAND(clEnqueueMemFillINTEL, FILL(.bytes = size), (void *, pointer), \
            (const void *, pattern), \
            SIZE(pattern_size), SIZE(size), EVENTS) \
    COMMAND(clEnqueueMigrateMemINTEL, TRANSFER("migrate", .bytes = size), (const void *, pointer), \
            SIZE(size), (cl_mem_migration_flags, flags), EVENTS) \
    COMMAND(clEnqueueMemAdviseINTEL, WORK(0), (const void *, pointer), SIZE(size), \
            (cl_uint, advice), EVENTS) \
    MEMORY_MAKER(clImportMemoryARM, NULL, FLAGS, (const intptr_t *, properties), HOST, SIZE(size))

/* clang-format on */
