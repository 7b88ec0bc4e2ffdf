/* Numbers in short strings, which can be passed straight to printf. */
#pragma once

#include <stdint.h>

struct figure {
    char text[32];
};

struct figure figure_count(uint64_t count);                /* 1,234 */
struct figure figure_time(uint64_t nanoseconds);           /* 1.23 ms */
struct figure figure_bytes(uint64_t bytes);                /* 1.5 MiB */
struct figure figure_share(uint64_t part, uint64_t whole); /* 12.3% */
