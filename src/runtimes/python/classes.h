/* Reads the attributes of classes and their instances without the GIL. For use within memory_try().
 */
#pragma once

#include "runtimes/python/code.h"

#include <stddef.h>

static inline const void *python_word(const void *object, size_t position)
{
    return (const void *)(((const uintptr_t *)object)[position] & ~(uintptr_t)PYTHON_REFERENCE_TAG);
}

/* Returns the string that is the class's `__module__`, or NULL. */
const void *python_class_module(const struct python_layout *layout, const void *class);

/* Returns the name under which the class has or inherits `value`, or NULL. */
const void *python_class_name_of(const struct python_layout *layout, const void *class,
                                 const void *value);

/* Whether `object`, which may be NULL, is of exactly the class of that name. */
bool python_has_type(const void *object, const char *name);

/* Returns an attribute that the instance itself has, or NULL. */
const void *python_attribute(const struct python_layout *layout, const void *object,
                             const char *name);

/* Before 3.11, code does not know its class. This returns the name of the class or base class of
 * `object` that has a plain method with that code; or NULL. `object` may be NULL. */
const char *python_class_with_method(const struct python_layout *layout, const void *object,
                                     const void *code);
