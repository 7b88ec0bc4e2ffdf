#include "base/alloc.h"
#include "base/message.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/doctor_workloads.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static const struct command *const commands[] = {
    &command_run,    &command_record, &command_report, &command_leaks,
    &command_export, &command_seal,   &command_doctor, &command_nvprof,
};

static void print_overview(FILE *out)
{
    fputs("Stackfall profiles native, CUDA and OpenCL programs and finds their GPU leaks,\n"
          "also when they die.\n\n"
          "Usage: stackfall COMMAND [OPTIONS] ...\n\nCommands:\n",
          out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(out, "  %-8s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\nExamples:\n"
          "  stackfall run ./app input.dat\n"
          "  stackfall run --gpu-memory-limit 256M -- mvn test\n"
          "  stackfall record -o build.sfall -- make -j8\n"
          "  stackfall report build.sfall\n"
          "  stackfall export --format folded build.sfall | flamegraph.pl > build.svg\n\n"
          "`stackfall COMMAND --help` and `man stackfall` tell more.\n",
          out);
}

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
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
    if (strcmp(word, DOCTOR_WORKLOAD) == 0)
        return doctor_workload(arguments[1]);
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
    bool is_nvprof = count > 0 && strcmp(text_basename(arguments[0]), command_nvprof.name) == 0;
    if (is_nvprof) {
        arguments[0] = (char *)command_nvprof.name;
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
