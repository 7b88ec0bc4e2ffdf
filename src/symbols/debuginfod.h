/* Downloads from the servers in DEBUGINFOD_URLS, through elfutils' client if it is installed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define DEBUGINFOD_LIBRARY "libdebuginfod.so.1"

enum debuginfod_item {
    DEBUGINFOD_DEBUG_FILE,
    DEBUGINFOD_EXECUTABLE,
};

bool debuginfod_is_configured(void);
bool debuginfod_is_usable(void);

/* Returns the path of the cached file, to be freed; or NULL. `name` is shown as progress. */
char *debuginfod_fetch(enum debuginfod_item item, const void *build_id, size_t size,
                       const char *name);
