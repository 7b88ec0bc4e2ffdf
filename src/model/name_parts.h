/* Splits a function's name into its scopes, template arguments and parameters. */
#pragma once

#include "model/owners.h"

#define MOST_NAME_PARTS 16

struct excerpt {
    const char *start;
    const char *end;
};

/* One scope, or the function itself. The brackets are not part of the last two. */
struct name_part {
    struct excerpt name;
    struct excerpt arguments;
    struct excerpt parameters;
};

/* Of a name with too many parts, the innermost are kept. */
struct name_parts {
    struct name_part all[MOST_NAME_PARTS]; /* the outermost first */
    size_t count;                          /* at least 1 */
    const char *separator;
};

/* Leaves out the return type, qualifiers and anonymous namespaces. A name that has no scopes in its
 * language, or whose brackets do not match, becomes one part. */
void name_parts_split(struct name_parts *parts, struct excerpt name, enum language language);

/* Removes the first item from a list that is separated by commas, and returns it. */
struct excerpt excerpt_take_item(struct excerpt *list);

static inline struct excerpt excerpt_of(const char *text)
{
    return (struct excerpt){text, text + strlen(text)};
}

static inline size_t excerpt_size(struct excerpt excerpt)
{
    return (size_t)(excerpt.end - excerpt.start);
}

static inline bool excerpt_starts_with(struct excerpt excerpt, const char *prefix)
{
    return excerpt_size(excerpt) >= strlen(prefix) &&
           memcmp(excerpt.start, prefix, strlen(prefix)) == 0;
}
