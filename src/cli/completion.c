#include "cli/completion.h"

#include "base/alloc.h"
#include "base/text.h"
#include "cli/edition.h"

#include <stdio.h>
#include <string.h>

static void print_values(const struct option_spec *option)
{
    static const char *const paths[] = {"FILE", "DIR", "REC", NULL};
    bool is_path = option && text_starts_with_any(option->value, paths);
    puts(is_path ? "files" : "words");
    if (!option || is_path)
        return;
    /* A lower-case placeholder, such as "on|off", is itself the list of choices. */
    const char *choices = option->choices                                      ? option->choices
                          : option->value[0] >= 'a' && option->value[0] <= 'z' ? option->value
                                                                               : "";
    for (; *choices; choices += strspn(choices, " |")) {
        size_t size = strcspn(choices, " |");
        printf("%.*s\n", (int)size, choices);
        choices += size;
    }
}

static void print_options(const struct command *command)
{
    puts("words\n--help\tshow the options");
    for (size_t i = 0; i < MAX_OPTION_LISTS; i++) {
        for (const struct option_spec *option = command->options[i]; option && option->apply;
             option++) {
            if (!option->help)
                continue;
            if (option->name)
                printf("--%s\t%s\n", option->name, option->help);
            else
                printf("-%c\t%s\n", option->letter, option->help);
            if (option->name && option->value && option->value[0] == '[')
                printf("--%s%.*s\n", option->name, (int)strlen(option->value) - 2,
                       option->value + 1);
        }
    }
}

static void complete_arguments(const struct command *command, char **words)
{
    bool after_separator = false;
    size_t at = 1;
    for (; words[at + 1]; at++) {
        const struct option_spec *option =
            after_separator ? NULL : options_awaiting_value(command, words[at]);
        if (option && !words[at + 2]) {
            print_values(option);
            return;
        }
        if (command->takes_program && (after_separator || words[at][0] != '-'))
            break;
        after_separator |= strcmp(words[at], "--") == 0;
        at += option != NULL;
    }
    AUTO_FREE char *name = alloc_printf("%.*s", (int)strcspn(words[at], "="), words[at]);
    bool is_option = words[at][0] == '-' && !after_separator;
    if (is_option && strchr(words[at], '='))
        print_values(options_awaiting_value(command, name));
    else if (is_option || !command->operands[0])
        print_options(command);
    else if (command->takes_program)
        printf("command %zu\n", at + 1);
    else
        puts("files");
}

void completion_print(char **words)
{
    bool is_first = !words[0] || !words[1] || strcmp(words[0], "help") == 0;
    if (is_first)
        puts("words");
    for (const struct command *const *command = edition_commands; *command; command++) {
        if (is_first)
            printf("%s\t%s\n", (*command)->name, (*command)->summary);
        else if (strcmp(words[0], (*command)->name) == 0)
            complete_arguments(*command, words);
    }
}
