/* A FILE that writes to memory. open_memstream() silently drops bytes when it cannot grow. */
#pragma once

#include "base/vector.h"

#include <stdio.h>

struct text_stream {
    FILE *file;
    VECTOR(char) text;
};

/* The struct must stay where it is until it is closed. */
FILE *text_stream_open(struct text_stream *stream);

/* Returns the text, with a zero after it, to be freed. */
char *text_stream_close(struct text_stream *stream);
