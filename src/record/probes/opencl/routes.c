#include "record/probes/opencl/routes.h"

#include <string.h>

struct route routes[MAX_ROUTES];

static uint32_t route_count;

int routes_add(const void *next, size_t count, bool is_layer)
{
    uint32_t number = __atomic_fetch_add(&route_count, 1, __ATOMIC_RELAXED);
    if (number >= MAX_ROUTES) {
        agent->tell(NOTE_OPENCL_UNAVAILABLE, 0,
                    "the process has more than " TEXT_OF(MAX_ROUTES) " loaders and drivers.");
        return -1;
    }
    memcpy(&routes[number].next, next, LESSER(count * sizeof(void *), sizeof routes->next));
    routes[number].is_layer = is_layer;
    return (int)number;
}

static bool take_slot(int route, size_t extension, void *function)
{
    void *taken = NULL;
    return __atomic_compare_exchange_n(&routes[route].extensions[extension], &taken, function,
                                       false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE) ||
           taken == function;
}

/* Two platforms behind one loader return different functions for one extension name, and a route
 * has one slot for each name. So the second platform gets a copy of the route. */
static int route_for(const struct route *route, size_t extension, void *function)
{
    for (int twin = 0; twin < MAX_ROUTES; twin++)
        if (routes[twin].next.clGetDeviceInfo == route->next.clGetDeviceInfo &&
            take_slot(twin, extension, function))
            return twin;
    int twin = routes_add(&route->next, sizeof route->next / sizeof(void *), route->is_layer);
    return twin >= 0 && take_slot(twin, extension, function) ? twin : -1;
}

void *routes_wrap_extension(const struct route *route, const char *name, void *function)
{
    for (size_t i = 0; function && i < MAX_EXTENSIONS && route_extension_names[i]; i++) {
        int number =
            strcmp(name, route_extension_names[i]) == 0 ? route_for(route, i, function) : -1;
        if (number >= 0)
            return route_entry_points[number]->extensions[i];
    }
    return function;
}
