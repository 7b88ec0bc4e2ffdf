#include "base/text_stream.h"

#include "base/alloc.h"

#include <string.h>

static ssize_t append(void *context, const char *bytes, size_t size)
{
    struct text_stream *stream = context;
    size_t before = stream->text.count;
    VECTOR_EXTEND(&stream->text, before + size);
    if (size)
        memcpy(stream->text.items + before, bytes, size);
    return (ssize_t)size;
}

FILE *text_stream_open(struct text_stream *stream)
{
    *stream = (struct text_stream){0};
    stream->file = fopencookie(stream, "w", (cookie_io_functions_t){.write = append});
    if (!stream->file)
        alloc_fail();
    return stream->file;
}

char *text_stream_close(struct text_stream *stream)
{
    fclose(stream->file);
    *VECTOR_ADD(&stream->text) = '\0';
    stream->text.count--;
    return stream->text.items;
}
