/* Tells the program's frames from those of the runtimes and bindings that it calls. */
#include "base/text.h"
#include "base/variables.h"
#include "profile/heap_callers.h"
#include "profile/sites.h"

#include <ctype.h>

static const char *module_of(const struct function *function)
{
    return text_basename(function->module ? function->module : "");
}

#define STUB_MARK "__device_stub_"

/* The runtime may be linked into the program, so its frames are also known by name. */
static bool is_cuda_runtime(const struct function *function, const char *api)
{
    static const char *const libraries[] = {"libcupti", "libcuda.so", "libcudart", NULL};
    return text_starts_with_any(module_of(function), libraries) ||
           strcmp(function->name, api) == 0 ||
           text_starts_with(module_of(function), "libnvToolsExt") ||
           strstr(function->name, STUB_MARK) ||
           text_starts_with(function->name, "libcudart_static_") ||
           text_starts_with(function->name, "__cudart");
}

/* The runtime's entry points and their C++ wrappers, and the host function that the compiler makes
 * for a kernel, which calls a stub named after it. */
static bool is_cuda_entry(const struct frames *frames, const struct frame *frame)
{
    const char *name = frames_function(frames, frame->function)->name;
    const char *callee = frames_function(frames, frame[-1].function)->name;
    if (text_starts_with(name + strspn(name, "_"), "cuda"))
        return !frame->file || text_ends_with(frame->file, ".h");
    AUTO_FREE char *plain = alloc_printf("%.*s", (int)strcspn(name, "<"), name);
    const char *scope_end = strrchr(plain, ':');
    return strstr(callee, STUB_MARK) && strstr(callee, scope_end ? scope_end + 1 : plain);
}

/* NVTX is a header, whose functions are compiled into the program. */
static size_t cuda_caller(const struct frames *frames, const frame_list *list, const char *api)
{
    size_t caller = 0;
    while (caller < list->count && list->items[caller].file &&
           strstr(list->items[caller].file, "/nvtx3/"))
        caller++;
    for (size_t i = 0; i < list->count; i++)
        if (is_cuda_runtime(frames_function(frames, list->items[i].function), api) ||
            (i && i == caller && is_cuda_entry(frames, &list->items[i])))
            caller = i + 1;
    return caller;
}

/* The loader may be linked into the program. Further out, it can be calling the program back. */
static size_t opencl_caller(const struct frames *frames, const frame_list *list)
{
    size_t caller = 0;
    for (; caller < list->count; caller++) {
        const struct function *function = frames_function(frames, list->items[caller].function);
        static const char *const entries[] = {"clCreate", "clEnqueue", "clRelease", "clRetain",
                                              NULL};
        if (!text_starts_with(module_of(function), "libOpenCL") &&
            (caller || !text_starts_with_any(function->name, entries)))
            break;
    }
    return caller;
}

/* The C++ library's operator is built on malloc. */
static size_t heap_api_caller(const struct frames *frames, const frame_list *list)
{
    size_t caller = 0;
    while (caller + 1 < list->count &&
           text_starts_with(frames_function(frames, list->items[caller].function)->name,
                            "operator new"))
        caller++;
    return caller;
}

static bool is_from_probe(const struct recording *recording, uint32_t stack, const char *library)
{
    for (; stack; stack = recording->stacks.items[stack].callers) {
        const struct place *place = &recording->places.items[recording->stacks.items[stack].place];
        const struct recorded_module *module = &recording->modules.items[place->module];
        if (!(module->flags & MODULE_IS_STACKFALL))
            return false;
        if (text_ends_with(recording_text(recording, module->path), library))
            return true;
    }
    return false;
}

size_t site_frames(struct frames *frames, uint32_t stack, const char *api, frame_list *list)
{
    frames_of_stack(frames, stack, false, list);
    const struct recording *recording = frames->recording;
    size_t caller =
        is_from_probe(recording, stack, HEAP_PROBE_LIBRARY)     ? heap_api_caller(frames, list)
        : is_from_probe(recording, stack, OPENCL_PROBE_LIBRARY) ? opencl_caller(frames, list)
                                                                : cuda_caller(frames, list, api);
    if (!caller)
        return 0;
    list->count -= caller;
    memmove(list->items, list->items + caller, list->count * sizeof *list->items);
    return caller;
}

/* JOCL's own samples and tests are in packages below its own. */
static bool is_java_binding(const char *name)
{
    static const char *const packages[] = {"org.lwjgl.",
                                           "com.jogamp.",
                                           "com.nativelibs4java.",
                                           "org.bridj.",
                                           "com.sun.jna.",
                                           "com.aparapi.",
                                           "org.bytedeco.",
                                           "jcuda.",
                                           "org.jocl.blas",
                                           "java.",
                                           "jdk.",
                                           "sun.",
                                           NULL};
    return text_starts_with_any(name, packages) ||
           (text_starts_with(name, "org.jocl.") &&
            isupper((unsigned char)name[strlen("org.jocl.")]));
}

static bool is_native_binding(const struct function *function, const char *file)
{
    static const char *const names[] = {
        "cl::",       "boost::compute::", "std::",   "__gnu_cxx::", "pyopencl::",  "pybind11::",
        "nanobind::", "opencl3::",        "cl3::",   "ocl::",       "ocl_core::",  "alloc::",
        "<alloc::",   "core::",           "__rust_", "__rdl_",      "stackfall::", NULL};
    static const char *const modules[] = {
        "libJOCL",  "libjocl",        "liblwjgl",    "libjnidispatch", "jna",       "libffi.",
        "_ctypes.", "_cffi_backend.", "_cl.",        "libjvm.",        "libcublas", "libcudnn",
        "libcufft", "libcurand",      "libcusolver", "libcusparse",    "libnccl",   NULL};
    static const char *const headers[] = {"opencl.hpp", "cl2.hpp", "cl.hpp", "stackfall.h", NULL};
    return text_starts_with_any(function->name, names) ||
           text_starts_with_any(module_of(function), modules) ||
           heap_is_runtime_file(module_of(function)) ||
           (file && text_starts_with_any(text_basename(file), headers));
}

/* What is installed is taken to be somebody else's. */
static bool is_python_library(const char *path)
{
    return !path || strstr(path, "/site-packages/") || strstr(path, "/dist-packages/") ||
           strstr(path, "/lib/python3") || strstr(path, "/lib64/python3") ||
           text_starts_with(path, "<frozen ");
}

/* Native code is the user's if the user's Python has called it, and it is not installed. With no
 * frame of the user's at all, the innermost Python frame must do. */
static size_t python_site(const struct frames *frames, const frame_list *list, size_t innermost)
{
    size_t site = innermost;
    for (size_t i = innermost; i-- && !is_python_library(list->items[innermost].file);) {
        const struct function *function = frames_function(frames, list->items[i].function);
        if (!function->module || is_native_binding(function, list->items[i].file))
            continue;
        if (is_python_library(function->module) || text_starts_with(function->module, "/usr/lib") ||
            text_starts_with(function->module, "/lib") || strstr(module_of(function), "python3"))
            break;
        site = i;
    }
    for (size_t i = innermost;
         site == innermost && i < list->count && !site_is_scaffolding(frames, &list->items[i]); i++)
        if (list->items[i].kind == FRAME_PYTHON && !is_python_library(list->items[i].file))
            return i;
    return site;
}

/* Native code is part of a binding also if a binding's Java code has called it. */
size_t site_index(const struct frames *frames, const frame_list *list)
{
    for (size_t i = 0; i < list->count && list->items[i].kind != FRAME_JAVA; i++)
        if (list->items[i].kind == FRAME_PYTHON)
            return python_site(frames, list, i);
    size_t first = 0;
    while (first < list->count && list->items[first].kind != FRAME_JAVA)
        first++;
    if (first == list->count ||
        !is_java_binding(frames_function(frames, list->items[first].function)->name) ||
        site_is_scaffolding(frames, &list->items[first]))
        first = 0;
    for (size_t i = first; i < list->count; i++) {
        const struct frame *frame = &list->items[i];
        const struct function *function = frames_function(frames, frame->function);
        if (frame->kind == FRAME_JAVA
                ? !is_java_binding(function->name)
                : function->module && !is_native_binding(function, frame->file))
            return i;
    }
    return 0;
}

struct frame site_frame(struct frames *frames, uint32_t stack, const char *api)
{
    frame_list list = {0};
    site_frames(frames, stack, api, &list);
    struct frame site = list.count ? list.items[site_index(frames, &list)] : (struct frame){0};
    VECTOR_FREE(&list);
    return site;
}

bool site_is_scaffolding(const struct frames *frames, const struct frame *frame)
{
    static const char *const names[] = {"org.junit.runners.",
                                        "org.junit.internal.",
                                        "org.junit.platform.",
                                        "org.junit.jupiter.engine.",
                                        "org.apache.maven.",
                                        "jdk.internal.reflect.",
                                        "java.lang.reflect.",
                                        "sun.reflect.",
                                        "java.lang.Thread.",
                                        "junit.framework.",
                                        "org.apache.tools.ant.",
                                        "org.gradle.",
                                        "org.testng.",
                                        "Catch::",
                                        "testing::",
                                        "__libc_start",
                                        "start_thread",
                                        NULL};
    if (frame->kind == FRAME_PYTHON)
        return frame->file &&
               (strstr(frame->file, "/_pytest/") || strstr(frame->file, "/pluggy/") ||
                text_ends_with(frame->file, "/unittest/case.py") ||
                (text_ends_with(frame->file, "/threading.py") && is_python_library(frame->file)));
    return text_starts_with_any(frames_function(frames, frame->function)->name, names);
}
