/* How much other work the machine had while a program ran. Such work shares caches, cores and
 * power with it, so the same program takes more CPU time, and less steadily. */
#pragma once

#include <stdint.h>

/* In the kernel's hundredths of a second, for the CPUs that this process may use. */
struct load {
    uint64_t busy; /* includes steal time */
    uint64_t idle;
    uint64_t cpus;
};

struct load load_read(void);

/* The percentage of those CPUs' time since `start` that went to anything but `own_ns`. */
unsigned load_of_others(struct load start, uint64_t own_ns);
