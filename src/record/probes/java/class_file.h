/* Rewrites a class file, so that some of its methods begin with a call into native code. Nothing
 * else changes: stack traces and line numbers stay as they were. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The private static native method that the class gains. It takes an object and a hook's code. */
#define HOOK_NAME "stackfall$hook"
#define HOOK_SIGNATURE "(Ljava/lang/Object;I)V"

struct class_hook {
    const char *class_name; /* as "package/Class" */
    const char *method;
    const char *signature; /* a prefix is enough */
    uint8_t local; /* the local variable to pass, 0 to 3: `this`, if any, then the arguments */
    uint8_t code;
};

/* Applies those of the hooks that name `class_name`. Returns the new file, to be freed, and
 * updates `*size`; or returns NULL if no method matches, or the file is not understood. */
uint8_t *class_file_add_hooks(const uint8_t *bytes, size_t *size, const char *class_name,
                              const struct class_hook *hooks, size_t count);
