#include "record/launch/program.h"

#include "base/alloc.h"
#include "base/sys.h"
#include "record/launch/program_file.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#define DEFAULT_PATH "/bin:/usr/bin"
#define MOST_INTERPRETERS 4

/* Returns 0, or why the file cannot be run. */
static int check_runnable(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return errno;
    if (S_ISDIR(status.st_mode))
        return EISDIR;
    return eaccess(path, X_OK) == 0 ? 0 : errno;
}

static char *search_path(const char *name, int *problem)
{
    const char *variable = getenv("PATH");
    AUTO_FREE char *directories = alloc_printf("%s", variable ? variable : DEFAULT_PATH);
    *problem = ENOENT;
    for (char *rest = directories, *directory; *name && (directory = strsep(&rest, ":"));) {
        char *path = alloc_printf("%s/%s", *directory ? directory : ".", name);
        int error = check_runnable(path);
        if (!error)
            return path;
        if (error == EACCES && access(path, F_OK) == 0)
            *problem = error;
        free(path);
    }
    return NULL;
}

/* Returns the program on a script's first line, to be freed; or NULL. */
static char *interpreter_of(const char *path)
{
    char line[256] = "";
    sys_read_text(path, line, sizeof line);
    bool is_script = line[0] == '#' && line[1] == '!';
    const char *start = line + 2 + strspn(line + 2, " \t");
    return is_script ? alloc_printf("%.*s", (int)strcspn(start, " \t\n"), start) : NULL;
}

char *program_find(const char *name, int *status, struct error *error)
{
    bool is_path = strchr(name, '/');
    int variable_size = (int)strcspn(name, "=/");
    int problem = is_path ? check_runnable(name) : 0;
    char *path = !is_path ? search_path(name, &problem) : problem ? NULL : alloc_printf("%s", name);
    AUTO_FREE char *interpreter = path ? interpreter_of(path) : NULL;
    if (interpreter && *interpreter && check_runnable(interpreter) == ENOENT) {
        free(path);
        *status = STATUS_NOT_FOUND;
        error_set(error, "cannot run %s: its interpreter, %s, is missing", name, interpreter);
        return NULL;
    }
    if (path)
        return path;
    *status = problem == ENOENT || problem == ENOTDIR ? STATUS_NOT_FOUND : STATUS_NOT_EXECUTABLE;
    /* For NAME=VALUE, hide the value: it may be a secret, and this message may reach a CI log. */
    if (name[variable_size] == '=' && *status == STATUS_NOT_FOUND)
        error_set(error,
                  "cannot run %.*s=***: command not found; to set a variable, put it before "
                  "`stackfall`, or put `env` before it",
                  variable_size, name);
    else if (is_path || problem != ENOENT)
        error_set(error, "cannot run %s: %s", name, strerror(problem));
    else if (check_runnable(name) == 0)
        error_set(error, "cannot run %s: command not found; for the one here, write ./%s", name,
                  name);
    else
        error_set(error, "cannot run %s: command not found", name);
    return NULL;
}

/* The loader ignores preloads for a program that gains privileges. */
static const char *privilege_gained(const char *path)
{
    struct stat status;
    struct statvfs mount;
    if (stat(path, &status) != 0 || prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) > 0 ||
        (statvfs(path, &mount) == 0 && mount.f_flag & ST_NOSUID))
        return NULL;
    if (status.st_mode & S_ISUID && status.st_uid != getuid())
        return "is setuid";
    if (status.st_mode & S_ISGID && status.st_mode & S_IXGRP && status.st_gid != getgid())
        return "is setgid";
    return getuid() && getxattr(path, "security.capability", NULL, 0) > 0 ? "has file capabilities"
                                                                          : NULL;
}

struct program_obstacle program_obstacle(const char *path)
{
    static const char *const texts[][2] = {
        [PROGRAM_FOREIGN] = {"is built for another architecture", "build it for this one"},
        [PROGRAM_STATIC] = {"is statically linked",
                            "link it dynamically, or sample it from outside"},
        [PROGRAM_OF_OTHER_LIBC] =
            {"uses another C library than this Stackfall",
             "build Stackfall with the program's toolchain, for glibc or musl"},
    };
    AUTO_FREE char *binary = alloc_printf("%s", path);
    char *interpreter;
    for (int i = 0; i < MOST_INTERPRETERS && (interpreter = interpreter_of(binary)); i++) {
        free(binary);
        binary = interpreter;
    }
    const char *privilege = privilege_gained(binary);
    enum program_kind kind = program_file_kind(binary);
    const char *problem = privilege ? privilege : texts[kind][0];
    return (struct program_obstacle){
        .problem = problem ? alloc_printf("%s %s", binary, problem) : NULL,
        .advice = privilege ? "profile a plain copy of it, or run Stackfall as its owner"
                            : texts[kind][1],
        .fails_with_agent = kind == PROGRAM_OF_OTHER_LIBC,
        .allows_outside = !privilege && (kind == PROGRAM_STATIC || kind == PROGRAM_OF_OTHER_LIBC),
    };
}

const char *program_misplaced_option(char *const *arguments)
{
    /* Only names that hardly any program would have for options of its own. */
    static const char *const distinctive[] = {
        "--unified-memory-profiling",
        "--no-opencl",
        "--gpu-memory-limit",
        "--print-gpu-trace",
        "--print-api-trace",
        "--print-gpu-summary",
        "--print-api-summary",
        "--print-summary-per-gpu",
        "--profile-from-start",
        "--profile-child-processes",
        "--profile-all-processes",
        "--profile-api-trace",
        "--concurrent-kernels",
        "--export-profile",
        "--analysis-metrics",
        "--cpu-profiling",
        "--normalized-time-unit",
        "--track-memory-allocations",
        "--no-cuda",
    };
    for (; *arguments && strcmp(*arguments, "--") != 0; arguments++) {
        size_t size = strcspn(*arguments, "=");
        for (size_t i = 0; i < COUNT_OF(distinctive); i++)
            if (strlen(distinctive[i]) == size && strncmp(distinctive[i], *arguments, size) == 0)
                return distinctive[i];
    }
    return NULL;
}
