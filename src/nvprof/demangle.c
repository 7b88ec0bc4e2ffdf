/* nvprof demangles names in its own way: "f<int=3>(float const *)". Scripts match that, so it is
 * reproduced here, for the simple names that nvprof gets right. For other names nvprof mixes up the
 * types or gives up, and those are left to the real demangler. */
#include "nvprof/demangle.h"
#include "base/text.h"
#include "base/vector.h"

#include <ctype.h>

#define MOST_DEPTH 32
#define LONGEST_NAME 4000 /* nvprof cuts longer ones short */

typedef VECTOR(const char *) text_list;

struct parser {
    const char *at;
    bool failed;
    unsigned depth;
    VECTOR(char *) owned;
    text_list substitutions;
    size_t trusted;          /* nvprof miscounts the substitutions from here on; 0 if none */
    text_list parameters;    /* the function's template arguments */
    unsigned argument_lists; /* nvprof takes template parameters from the last list seen */
};

static const char *fail(struct parser *parser)
{
    parser->failed = true;
    parser->at = "";
    return "";
}

static bool take(struct parser *parser, char wanted)
{
    bool matches = *parser->at == wanted;
    parser->at += matches;
    return matches;
}

static const char *keep(struct parser *parser, char *text)
{
    *VECTOR_ADD(&parser->owned) = text;
    return strlen(text) > LONGEST_NAME ? fail(parser) : text;
}

static const char *join(struct parser *parser, const char *a, const char *b, const char *c)
{
    return keep(parser, alloc_printf("%s%s%s", a, b, c));
}

static const char *remember(struct parser *parser, const char *text)
{
    return *VECTOR_ADD(&parser->substitutions) = text;
}

static const char *identifier(struct parser *parser)
{
    char *start = NULL;
    size_t size = isdigit((unsigned char)*parser->at) ? strtoul(parser->at, &start, 10) : 0;
    if (!size || strnlen(start, size) < size || text_starts_with(start, "_GLOBAL_"))
        return fail(parser);
    parser->at = start + size;
    return keep(parser, alloc_printf("%.*s", (int)size, start));
}

/* Parses a back-reference after S or T: "_" is the first item, "0_" the second, and so on. */
static const char *reference(struct parser *parser, const text_list *list, size_t count)
{
    size_t index = 0;
    if (isdigit((unsigned char)*parser->at))
        index = (size_t)(*parser->at++ - '0') + 1;
    return take(parser, '_') && index < count ? list->items[index] : fail(parser);
}

static const char *substitution(struct parser *parser)
{
    return reference(parser, &parser->substitutions,
                     parser->trusted ? parser->trusted : parser->substitutions.count);
}

/* Fails unless `name` can be a class or namespace: only those have members or arguments. */
static const char *as_scope(struct parser *parser, const char *name)
{
    return *name && strchr("*& >", name[strlen(name) - 1]) ? fail(parser) : name;
}

static const char *type(struct parser *parser);

static const char *literal(struct parser *parser)
{
    if (!*parser->at || !strchr("bchijlmstxy123456789", *parser->at))
        return fail(parser);
    const char *name = type(parser);
    const char *sign = take(parser, 'n') ? "-" : "";
    int digits = (int)strspn(parser->at, "0123456789");
    const char *value = parser->at;
    parser->at += digits;
    const char *text = keep(parser, alloc_printf("%s=%s%.*s", name, sign, digits, value));
    return digits && take(parser, 'E') ? text : fail(parser);
}

/* Parses template arguments after I. Adds each one to `each`, unless that is NULL. */
static const char *arguments(struct parser *parser, const char *name, text_list *each)
{
    const char *separator = "<";
    parser->argument_lists++;
    do {
        const char *argument = take(parser, 'L') ? literal(parser) : type(parser);
        if (each)
            *VECTOR_ADD(each) = argument;
        name = join(parser, name, separator, argument);
        separator = ", ";
    } while (!parser->failed && !take(parser, 'E'));
    return join(parser, name, ">", "");
}

/* Parses a nested name after N, up to its last identifier. */
static const char *scoped_name(struct parser *parser)
{
    const char *name = take(parser, 'S') ? as_scope(parser, substitution(parser))
                                         : remember(parser, identifier(parser));
    for (;;) {
        name = join(parser, name, "::", identifier(parser));
        if (!isdigit((unsigned char)*parser->at))
            return name;
        remember(parser, name);
    }
}

static const char *class_type(struct parser *parser)
{
    bool scoped = take(parser, 'N');
    const char *name = !scoped && take(parser, 'S')
                           ? substitution(parser)
                           : remember(parser, scoped ? scoped_name(parser) : identifier(parser));
    if (take(parser, 'I'))
        name = remember(parser,
                        scoped ? fail(parser) : arguments(parser, as_scope(parser, name), NULL));
    return !scoped || take(parser, 'E') ? name : fail(parser);
}

static const char *compound_type(struct parser *parser)
{
    char code = *parser->at;
    if (take(parser, 'T'))
        return remember(parser,
                        reference(parser, &parser->parameters,
                                  parser->argument_lists == 1 ? parser->parameters.count : 0));
    if (!code || !strchr("PRKV", code))
        return class_type(parser);
    parser->at++;
    if ((code == 'K' || code == 'V') && (*parser->at == 'K' || *parser->at == 'V'))
        return fail(parser);
    const char *inner = type(parser);
    const char *suffix = code == 'P'   ? "*"
                         : code == 'R' ? "&"
                         : code == 'K' ? " const "
                                       : " volatile ";
    return remember(parser, join(parser, inner, suffix, ""));
}

static const char *type(struct parser *parser)
{
    static const char *const built_in[] = {
        ['a'] = "char",  ['b'] = "bool",          ['c'] = "char",   ['d'] = "double",
        ['f'] = "float", ['h'] = "unsigned char", ['i'] = "int",    ['j'] = "unsigned int",
        ['l'] = "long",  ['m'] = "unsigned long", ['s'] = "short",  ['t'] = "unsigned short",
        ['v'] = "void",  ['x'] = "__int64",       ['y'] = "__int64"};
    unsigned char code = (unsigned char)*parser->at;
    if (code < COUNT_OF(built_in) && built_in[code]) {
        parser->at++;
        return built_in[code];
    }
    const char *name = ++parser->depth > MOST_DEPTH ? fail(parser) : compound_type(parser);
    parser->depth--;
    return name;
}

static const char *function(struct parser *parser)
{
    bool scoped = take(parser, 'N');
    const char *name = scoped ? scoped_name(parser) : identifier(parser);
    bool is_template = take(parser, 'I');
    if (is_template) {
        name = arguments(parser, remember(parser, name), &parser->parameters);
        parser->trusted = scoped ? parser->substitutions.count : 0;
    }
    if (scoped && !take(parser, 'E'))
        return fail(parser);
    if (is_template)
        name = join(parser, type(parser), " ", name);
    const char *separator = "(";
    do {
        name = join(parser, name, separator, type(parser));
        separator = ", ";
    } while (*parser->at);
    return join(parser, name, ")", "");
}

char *demangle_as_nvprof(const char *symbol)
{
    if (!text_starts_with(symbol, "_Z"))
        return alloc_printf("%s", symbol);
    struct parser parser = {.at = symbol + strlen("_Z")};
    const char *name = function(&parser);
    char *result = parser.failed ? NULL : alloc_printf("%s", name);
    VECTOR_EACH(text, &parser.owned)
        free(*text);
    VECTOR_FREE(&parser.owned);
    VECTOR_FREE(&parser.substitutions);
    VECTOR_FREE(&parser.parameters);
    return result;
}
