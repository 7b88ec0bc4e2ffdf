#include "cli/output.h"

#include "base/alloc.h"
#include "base/temporary.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* A device, a pipe or a link must be written in place. So must a file in a closed directory. */
static FILE *open_draft(struct output *output)
{
    struct stat old;
    bool exists = lstat(output->path, &old) == 0;
    if (exists && (!S_ISREG(old.st_mode) || old.st_nlink > 1 || access(output->path, W_OK) != 0))
        return NULL;
    output->draft = alloc_printf("%s.%d.part", output->path, getpid());
    FILE *file = fopen(output->draft, "wxe");
    if (file)
        temporary_remove_at_exit(output->draft);
    if (file && exists)
        fchmod(fileno(file), old.st_mode & ACCESSPERMS);
    if (!file && errno == ENOMEM)
        alloc_fail();
    if (!file) {
        free(output->draft);
        output->draft = NULL;
    }
    return file;
}

bool output_open(struct output *output, const char *path, struct error *error)
{
    *output = (struct output){.path = path};
    output->file = path ? open_draft(output) : stdout;
    if (!output->file)
        output->file = fopen(path, "we");
    return output->file || error_from_errno(error, "cannot write %s", path);
}

bool output_close(struct output *output, bool is_whole, struct error *error)
{
    if (!output->path)
        return is_whole;
    bool failed = ferror(output->file);
    bool written = fclose(output->file) == 0 && !failed && is_whole &&
                   (!output->draft || rename(output->draft, output->path) == 0);
    if (is_whole && !written)
        error_from_errno(error, "cannot write %s", output->path);
    if (output->draft && !written)
        unlink(output->draft);
    free(output->draft);
    return written;
}
