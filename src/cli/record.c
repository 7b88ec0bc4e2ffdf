/* `run` and `record`. */
#include "base/text.h"
#include "base/variables.h"
#include "cli/commands.h"
#include "cli/edition.h"
#include "cli/program.h"

#include <signal.h>

#define LEAST_MAX_SIZE (16 * 1024UL)

struct record_settings {
    struct launch launch;
    bool force;
    bool sampler_off;
};

static const char *set_output(void *settings, const char *value)
{
    ((struct record_settings *)settings)->launch.output = value;
    return *value ? NULL : "a name";
}

static const char *set_force(void *settings, const char *value)
{
    (void)value;
    ((struct record_settings *)settings)->force = true;
    return NULL;
}

static const char *set_rate(void *settings, const char *value)
{
    return parse_integer(value, 1, MAX_HZ, &((struct record_settings *)settings)->launch.hz)
               ? NULL
               : "a whole number from 1 to " TEXT_OF(MAX_HZ);
}

static const char *set_duration(void *settings, const char *value)
{
    uint64_t *duration = &((struct record_settings *)settings)->launch.duration_ns;
    return parse_duration(value, duration) && *duration ? NULL
                                                        : "a time above 0, such as 10 or 500ms";
}

static const char *set_max_size(void *settings, const char *value)
{
    uint64_t *size = &((struct record_settings *)settings)->launch.max_bytes;
    return parse_size(value, size) && *size >= LEAST_MAX_SIZE
               ? NULL
               : "a size of 16K or more, such as 256M";
}

static const char *set_sampler(void *settings, const char *value)
{
    bool off = strcmp(value, "off") == 0;
    ((struct record_settings *)settings)->sampler_off = off;
    return off || strcmp(value, "auto") == 0 || strcmp(value, "signal") == 0
               ? NULL
               : "auto, signal or off";
}

static const char *set_no_cuda(void *settings, const char *value)
{
    (void)value;
    ((struct record_settings *)settings)->launch.cuda.off = true;
    return NULL;
}

static const char *set_no_opencl(void *settings, const char *value)
{
    (void)value;
    ((struct record_settings *)settings)->launch.opencl = false;
    return NULL;
}

static const char *set_gpu_limit(void *settings, const char *value)
{
    uint64_t *size = &((struct record_settings *)settings)->launch.gpu_memory_limit;
    return parse_size(value, size) && *size ? NULL : "a size above 0, such as 256M";
}

static const char *set_paging(void *settings, const char *value)
{
    return parse_switch(value, "per-process-device",
                        &((struct record_settings *)settings)->launch.cuda.without_paging);
}

static const char *set_from_start(void *settings, const char *value)
{
    return parse_switch(value, "on",
                        &((struct record_settings *)settings)->launch.cuda.starts_paused);
}

static const char *accept(void *settings, const char *value)
{
    (void)settings;
    (void)value;
    return NULL;
}

static const struct option_spec options[] = {
    {'o', "output", "REC",
     "where to record (default: PROGRAM.sfall, with the one before kept as PROGRAM.sfall.old)",
     set_output},
    {0, "force", NULL, "replace the recording named with -o", set_force},
    {'F', "frequency", "HZ", "samples per second of CPU time (default: " TEXT_OF(DEFAULT_HZ) ")",
     set_rate},
    {'d', "duration", "SECONDS", "stop recording after this long; the program runs on",
     set_duration},
    {0, "max-size", "SIZE", "stop recording at this size, such as 256M", set_max_size},
    {0, "sampler", "KIND", "auto or signal: sample from inside the program; off: do not",
     set_sampler},
    {0, "no-cuda", NULL, "leave CUDA alone, and CUPTI free for another tool", set_no_cuda},
    {0, "no-opencl", NULL, "leave OpenCL alone", set_no_opencl},
    {0, "gpu-memory-limit", "SIZE",
     "make each OpenCL device run out of memory at this size, such as 256M", set_gpu_limit},
    {0, "unified-memory-profiling", "off", "do not record unified memory's migrations and faults",
     set_paging},
    {0, "profile-from-start", "off", "trace CUDA only once the program calls cudaProfilerStart",
     set_from_start},
    {'g', NULL, NULL, "accepted as in perf; stacks are always recorded", accept},
    {0},
};

static int run(const struct command *command, char **arguments)
{
    struct record_settings settings = {.launch = {.hz = DEFAULT_HZ, .opencl = true}};
    struct launch *launch = &settings.launch;
    struct operands program;
    int status;
    if (!options_parse(command, arguments, &settings, &program, &status))
        return status;
    if (!program.count)
        return options_complain(command, "%s needs a program to run", command->name);
    if (launch->gpu_memory_limit && !launch->opencl)
        return options_complain(command,
                                "--gpu-memory-limit is for OpenCL, which --no-opencl turns off");

    AUTO_FREE char *default_output = alloc_printf("%s.sfall", text_basename(program.items[0]));
    launch->arguments = program.items;
    launch->existing = !launch->output  ? EXISTING_KEEP_AS_OLD
                       : settings.force ? EXISTING_REPLACE
                                        : EXISTING_REFUSE;
    launch->output = launch->output ? launch->output : default_output;
    launch->hz = settings.sampler_off ? 0 : launch->hz;
    if (!program.after_separator)
        launch->misplaced_option = program_misplaced_option(program.items + 1);
    struct launch_outcome outcome = launch_program(launch);
    if (!outcome.recorded)
        return outcome.status;

    /* From here on, nothing may take the place of the program's status. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    edition_conclude(launch->output, &outcome, command == &command_run);
    return outcome.status;
}

const struct command command_run = {
    .name = "run",
    .summary = "profile a program, then show the report",
    .operands = "[--] PROGRAM ARGS...",
    .description = edition_run_description,
    .examples = "  stackfall run ./app input.dat\n"
                "  stackfall run -F 4000 -- python3 train.py --epochs 1\n"
                "  stackfall run --gpu-memory-limit 256M -- mvn test\n"
                "  stackfall run sh -c 'zcat log.gz | sort | uniq -c > counts'\n",
    .options = {options},
    .takes_program = true,
    .run = run,
};

const struct command command_record = {
    .name = "record",
    .summary = "profile a program, for a later report",
    .operands = "[--] PROGRAM ARGS...",
    .description = edition_record_description,
    .examples = "  stackfall record ./app input.dat && stackfall report app.sfall\n"
                "  stackfall record -o start.sfall -d 10 --max-size 64M -- ./server\n",
    .options = {options},
    .takes_program = true,
    .run = run,
};
