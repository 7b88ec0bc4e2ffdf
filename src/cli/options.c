#include "cli/options.h"

#include "base/message.h"
#include "views/terminal/page.h"

#define HELP_WIDTH 80
#define HELP_INDENT 26

int options_complain(const struct command *command, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *problem = alloc_vprintf(format, arguments);
    va_end(arguments);
    message("%s", problem);
    message_more("See `stackfall %s --help`.", command->name);
    if (command->usage_status)
        return command->usage_status;
    /* A command that runs a program leaves the other exit statuses to that program. */
    return command->takes_program ? STATUS_OWN_FAILURE : STATUS_USAGE;
}

static bool needs_value(const struct option_spec *option)
{
    return option && option->value && option->value[0] != '[';
}

static void print_option(const struct page *page, const struct option_spec *option)
{
    char letter[] = {'-', option->letter, option->name ? ',' : '\0', ' ', '\0'};
    AUTO_FREE char *form =
        alloc_printf("  %s%s%s%s%s", option->letter ? letter : "    ", option->name ? "--" : "",
                     option->name ? option->name : "", needs_value(option) ? " " : "",
                     option->value ? option->value : "");
    bool fits = strlen(form) < HELP_INDENT;
    if (!fits)
        puts(form);
    AUTO_FREE char *lead = alloc_printf("%-*s", HELP_INDENT, fits ? form : "");
    page_paragraph(page, STYLE_PLAIN, lead, "%s", option->help);
}

void options_print_help(const struct command *command)
{
    struct page page = {.out = stdout, .width = HELP_WIDTH};
    printf("Usage: stackfall %s%s%s%s\n\n", command->name, command->options[0] ? " [OPTIONS]" : "",
           command->operands[0] ? " " : "", command->operands);
    page_paragraph(&page, STYLE_PLAIN, "", "%s", command->description);
    if (command->options[0])
        puts("\nOptions:");
    for (size_t i = 0; i < MAX_OPTION_LISTS; i++)
        for (const struct option_spec *option = command->options[i]; option && option->apply;
             option++)
            if (option->help)
                print_option(&page, option);
    printf("\nExamples:\n%s", command->examples);
}

/* Finds a long option by name, or a short one by its letter if `size` is 0. Abbreviations are not
 * accepted, since adding an option could break them. */
static const struct option_spec *find_option(const struct command *command, const char *name,
                                             size_t size)
{
    for (size_t i = 0; i < MAX_OPTION_LISTS; i++)
        for (const struct option_spec *option = command->options[i]; option && option->apply;
             option++)
            if (size ? option->name && strlen(option->name) == size &&
                           strncmp(option->name, name, size) == 0
                     : option->letter == *name)
                return option;
    return NULL;
}

const struct option_spec *options_awaiting_value(const struct command *command,
                                                 const char *argument)
{
    const struct option_spec *option = NULL;
    if (argument[0] == '-' && argument[1] == '-')
        option = argument[2] ? find_option(command, argument + 2, strlen(argument + 2)) : NULL;
    else if (argument[0] == '-')
        while (*++argument && (option = find_option(command, argument, 0)) && !option->value)
            continue;
    return needs_value(option) && (argument[0] == '-' || !argument[1]) ? option : NULL;
}

struct parser {
    const struct command *command;
    void *settings;
    char **next;
    int status;
};

/* `attached` is a value given in the same argument, as in --name=VALUE or -nVALUE; or NULL. */
static bool apply(struct parser *parser, const struct option_spec *option, const char *spelling,
                  const char *attached)
{
    const struct command *command = parser->command;
    const char *value = needs_value(option) && !attached ? *parser->next : attached;
    const char *expected = NULL;
    const char *alternative = command->alternative ? command->alternative(spelling) : NULL;
    if (!option && alternative)
        parser->status = options_complain(command, "%s is not supported; leave it out. %s.",
                                          spelling, alternative);
    else if (!option)
        parser->status = options_complain(command, "%s has no option %s", command->name, spelling);
    else if (needs_value(option) && !value)
        parser->status =
            options_complain(command, "%s needs a value (%s)", spelling, option->value);
    else if (!option->value && value)
        parser->status = options_complain(command, "%s takes no value", spelling);
    else if ((expected = option->apply(parser->settings, value)))
        parser->status =
            options_complain(command, "%s takes %s, not '%s'%s%s", spelling, expected, value,
                             alternative ? ". " : "", alternative ? alternative : "");
    parser->next += value && !attached;
    return !parser->status;
}

static bool parse_long(struct parser *parser, const char *argument)
{
    size_t size = strcspn(argument, "=");
    AUTO_FREE char *spelling = alloc_printf("%.*s", (int)size, argument);
    return apply(parser, size > 2 ? find_option(parser->command, argument + 2, size - 2) : NULL,
                 spelling, argument[size] ? argument + size + 1 : NULL);
}

static bool parse_letters(struct parser *parser, const char *letters)
{
    for (; *letters; letters++) {
        const struct option_spec *option = find_option(parser->command, letters, 0);
        char spelling[] = {'-', *letters, '\0'};
        if (option && option->value)
            return apply(parser, option, spelling, letters[1] ? letters + 1 : NULL);
        if (!apply(parser, option, spelling, NULL))
            return false;
    }
    return true;
}

bool options_parse(const struct command *command, char **arguments, void *settings,
                   struct operands *operands, int *status)
{
    struct parser parser = {command, settings, arguments, 0};
    *operands = (struct operands){.items = arguments};
    bool going = true;
    while (going && *parser.next) {
        char *argument = *parser.next++;
        if (operands->after_separator || (command->takes_program && operands->count) ||
            argument[0] != '-' || !argument[1]) {
            arguments[operands->count++] = argument;
        } else if (strcmp(argument, "--") == 0) {
            operands->after_separator = true;
        } else if (strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0) {
            options_print_help(command);
            going = false;
        } else {
            going = argument[1] == '-' ? parse_long(&parser, argument)
                                       : parse_letters(&parser, argument + 1);
        }
    }
    arguments[operands->count] = NULL;
    *status = parser.status;
    return going;
}
