/* Parses a command's options, and prints its help, from one table. */
#pragma once

#include "base/error.h"
#include "record/launch/program.h"

#include <stddef.h>
#include <stdint.h>

#define STATUS_FOUND 1
#define STATUS_USAGE 2

struct option_spec {
    char letter;       /* or 0 */
    const char *name;  /* without the dashes; or NULL */
    const char *value; /* the value's placeholder in the help; NULL for a flag. A value in brackets,
                        * like "[=sample]", is optional, and must be attached. */
    const char *help;  /* NULL: the option is accepted, but not listed */
    /* Returns NULL on success, or else a description of the values that are valid. */
    const char *(*apply)(void *settings, const char *value);
    const char *choices; /* for completion: the values, separated by spaces; or NULL */
};

/* Each list ends with an entry that has no `apply`. */
#define MAX_OPTION_LISTS 3

struct command {
    const char *name;
    const char *summary;
    const char *operands;
    const char *description;
    const char *examples;
    const struct option_spec *options[MAX_OPTION_LISTS];
    bool takes_program; /* the operands are a program to run, so options end at the first */
    int usage_status;   /* the exit status for bad usage; 0 for the default */
    /* May be NULL. Returns the alternative to another tool's unsupported option, or NULL. */
    const char *(*alternative)(const char *option);
    /* `arguments` follow the command's name, and end with NULL. Returns the exit status. */
    int (*run)(const struct command *command, char **arguments);
};

struct operands {
    char **items; /* ends with NULL */
    size_t count;
    bool after_separator; /* "--" came before the operands */
};

/* Returns false if the command should end now, with `*status`: after --help, or after a message
 * about bad usage. Reorders `arguments`. */
bool options_parse(const struct command *command, char **arguments, void *settings,
                   struct operands *operands, int *status);

/* Prints a usage error and a pointer to --help. Returns the exit status for bad usage. */
int options_complain(const struct command *command, const char *format, ...) PRINTF_LIKE(2);

/* Returns the option that `argument` ends in, if the next argument is its value; or NULL. */
const struct option_spec *options_awaiting_value(const struct command *command,
                                                 const char *argument);

void options_print_help(const struct command *command);

/* Accepts "off", "on", or `synonym` for "on". Returns NULL or an error, like `apply`. */
const char *parse_switch(const char *text, const char *synonym, bool *off);
bool parse_integer(const char *text, uint64_t least, uint64_t most, uint64_t *value);
/* Seconds, or a number with ms, s, m or h. */
bool parse_duration(const char *text, uint64_t *nanoseconds);
/* Bytes, or a number with K, M, G or T, which are binary. */
bool parse_size(const char *text, uint64_t *bytes);
