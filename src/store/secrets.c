#include "store/secrets.h"

#include "base/alloc.h"
#include "base/text.h"
#include "store/secret_names.h"

#include <string.h>

#define MASK "***"
#define BLANKS " \t\r\n"
#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-"
#define LONGEST_NUMBER 3
#define SHORTEST_TOKEN 20 /* that stands in a URL in place of a user's name */

/* A part of an argument. If it is empty, `end` still tells where to look next. */
struct part {
    const char *start;
    const char *end;
};

static bool is_secret(enum secrecy secrecy, const char *value, const char *end)
{
    size_t digits = strspn(value, "0123456789");
    bool is_number = digits && digits <= LONGEST_NUMBER && end - value <= 2L * LONGEST_NUMBER;
    return secrecy == SECRET || (secrecy == SECRET_UNLESS_NUMBER && !is_number);
}

/* As a shell would find it: quotes and backslashes hide the characters in `stops`. */
static const char *end_of_value(const char *at, const char *stops)
{
    for (char quote = 0; *at && (quote || !strchr(stops, *at)); at++) {
        if (*at == '\\' && at[1])
            at++;
        else if (*at == quote)
            quote = 0;
        else if (!quote && (*at == '"' || *at == '\''))
            quote = *at;
    }
    return at;
}

/* In a URL's query or a connection string, the character before a name also ends its value. */
static const char *stops_after(const char *argument, const char *name)
{
    bool is_in_text = strcspn(argument, BLANKS) < (size_t)(name - argument);
    char before = (char)(name > argument ? name[-1] : 0);
    if (before == '?' || before == '&')
        return is_in_text ? "&" BLANKS : "&";
    if (before == ';')
        return ";";
    return is_in_text ? BLANKS : "";
}

static struct part value_after(const char *argument, struct part name)
{
    const char *at = name.end;
    const struct part none = {at, at};
    enum secrecy secrecy = secrecy_of_name(name.start, (size_t)(at - name.start));
    /* The shell's own variable. */
    if (!secrecy || text_starts_with(name.start, "PWD=/"))
        return none;
    struct part value = none;
    if (*at == '=') {
        value = (struct part){at + 1, end_of_value(at + 1, stops_after(argument, name.start))};
    } else if (*at == ':' && at[1] != '/') { /* a header */
        at += 1 + strspn(at + 1, BLANKS);
        value = (struct part){at, at + strcspn(at, "\"'\n")};
    } else if ((*at == '"' || *at == '\'') && at[1] == ':') { /* a JSON member */
        at += 2 + strspn(at + 2, BLANKS);
        value = (struct part){at, end_of_value(at, ",}")};
    } else if (*name.start == '-' && strspn(at, BLANKS)) {
        at += strspn(at, BLANKS);
        value = text_starts_with(at, "--") ? none : (struct part){at, end_of_value(at, BLANKS)};
    }
    return is_secret(secrecy, value.start, value.end) ? value : none;
}

/* `at` is just past "://". People leave a password's '@' and '/' unescaped. */
static struct part password_in_url(const char *at)
{
    const char *end = at + strcspn(at, BLANKS "\"'");
    const char *host = memrchr(at, '@', (size_t)(end - at));
    const char *colon = at + strcspn(at, ":/@");
    if (host && *colon == '@' && colon - at >= SHORTEST_TOKEN)
        return (struct part){at, colon};
    if (!host || *colon != ':')
        return (struct part){at, at};
    size_t digits = strspn(colon + 1, "0123456789");
    bool is_port = digits && strchr("/?", colon[1 + digits]);
    return is_port ? (struct part){at, at} : (struct part){colon + 1, host};
}

static char *mask_within(const char *argument, char *out)
{
    for (const char *at = argument; *at;) {
        size_t name_size = strspn(at, NAME_CHARACTERS);
        struct part secret = name_size ? value_after(argument, (struct part){at, at + name_size})
                             : text_starts_with(at, "://") ? password_in_url(at + 3)
                                                           : (struct part){at + 1, at + 1};
        out = mempcpy(out, at, (size_t)(secret.start - at));
        if (secret.end > secret.start)
            out = stpcpy(out, MASK);
        at = secret.end;
    }
    return out;
}

char *secrets_mask(const char *command, size_t *size)
{
    char *masked = alloc_zeroed(*size + 1, sizeof MASK);
    char *out = masked;
    enum secrecy of_next = NOT_SECRET;
    for (const char *argument = command; argument <= command + *size; out++) {
        size_t length = strlen(argument);
        bool is_value = length && !text_starts_with(argument, "--") &&
                        is_secret(of_next, argument, argument + length);
        out = is_value ? stpcpy(out, MASK) : mask_within(argument, out);
        bool is_option = *argument == '-' && strspn(argument, NAME_CHARACTERS) == length;
        of_next = is_option && !is_value ? secrecy_of_name(argument, length) : NOT_SECRET;
        argument += length + 1;
    }
    *size = (size_t)(out - masked) - 1;
    return masked;
}
