/* How the code that reads a runtime's structures gets at them: in place for the agent, and through
 * copies for the recorder. A pointer in the runtime's address space is followed only through
 * memory_view(). */
#pragma once

#include <stddef.h>

#define MEMORY_LARGEST_VIEW (256 * 1024UL)

struct memory_reader {
    /* Returns a copy of up to MEMORY_LARGEST_VIEW bytes, with zeros for those it cannot read. */
    const void *(*view)(struct memory_reader *reader, const void *address, size_t size);
};

/* The agent is built with RUNTIME_IS_LOCAL, so this costs it nothing. */
static inline const void *memory_view(struct memory_reader *reader, const void *address,
                                      size_t size)
{
#ifdef RUNTIME_IS_LOCAL
    (void)reader;
    (void)size;
    return address;
#else
    return reader->view(reader, address, size);
#endif
}
