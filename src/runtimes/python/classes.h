/* Reads the attributes of classes without the GIL. For use within memory_try(). */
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
