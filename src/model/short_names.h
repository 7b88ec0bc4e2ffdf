/* The short names of functions and kernels, for all views that people read.
 *
 * A name loses its return type, parameters and namespaces. It keeps its class, and of its template
 * arguments the one that says what it does: "vectorized_elementwise_kernel<add>". Names that would
 * then be alike get back just what tells them apart. What is still too long loses its last words.
 */
#pragma once

#include "model/owners.h"

#define SHORT_NAME_WIDTH 50

/* A zeroed one is empty. */
struct short_names {
    struct string_pool whole;
    struct string_pool shortened;
    VECTOR(struct short_name) all; /* by ID in `whole` */
    VECTOR(uint32_t) groups;       /* by ID in `shortened`: the last name with that shortest form */
};

void short_names_deinit(struct short_names *names);

/* Add all names before getting any, since one can make another longer. */
void short_names_add(struct short_names *names, const char *name, enum language language);

/* Adds the name as C++ if it is new. The result is printable, and lives as long as `names`. */
const char *short_names_get(struct short_names *names, const char *name);
