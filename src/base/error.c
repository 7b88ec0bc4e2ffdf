#include "base/error.h"

#include "base/alloc.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

bool error_set(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    error->advice = NULL;
    error->code = 0;
    return false;
}

bool error_from_errno(struct error *error, const char *format, ...)
{
    int code = errno;
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *what = alloc_vprintf(format, arguments);
    va_end(arguments);
    error_set(error, "%s: %s", what, strerror(code));
    error->code = code;
    return false;
}
