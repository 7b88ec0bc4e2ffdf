/* A route is one way from the program to real functions: through a loader that has the probe as a
 * layer, or straight into a driver. A process can have several, and a wrapper must know which one
 * it was called by, so each route has entry points of its own. */
#pragma once

#include "record/probes/opencl/opencl.h"

#define MAX_ROUTES 8
#define MAX_EXTENSIONS 24

struct route {
    cl_icd_dispatch next;
    void *extensions[MAX_EXTENSIONS];
    bool is_layer;
};

/* A route's wrappers, laid out like the route. */
struct entry_points {
    cl_icd_dispatch core;
    void *extensions[MAX_EXTENSIONS];
};

/* Defined by wrappers.c. */
extern const struct entry_points *const route_entry_points[MAX_ROUTES];
extern const char *const route_extension_names[MAX_EXTENSIONS];

extern struct route routes[MAX_ROUTES];

/* Adds a route that forwards to the first `count` functions of `next`. Returns its number, or -1 if
 * there are too many routes. */
int routes_add(const void *next, size_t count, bool is_layer);

/* Returns the wrapper for an extension function, or `function` itself if it is not wrapped. */
void *routes_wrap_extension(const struct route *route, const char *name, void *function);
