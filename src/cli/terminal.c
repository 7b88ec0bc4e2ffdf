#include "cli/terminal.h"

#include "base/macros.h"

#include <ctype.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#define USUAL_LINES 24
/* Switch to the alternate screen, with the cursor hidden and wrapping off; and back again. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[?7h\033[?25h\033[?1049l"
#define HOME "\033[H"
#define CLEAR_LINE "\033[2K"

static struct termios original;
static bool has_keys;
static bool is_entered;
static sigset_t usual_mask;
static volatile sig_atomic_t must_stop;
static volatile sig_atomic_t must_end;

static void on_signal(int number)
{
    must_stop |= number == SIGTSTP;
    must_end |= number != SIGTSTP && number != SIGWINCH;
}

static void handle(int number)
{
    sigaction(number, &(struct sigaction){.sa_handler = on_signal}, NULL);
}

static void take_screen(void)
{
    has_keys = tcgetattr(STDIN_FILENO, &original) == 0;
    struct termios raw = original;
    raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    raw.c_cc[VMIN] = 1;
    if (has_keys)
        tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    fputs(ENTER, stdout);
    is_entered = true;
}

void terminal_enter(void)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH};
    sigset_t handled;
    sigemptyset(&handled);
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        sigaddset(&handled, signals[i]);
        handle(signals[i]);
    }
    sigprocmask(SIG_BLOCK, &handled, &usual_mask);
    take_screen();
    atexit(terminal_leave);
}

void terminal_leave(void)
{
    if (!is_entered)
        return;
    is_entered = false;
    fputs(LEAVE, stdout);
    fflush(stdout);
    if (has_keys)
        tcsetattr(STDIN_FILENO, TCSAFLUSH, &original);
}

size_t terminal_lines(void)
{
    struct winsize window = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
    return window.ws_row ? window.ws_row : USUAL_LINES;
}

void terminal_draw(const char *text, const char *footer)
{
    fputs(HOME, stdout);
    for (size_t left = terminal_lines(); left > 1; left--) {
        size_t size = strcspn(text, "\n");
        printf(CLEAR_LINE "%.*s\n", (int)size, text);
        text += size + (text[size] != '\0');
    }
    printf(CLEAR_LINE "%s", footer);
    fflush(stdout);
}

/* Suspends the process for Ctrl-Z, with the screen and echo restored until it continues. */
static void stop(void)
{
    sigset_t mask;
    must_stop = false;
    terminal_leave();
    signal(SIGTSTP, SIG_DFL);
    raise(SIGTSTP);
    sigprocmask(SIG_SETMASK, &usual_mask, &mask);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    handle(SIGTSTP);
    if (!must_end)
        take_screen();
}

int terminal_wait(uint64_t ns)
{
    struct pollfd keys = {has_keys ? STDIN_FILENO : -1, POLLIN};
    struct timespec time = {(time_t)(ns / NS_PER_SECOND), (long)(ns % NS_PER_SECOND)};
    unsigned char key = KEY_NONE;
    if (ppoll(&keys, 1, &time, &usual_mask) > 0 && read(STDIN_FILENO, &key, 1) != 1)
        return KEY_QUIT;
    if (must_stop)
        stop();
    return must_end ? KEY_QUIT : tolower(key);
}
