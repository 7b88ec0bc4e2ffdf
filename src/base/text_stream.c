#include "base/text_stream.h"

#include "base/alloc.h"

#include <string.h>

static ssize_t append(void *context, const char *bytes, size_t size)
{
    struct text_stream *stream = context;
    if (stream->size + size >= stream->capacity) {
        stream->capacity = 2 * (stream->size + size) + 1;
        stream->text = alloc_resize(stream->text, stream->capacity, 1);
    }
    memcpy(stream->text + stream->size, bytes, size);
    stream->size += size;
    stream->text[stream->size] = '\0';
    return (ssize_t)size;
}

FILE *text_stream_open(struct text_stream *stream)
{
    *stream = (struct text_stream){.text = alloc_zeroed(1, 1), .capacity = 1};
    stream->file = fopencookie(stream, "w", (cookie_io_functions_t){.write = append});
    if (!stream->file)
        alloc_fail();
    return stream->file;
}

char *text_stream_close(struct text_stream *stream)
{
    fclose(stream->file);
    return stream->text;
}
