/* Reads a code object's names and lines. Signal-safe, within memory_try(). */
#pragma once

#include "base/builder.h"
#include "base/hash.h"
#include "probes/python/layouts.h"

#include <sys/types.h>

#define PYTHON_MEMBER(type, object, offset) (*(type const *)((const char *)(object) + (offset)))
#define PYTHON_POINTER(object, offset) PYTHON_MEMBER(const void *, object, offset)
#define PYTHON_INSTRUCTION_SIZE 2

/* The start of every object that has a length. */
struct python_object {
    ssize_t references;
    const void *type;
    ssize_t length;
    ssize_t hash; /* of a string or bytes; -1 until it is asked for */
};

/* Adds the function, its file and its first line, with a NUL between each two. */
void python_code_describe(const struct python_layout *layout, const void *code,
                          struct builder *text);

/* `instruction` is in bytes, and negative before the first. */
uint32_t python_code_line(const struct python_layout *layout, const void *code, long instruction);

uint64_t python_string_hash(const struct python_layout *layout, const void *string);

/* Code that is generated in a loop gets the same addresses over and over, and so do its parts. */
static inline uint64_t python_code_fingerprint(const struct python_layout *layout, const void *code)
{
    const struct python_object *name = PYTHON_POINTER(code, layout->code.name);
    const struct python_object *lines = PYTHON_POINTER(code, layout->code.lines);
    uint64_t last_lines; /* with the end of the header, if there are fewer bytes than this */
    __builtin_memcpy(&last_lines, (const char *)(lines + 1) + lines->length - sizeof last_lines,
                     sizeof last_lines);
    uint64_t name_hash = name->hash != -1 ? (uint64_t)name->hash : python_string_hash(layout, name);
    return name_hash + last_lines + ((uint64_t)lines->length << 40) +
           ((uint64_t)PYTHON_MEMBER(int, code, layout->code.first_line) << 16);
}
