/* Defines the entry points of the route numbered ROUTE. wrappers.c includes this once for each. */

#define NUMBERED(name) NUMBERED_AS(name, ROUTE)
#define NUMBERED_AS(name, number) NUMBERED_TOKENS(name, number)
#define NUMBERED_TOKENS(name, number) name##_##number

#define ROW(how, type, name, traits, before, after, ...)  \
    static type NUMBERED(name)(DECLARATIONS(__VA_ARGS__)) \
    {                                                     \
        call_thread.route = &routes[ROUTE];               \
        return wrap_##name(ARGUMENTS(__VA_ARGS__));       \
    }
OPENCL_CORE
OPENCL_EXTENSIONS
#undef ROW

static const struct entry_points NUMBERED(entry_points) = {
#define ROW(how, type, name, ...) .core.name = NUMBERED(name),
    OPENCL_CORE
#undef ROW
#define ROW(how, type, name, ...) .extensions[EXTENSION_##name] = NUMBERED(name),
        OPENCL_EXTENSIONS
#undef ROW
};

#undef ROUTE
