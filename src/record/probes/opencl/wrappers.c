/* Makes the wrappers, and each route's entry points, from the table in api.h. */
#include "record/probes/opencl/commands.h"
#include "record/probes/opencl/devices.h"
#include "record/probes/opencl/kernels.h"
#include "record/probes/opencl/lifetime.h"
#include "record/probes/opencl/memory.h"
#include "record/probes/opencl/parameters.h"
#include "record/probes/opencl/queues.h"
#include "record/probes/opencl/timing.h"

/* Included last, since its short macro names would clash with the headers above. */
#include "record/probes/opencl/api.h"

#define ERROR_OUT (cl_int *, error_out)

/* For each use of the table, ROW is defined anew. */
#define STATUS(name, traits, before, after, ...) \
    ROW(CALL_FOR_STATUS, cl_int, name, traits, (before), (after), __VA_ARGS__)
#define OBJECT(type, name, traits, before, after, ...) \
    ROW(CALL_FOR_OBJECT, type, name, traits, (before), (after), __VA_ARGS__, ERROR_OUT)
#define ADDRESS(name, traits, before, after, ...) \
    ROW(CALL_FOR_ADDRESS, void *, name, traits, (before), (after), __VA_ARGS__)
#define NOTHING(name, traits, before, after, ...) \
    ROW(CALL_FOR_NOTHING, void, name, traits, (before), (after), __VA_ARGS__)

#define ROW(how, type, name, ...) EXTENSION_##name,
enum extension {
    OPENCL_EXTENSIONS EXTENSION_COUNT
};
#undef ROW

_Static_assert(EXTENSION_COUNT <= MAX_EXTENSIONS, "a route has room for every extension");

#define ROW(how, type, name, ...) #name,
const char *const route_extension_names[MAX_EXTENSIONS] = {OPENCL_EXTENSIONS};
#undef ROW

/* The wrappers. */

/* clang-format off */
#define KIND_OF(type) \
    _Generic((type *)0, cl_context *: KIND_CONTEXT, cl_command_queue *: KIND_QUEUE, \
             cl_mem *: KIND_MEMORY, cl_sampler *: KIND_SAMPLER, cl_program *: KIND_PROGRAM, \
             cl_kernel *: KIND_KERNEL, cl_event *: KIND_EVENT, default: KIND_NONE)
/* clang-format on */

/* The `+ 0` keeps the expression valid for a `void` parameter, whose name is empty. */
#define CHECK_HANDLE(type, name)    \
    if (KIND_OF(type) != KIND_NONE) \
        lifetime_check(call, (const void *)((uintptr_t)name + 0), KIND_OF(type));

#define CALL_FOR_STATUS(type, invocation, after)              \
    type result = call->answered ? call->status : invocation; \
    call_returned(call, result, &named);                      \
    after;                                                    \
    call_end(call);                                           \
    return result;

#define CALL_FOR_OBJECT(type, invocation, after)      \
    cl_int *programs_error = error_out;               \
    cl_int status = call->status;                     \
    error_out = &status;                              \
    type result = call->answered ? NULL : invocation; \
    if (programs_error)                               \
        *programs_error = status;                     \
    call_returned(call, status, &named);              \
    after;                                            \
    call_end(call);                                   \
    return result;

#define CALL_FOR_ADDRESS(type, invocation, after)     \
    type result = call->answered ? NULL : invocation; \
    call_returned(call, CL_SUCCESS, &named);          \
    after;                                            \
    call_end(call);                                   \
    return result;

#define CALL_FOR_NOTHING(type, invocation, after) \
    invocation;                                   \
    call_returned(call, CL_SUCCESS, &named);      \
    after;                                        \
    call_end(call);

#define ROW(how, type, name, traits, before, after, ...)                         \
    static __attribute__((noinline)) type wrap_##name(DECLARATIONS(__VA_ARGS__)) \
    {                                                                            \
        static bool named;                                                       \
        struct call call[1];                                                     \
        bool is_new = call_begin(call, #name, traits);                           \
        __typeof__(wrap_##name) *real = REAL(name);                              \
        if (!is_new)                                                             \
            return real(ARGUMENTS(__VA_ARGS__));                                 \
        if (!((traits)&UNCHECKED)) {                                             \
            EACH(CHECK_HANDLE, WITH_NOTHING, __VA_ARGS__)                        \
        }                                                                        \
        before;                                                                  \
        how(type, real(ARGUMENTS(__VA_ARGS__)), after)                           \
    }

/* For a core function, the assignment above also checks the row against the headers. */
#define REAL(name) call->next->name
OPENCL_CORE
#undef REAL
#define REAL(name) call->route->extensions[EXTENSION_##name]
OPENCL_EXTENSIONS
#undef REAL
#undef ROW

/* One set of entry points for each loader or driver: see routes.h. */

#define ROUTE 0
#include "record/probes/opencl/entry_points.h"
#define ROUTE 1
#include "record/probes/opencl/entry_points.h"
#define ROUTE 2
#include "record/probes/opencl/entry_points.h"
#define ROUTE 3
#include "record/probes/opencl/entry_points.h"
#define ROUTE 4
#include "record/probes/opencl/entry_points.h"
#define ROUTE 5
#include "record/probes/opencl/entry_points.h"
#define ROUTE 6
#include "record/probes/opencl/entry_points.h"
#define ROUTE 7
#include "record/probes/opencl/entry_points.h"

const struct entry_points *const route_entry_points[MAX_ROUTES] = {
    &entry_points_0, &entry_points_1, &entry_points_2, &entry_points_3,
    &entry_points_4, &entry_points_5, &entry_points_6, &entry_points_7,
};
