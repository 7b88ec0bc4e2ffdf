/* The part of the OpenCL probe that is in every process: it notices loaders and drivers. */
#pragma once

/* In the probe's library. Called with a driver's clGetExtensionFunctionAddress. */
#define OPENCL_DRIVER_SYMBOL "stackfall_opencl_driver"
typedef void opencl_driver_hook(void *(*find_function)(const char *name));

/* See struct builtin_probe. */
void opencl_watch_start(char **environment);
void opencl_watch_offer(char *const *initial);
void *opencl_watch_lookup(void *library, const char *name, const void *caller);
