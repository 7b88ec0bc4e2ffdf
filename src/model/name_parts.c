#include "model/name_parts.h"

#include "base/text.h"
#include "store/pytorch.h"

#include <ctype.h>

#define ANONYMOUS "(anonymous namespace)"
#define OPERATOR "operator"

static bool skip(struct excerpt *rest, const char *prefix)
{
    bool is_there = excerpt_starts_with(*rest, prefix);
    rest->start += is_there ? strlen(prefix) : 0;
    return is_there;
}

static bool is_at(struct excerpt rest, const char *characters)
{
    return rest.start < rest.end && strchr(characters, *rest.start);
}

static void skip_operator_sign(struct excerpt *rest)
{
    if (!skip(rest, "()") && !skip(rest, "[]"))
        while (is_at(*rest, "+-*/%^&|~!=<>,"))
            rest->start++;
}

/* `rest` is at an opening bracket. Steps past its match, and returns what lies between; its start
 * is NULL if there is no match. Within other brackets, < and > may be operators. */
static struct excerpt take_brackets(struct excerpt *rest)
{
    const char *first = rest->start;
    size_t angles = 0;
    size_t others = 0;
    while (rest->start < rest->end) {
        if (skip(rest, "::" OPERATOR))
            skip_operator_sign(rest);
        if (skip(rest, "->") || rest->start == rest->end)
            continue;
        char c = *rest->start++;
        others = others + (c == '(' || c == '{' || c == '[') - (c == ')' || c == '}' || c == ']');
        if (!others)
            angles = angles + (c == '<') - (c == '>');
        if (!others && !angles)
            return (struct excerpt){first + 1, rest->start - 1};
    }
    return (struct excerpt){0};
}

struct excerpt excerpt_take_item(struct excerpt *list)
{
    struct excerpt item = {list->start};
    while (list->start < list->end && *list->start != ',')
        if (is_at(*list, "<({["))
            take_brackets(list);
        else
            list->start++;
    item.end = list->start;
    while (item.end > item.start && item.end[-1] == ' ')
        item.end--;
    skip(list, ",");
    skip(list, " ");
    return item;
}

static void add_part(struct name_parts *parts, struct name_part part)
{
    if (parts->count == MOST_NAME_PARTS)
        memmove(parts->all, parts->all + 1, --parts->count * sizeof part);
    parts->all[parts->count++] = part;
}

static void skip_identifier(struct excerpt *rest)
{
    struct excerpt after = *rest;
    if (skip(&after, OPERATOR) && after.start < after.end && ispunct((unsigned char)*after.start) &&
        *after.start != '_') {
        *rest = after;
        skip_operator_sign(rest);
        return;
    }
    /* The name of a conversion, or of operator new, goes on to the parameters. */
    const char *ends = skip(rest, OPERATOR " ") ? "(" : "<([: *&";
    while (rest->start < rest->end && !is_at(*rest, ends))
        rest->start++;
}

/* Returns false if a bracket has no match. */
static bool take_part(struct excerpt *rest, struct name_part *part)
{
    *part = (struct name_part){{rest->start}};
    if (!is_at(*rest, "<{"))
        skip_identifier(rest);
    else if (!take_brackets(rest).start)
        return false;
    part->name.end = rest->start;
    while (excerpt_starts_with(*rest, "[abi:"))
        take_brackets(rest);
    rest->start += excerpt_starts_with(*rest, " <");
    /* Rust writes "function::<T>", but also "module::<impl T>::method". */
    if (excerpt_starts_with(*rest, "::<") && !excerpt_starts_with(*rest, "::<lambda(") &&
        !excerpt_starts_with(*rest, "::<impl "))
        skip(rest, "::");
    if (is_at(*rest, "<") && !(part->arguments = take_brackets(rest)).start)
        return false;
    if (is_at(*rest, "(") && !(part->parameters = take_brackets(rest)).start)
        return false;
    while (skip(rest, " const") || skip(rest, " volatile") || skip(rest, " &") || skip(rest, "&") ||
           skip(rest, "*"))
        continue;
    return true;
}

static bool split_scopes(struct name_parts *parts, struct excerpt rest)
{
    skip(&rest, "&");
    for (;;) {
        struct name_part part;
        while (skip(&rest, ANONYMOUS "::"))
            continue;
        if (rest.start == rest.end || !take_part(&rest, &part))
            return false;
        add_part(parts, part);
        if (rest.start == rest.end)
            return excerpt_size(part.name);
        if (skip(&rest, " "))
            parts->count = 0; /* that was the return type */
        else if (!skip(&rest, "::"))
            return false;
    }
}

/* Splits at each separator that comes before any bracket. */
static void split_path(struct name_parts *parts, struct excerpt rest)
{
    const char *start = rest.start;
    for (; rest.start < rest.end && !is_at(rest, "(["); rest.start++) {
        if (*rest.start != *parts->separator)
            continue;
        add_part(parts, (struct name_part){{start, rest.start}});
        start = rest.start + 1;
    }
    add_part(parts, (struct name_part){{start, rest.end}});
}

/* PyTorch's users know an operator by its whole name. */
static bool is_operator(struct excerpt name)
{
    return text_starts_with(name.start, OPERATOR_PREFIX);
}

void name_parts_split(struct name_parts *parts, struct excerpt name, enum language language)
{
    parts->count = 0;
    parts->separator = language == LANGUAGE_JAVA ? "." : language == LANGUAGE_GO ? "/" : "::";
    if (language == LANGUAGE_JAVA || language == LANGUAGE_GO) {
        split_path(parts, name);
    } else if (language == LANGUAGE_PYTHON || language == LANGUAGE_MARK || is_at(name, "[") ||
               is_operator(name) || !split_scopes(parts, name)) {
        parts->count = 0;
        add_part(parts, (struct name_part){name});
    }
}
