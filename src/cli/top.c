#include "views/text/top.h"

#include "base/message.h"
#include "base/text_stream.h"
#include "cli/commands.h"
#include "cli/reading.h"
#include "cli/terminal.h"
#include "store/directory.h"

#include <time.h>
#include <unistd.h>

#define LEAST_INTERVAL_NS (50 * NS_PER_MS)
#define PRINTED_LINES 40
#define MOST_TRIES 20
#define TRY_NS (50 * NS_PER_MS)

struct top_settings {
    struct reading reading;
    uint64_t interval_ns;
    uint64_t count; /* of screens; 0 if it is not given */
    struct top_style style;
};

static const char *set_interval(void *settings, const char *value)
{
    uint64_t *ns = &((struct top_settings *)settings)->interval_ns;
    return parse_duration(value, ns) && *ns >= LEAST_INTERVAL_NS ? NULL : "a time of 50ms or more";
}

static const char *set_count(void *settings, const char *value)
{
    return parse_integer(value, 1, UINT32_MAX, &((struct top_settings *)settings)->count)
               ? NULL
               : "a whole number above 0";
}

static const char *set_total(void *settings, const char *value)
{
    (void)value;
    ((struct top_settings *)settings)->style.shows_all = true;
    return NULL;
}

static bool print_screens(struct watch *watch, struct top_settings *settings, struct error *error)
{
    struct page page = page_for(stdout);
    struct timespec interval = {(time_t)(settings->interval_ns / NS_PER_SECOND),
                                (long)(settings->interval_ns % NS_PER_SECOND)};
    settings->style.lines = PRINTED_LINES;
    for (uint64_t shown = 1;; shown++) {
        progress_end();
        view_top(&page, watch, &settings->style);
        if (shown >= settings->count || !watch->is_live || fflush(stdout) != 0)
            return true;
        nanosleep(&interval, NULL);
        page_gap(&page);
        if (!watch_update(watch, error))
            return false;
    }
}

static void draw_screen(struct watch *watch, struct top_style *style, bool is_paused)
{
    struct text_stream stream;
    struct page page = page_for(stdout);
    page.out = text_stream_open(&stream);
    style->lines = terminal_lines() - 1;
    view_top(&page, watch, style);
    AUTO_FREE char *text = text_stream_close(&stream);
    AUTO_FREE char *footer = alloc_printf("q quit   space %s   t %s", is_paused ? "go on" : "pause",
                                          style->shows_all ? "the last seconds" : "all the time");
    progress_end();
    terminal_draw(text, footer);
}

static bool interact(struct watch *watch, struct top_settings *settings, struct error *error)
{
    bool readable = true;
    bool is_paused = false;
    terminal_enter();
    for (int key = KEY_NONE; readable && key != KEY_QUIT;) {
        draw_screen(watch, &settings->style, is_paused);
        key = terminal_wait(settings->interval_ns);
        is_paused ^= key == ' ';
        settings->style.shows_all ^= key == 't';
        if (key != KEY_QUIT && !is_paused)
            readable = watch_update(watch, error);
    }
    terminal_leave();
    return readable;
}

static size_t count_journals(const char *path)
{
    path_list journals = {0};
    struct error unused;
    size_t count = directory_list(path, &journals, &unused) ? journals.count : 0;
    path_list_deinit(&journals);
    return count;
}

/* The recorder may have only just started, so wait briefly for a journal. The recorder's own comes
 * first, so wait once more for the program's. */
static void await_journals(const char *path)
{
    const struct timespec pause = {.tv_nsec = TRY_NS};
    int tries = 0;
    for (; tries < MOST_TRIES && !count_journals(path); tries++)
        nanosleep(&pause, NULL);
    if (count_journals(path) == 1)
        nanosleep(&pause, NULL);
}

static bool show(const char *path, struct top_settings *settings, struct error *error)
{
    struct recording recording;
    await_journals(path);
    if (!reading_open(&recording, path, &settings->reading, error))
        return false;
    struct watch watch;
    watch_init(&watch, path, &recording, &settings->reading.filter);
    const char *terminal = getenv("TERM");
    bool is_interactive =
        isatty(STDOUT_FILENO) && !settings->count && !(terminal && strcmp(terminal, "dumb") == 0);
    bool readable = watch_update(&watch, error) &&
                    (is_interactive ? interact : print_screens)(&watch, settings, error);
    watch_deinit(&watch);
    recording_close(&recording);
    return readable;
}

static int run(const struct command *command, char **arguments)
{
    struct top_settings settings = {.interval_ns = NS_PER_SECOND};
    int status;
    struct error error;
    const char *path = reading_parse(command, arguments, &settings.reading, &status);
    if (path && settings.reading.suppression_files.count) {
        status =
            options_complain(command, "top shows memory, not leaks, so it takes no --suppress");
    } else if (path && !show(path, &settings, &error)) {
        message_error(&error);
        status = STATUS_USAGE;
    }
    reading_deinit(&settings.reading);
    return status;
}

static const struct option_spec options[] = {
    {0, "interval", "SECONDS", "the time between two screens (default: 1)", set_interval},
    {'n', "count", "N", "print N screens one below the other, or fewer if the program ends",
     set_count},
    {0, "total", NULL, "begin with the whole recording, and not its last 5 seconds", set_total},
    {0},
};

const struct command command_top = {
    .name = "top",
    .summary = "watch a recording while its program runs",
    .operands = "REC",
    .description = "Shows the hot functions, the kernels and the growing memory of a recording "
                   "that is being made. Q quits, Space pauses, and T switches between the last 5 "
                   "seconds and all the time. Without a terminal it prints one screen.",
    .examples = "  stackfall record --heap -o server.sfall -- ./server &\n"
                "  stackfall top server.sfall\n"
                "  stackfall top -n 10 --interval 60 server.sfall > server.log\n",
    .options = {options, filter_options, symbol_options},
    .run = run,
};
