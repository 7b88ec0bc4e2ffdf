#include "base/message.h"

#include "base/alloc.h"
#include "base/sys.h"
#include "base/text.h"

#include <stdio.h>
#include <string.h>

#define PROGRESS_DELAY_NS (400 * NS_PER_MS)
#define PROGRESS_INTERVAL_NS (100 * NS_PER_MS)
#define PROGRESS_WIDTH 66
#define CLEAR_LINE "\r\033[K"

static uint64_t next_progress_ns;
static bool progress_shown;

static __attribute__((format(printf, 2, 0))) void say(const char *prefix, const char *format,
                                                      va_list arguments)
{
    AUTO_FREE char *text = alloc_vprintf(format, arguments);
    AUTO_FREE char *printable = text_printable(text);
    progress_end();
    fprintf(stderr, "%s%s\n", prefix, printable);
}

void message(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say("stackfall: ", format, arguments);
    va_end(arguments);
}

void message_more(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say("           ", format, arguments);
    va_end(arguments);
}

void message_error(const struct error *error)
{
    message("%s", error->text);
    if (error->advice)
        message_more("%s", error->advice);
}

static __attribute__((format(printf, 1, 0))) void draw(const char *format, va_list arguments)
{
    const char *terminal = getenv("TERM");
    next_progress_ns = sys_clock_ns(CLOCK_MONOTONIC) + PROGRESS_INTERVAL_NS;
    if (!isatty(STDERR_FILENO) || (terminal && strcmp(terminal, "dumb") == 0))
        return;
    AUTO_FREE char *text = alloc_vprintf(format, arguments);
    AUTO_FREE char *fitted = text_fit(text, PROGRESS_WIDTH);
    fprintf(stderr, CLEAR_LINE "stackfall: %s", fitted);
    progress_shown = true;
}

void progress(const char *format, ...)
{
    uint64_t now = sys_clock_ns(CLOCK_MONOTONIC);
    if (!next_progress_ns)
        next_progress_ns = now + PROGRESS_DELAY_NS;
    if (now < next_progress_ns)
        return;
    va_list arguments;
    va_start(arguments, format);
    draw(format, arguments);
    va_end(arguments);
}

void progress_now(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    draw(format, arguments);
    va_end(arguments);
}

void progress_end(void)
{
    if (progress_shown)
        fputs(CLEAR_LINE, stderr);
    progress_shown = false;
}
