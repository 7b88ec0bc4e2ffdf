#pragma once

#include <stddef.h>

enum secrecy {
    NOT_SECRET,
    SECRET_UNLESS_NUMBER, /* as in `sort --key 2` and `ffmpeg -pass 1` */
    SECRET,
};

/* Classifies a name such as --api-key, DB_PASSWORD or -Dssl.keyStorePassword. */
enum secrecy secrecy_of_name(const char *name, size_t size);
