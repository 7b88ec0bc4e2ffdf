#include "base/alloc.h"
#include "base/message.h"
#include "base/text.h"
#include "cli/edition.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define NVPROF "nvprof"

static void print_overview(FILE *out)
{
    fprintf(out, "%s\nUsage: stackfall COMMAND [OPTIONS] ...\n\nCommands:\n", edition_introduction);
    for (const struct command *const *command = edition_commands; *command; command++)
        fprintf(out, "  %-8s %s\n", (*command)->name, (*command)->summary);
    fprintf(out, "\nExamples:\n%s\n`stackfall COMMAND --help` and `man stackfall` tell more.\n",
            edition_examples);
}

static const struct command *find_command(const char *name)
{
    for (const struct command *const *command = edition_commands; *command; command++)
        if (strcmp((*command)->name, name) == 0)
            return *command;
    message("there is no command '%s'", name);
    message_more("`stackfall --help` lists them. To profile a program: stackfall run PROGRAM");
    return NULL;
}

static int dispatch(char **arguments)
{
    const char *word = arguments[0];
    if (strcmp(word, "--version") == 0) {
        puts("stackfall " STACKFALL_VERSION);
        return 0;
    }
    int status;
    if (edition_run_unlisted(arguments, &status))
        return status;
    bool help = strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0;
    if (help && !arguments[1]) {
        print_overview(stdout);
        return 0;
    }
    const struct command *command = find_command(help ? arguments[1] : word);
    if (!command)
        return STATUS_USAGE;
    if (help) {
        options_print_help(command);
        return 0;
    }
    alloc_failure_status = command->takes_program ? STATUS_OWN_FAILURE : STATUS_USAGE;
    return command->run(command, arguments + 1);
}

int main(int count, char **arguments)
{
    bool is_nvprof = count > 0 && strcmp(text_basename(arguments[0]), NVPROF) == 0;
    if (is_nvprof) {
        arguments[0] = NVPROF;
    } else if (count < 2) {
        print_overview(stderr);
        return STATUS_USAGE;
    }
    int status = dispatch(arguments + !is_nvprof);
    progress_end();
    if ((fflush(stdout) != 0 || ferror(stdout)) && !status) {
        message("cannot write the output: %s", strerror(errno));
        return STATUS_USAGE;
    }
    return status;
}
