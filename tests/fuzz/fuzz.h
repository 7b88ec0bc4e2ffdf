/* What the libFuzzer targets share. */
#pragma once

#include "base/alloc.h"

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition) ((condition) ? (void)0 : abort())

/* Puts the input in a file of the current directory. */
static inline const char *fuzz_file(const char *name, const uint8_t *data, size_t size)
{
    int fd = open(name, O_WRONLY | O_CREAT, 0600);
    REQUIRE(fd >= 0 && write(fd, data, size) == (ssize_t)size && ftruncate(fd, (off_t)size) == 0);
    close(fd);
    return name;
}

/* To be freed. */
static inline char *fuzz_text(const uint8_t *data, size_t size)
{
    return memcpy(alloc_zeroed(size + 1, 1), data, size);
}
