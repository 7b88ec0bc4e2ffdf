#include "store/secrets.h"

#include "base/alloc.h"
#include "base/macros.h"
#include "base/text.h"
#include "store/secret_names.h"
#include "store/secret_options.h"

#include <string.h>

#define MASK "***"
#define BLANKS " \t\r\n"
#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-"
#define DIGITS "0123456789"
#define QUOTES "\"'"
#define LONGEST_NUMBER 3
#define SHORTEST_TOKEN 20 /* for a URL's user name to count as a token */

/* A substring of an argument. Even if it is empty, `end` is where scanning resumes. */
struct part {
    const char *start;
    const char *end;
};

struct argument {
    const char *text;
    bool is_script; /* it follows a shell's -c */
};

/* The programs in the present command that have password options of their own. */
struct programs {
    unsigned named;                       /* see secret_options_of() */
    const struct secret_options *awaited; /* the previous word was one of these options */
};

/* A short number such as 2, 0.1 or sort's 2,2n. */
static bool is_number(const char *value, const char *end)
{
    size_t digits = strspn(value, DIGITS);
    const char *at = value + digits;
    if (*at && strchr(".,", *at))
        at += 1 + strspn(at + 1, DIGITS);
    return digits && digits <= LONGEST_NUMBER && end - at <= 2 && at + strspn(at, "bfghnr") >= end;
}

static bool is_secret(enum secrecy secrecy, const char *value, const char *end)
{
    return secrecy == SECRET || (secrecy == SECRET_UNLESS_NUMBER && !is_number(value, end));
}

static bool is_next_option(const char *word, size_t length)
{
    return text_starts_with(word, "--") || (*word == '-' && length == 2);
}

/* Finds the first character of `stops` that is not quoted or escaped, as a shell would. */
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

/* Finds the end of the value in NAME=VALUE. In a URL's query, a connection string or a quoted word,
 * the delimiter before the name also ends the value. */
static const char *end_of_assigned(struct argument argument, const char *name, const char *value)
{
    bool is_in_text =
        argument.is_script || strcspn(argument.text, BLANKS) < (size_t)(name - argument.text);
    char before = (char)(name > argument.text ? name[-1] : 0);
    if (before == '?' || (before == '&' && !(name - argument.text > 1 && name[-2] == '&')))
        return end_of_value(value, is_in_text ? "&" BLANKS : "&");
    if (before && strchr(QUOTES, before) && !strchr(QUOTES, *value) && strchr(value, before))
        return strchr(value, before);
    if (!argument.is_script && memchr(argument.text, ';', (size_t)(name - argument.text)) &&
        (before == ';' || strchr(value, ';')))
        return end_of_value(value, ";");
    return end_of_value(value, is_in_text ? BLANKS : "");
}

/* Whether NAME: begins a header, unlike test_auth::test_login, secret.txt:12 or org/auth:1.2. */
static bool is_header(struct argument argument, struct part name)
{
    bool is_path = memchr(name.start, '.', (size_t)(name.end - name.start)) ||
                   (name.start > argument.text && name.start[-1] == '/');
    return name.end[1] != ':' && !text_starts_with(name.end, "://") &&
           (!is_path || strspn(name.end + 1, BLANKS));
}

static struct part value_after(struct argument argument, struct part name)
{
    const struct part none = {name.end, name.end};
    enum secrecy secrecy = secrecy_of_name(name.start, (size_t)(name.end - name.start));
    /* PWD=/... is the shell's working directory, not a password. */
    if (!secrecy || text_starts_with(name.start, "PWD=/"))
        return none;
    /* Closing quotes, brackets and blanks may come between the name and its '=' or ':'. */
    const char *sign = name.end + strspn(name.end, "\\]" QUOTES);
    sign += strspn(sign, BLANKS);
    const char *at = sign + (*sign != 0);
    struct part value = none;
    if (*sign == '=') {
        at += sign > name.end ? strspn(at, BLANKS) : 0;
        value = (struct part){at, end_of_assigned(argument, name.start, at)};
    } else if (*sign == ':' && sign > name.end) { /* a JSON member */
        at += strspn(at, BLANKS);
        value = (struct part){at, end_of_value(at, ",}")};
    } else if (*sign == ':' && is_header(argument, name)) {
        at += strspn(at, BLANKS);
        value = (struct part){at, at + strcspn(at, QUOTES "\n")};
    } else if (*name.start == '-' && sign > name.end) {
        at = sign + strspn(sign, "," BLANKS);
        value = (struct part){at, end_of_value(at, BLANKS)};
        value = is_next_option(at, (size_t)(value.end - at)) ? none : value;
    }
    return is_secret(secrecy, value.start, value.end) ? value : none;
}

/* `at` is just past "://". People leave a password's '@' and '/' unescaped. */
static struct part password_in_url(const char *at)
{
    const struct part none = {at, at};
    const char *end = at + strcspn(at, BLANKS "\"");
    const char *host = memrchr(at, '@', (size_t)(end - at));
    const char *colon = at + strcspn(at, ":/@");
    if (host && *colon == '@' && colon - at >= SHORTEST_TOKEN)
        return (struct part){at, colon};
    if (!host || *colon != ':' || host < colon || *at == '[' || text_starts_with(host, "@sha256:"))
        return none;
    size_t digits = strspn(colon + 1, DIGITS);
    bool is_host = memchr(at, '.', (size_t)(colon - at)) || text_starts_with(at, "localhost:");
    bool is_port = is_host && digits && strchr("/?", colon[1 + digits]);
    return is_port ? none : (struct part){colon + 1, host};
}

/* `word` is the start of an argument, or of a word within one. */
static struct part value_for_program(struct argument argument, struct programs *programs,
                                     const char *word)
{
    const struct part none = {word, word};
    size_t option_size = 0;
    const struct secret_options *options =
        programs->awaited ?: secret_options_match(programs->named, word, &option_size);
    if (!options)
        return none;
    const char *start = word + option_size + (option_size && word[option_size] == '=');
    bool is_in_text = argument.is_script || word > argument.text;
    const char *end = is_in_text ? end_of_value(start, BLANKS ";|&") : start + strlen(start);
    programs->awaited = option_size && start == end && !options->is_attached ? options : NULL;
    if (start == end || is_next_option(start, (size_t)(end - start)))
        return none;
    if (options->after_user) {
        const char *mark = memchr(start, options->after_user, (size_t)(end - start));
        return mark ? (struct part){mark + 1, end} : none;
    }
    /* In `sshpass -p PASSWORD ssh -p 22`, the second -p is another program's. */
    programs->named = 0;
    return (struct part){start, end};
}

static struct part next_secret(struct argument argument, struct programs *programs, const char *at)
{
    size_t size = strspn(at, NAME_CHARACTERS);
    struct part by_name = size ? value_after(argument, (struct part){at, at + size})
                          : text_starts_with(at, "://") ? password_in_url(at + 3)
                                                        : (struct part){at + 1, at + 1};
    bool starts_word = !strchr(BLANKS "\\", *at) && (at == argument.text || strchr(BLANKS, at[-1]));
    struct part by_program =
        starts_word ? value_for_program(argument, programs, at) : (struct part){at, at};
    if (by_program.start == by_program.end) {
        programs->named |= strchr(BLANKS, at[size]) ? secret_options_of(at, size) : 0;
        return by_name;
    }
    /* `-password x` may also be -p with its value attached, so both readings are masked. */
    return by_name.start == by_name.end ? by_program
                                        : (struct part){LESSER(by_name.start, by_program.start),
                                                        GREATER(by_name.end, by_program.end)};
}

static char *mask_within(struct argument argument, struct programs *programs, char *out)
{
    for (const char *at = argument.text, *command_end = at; *at;) {
        if (argument.is_script && at >= command_end) {
            *programs = at == argument.text ? *programs : (struct programs){0};
            command_end = end_of_value(at + (at > argument.text), ";|&\n");
        }
        struct part secret = next_secret(argument, programs, at);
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
    bool is_script = false;
    struct programs programs = {0};
    for (const char *argument = command; argument <= command + *size; out++) {
        size_t length = strlen(argument);
        bool is_value = length && !is_next_option(argument, length) &&
                        is_secret(of_next, argument, argument + length);
        out = is_value ? stpcpy(out, MASK)
                       : mask_within((struct argument){argument, is_script}, &programs, out);
        bool is_option = *argument == '-' && strspn(argument, NAME_CHARACTERS) == length;
        of_next = is_option && !is_value ? secrecy_of_name(argument, length) : NOT_SECRET;
        is_script = is_option && length <= sizeof "-euxc" && argument[1] != '-' &&
                    argument[length - 1] == 'c';
        argument += length + 1;
    }
    *size = (size_t)(out - masked) - 1;
    return masked;
}
