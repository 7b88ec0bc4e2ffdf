/* A main() that runs the function which its first argument names. */
#pragma once

#include <stdio.h>
#include <string.h>

struct mode {
    const char *name;
    void (*run)(void);
};

#define MODE(function)      \
    {                       \
#function, function \
    }

static char **program_arguments;

static int run_mode(const struct mode *modes, char **arguments)
{
    program_arguments = arguments;
    setvbuf(stdout, NULL, _IONBF, 0);
    for (; modes->name && arguments[1]; modes++) {
        if (strcmp(modes->name, arguments[1]) == 0) {
            modes->run();
            return 0;
        }
    }
    return 99;
}
