/* uClibc has no getauxval(). */
#pragma once

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

static inline unsigned long getauxval(unsigned long type)
{
    unsigned long entry[2];
    unsigned long value = 0;
    int fd = open("/proc/self/auxv", O_RDONLY);
    if (fd < 0)
        return 0;
    while (!value && read(fd, entry, sizeof entry) == sizeof entry)
        value = entry[0] == type ? entry[1] : 0;
    close(fd);
    return value;
}
