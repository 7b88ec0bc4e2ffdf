/* Writes indented JSON as a stream. `key` is NULL for the elements of an array. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct json {
    FILE *out;
    unsigned depth;
    unsigned flat_depth; /* from this depth on, values stay on one line; 0 if none */
    bool has_sibling;
    bool is_packed; /* no whitespace, and '<' is escaped for use inside <script> */
};

void json_begin_object(struct json *json, const char *key);
/* Like json_begin_object(), but the object is written on one line. */
void json_begin_row(struct json *json, const char *key);
void json_end_object(struct json *json);
void json_begin_array(struct json *json, const char *key);
void json_end_array(struct json *json);

/* Writes null for NULL. Bytes that are not UTF-8 become U+FFFD. */
void json_string(struct json *json, const char *key, const char *text);
/* Like json_string(), for viewers that show raw text: control and invalid bytes become \xNN. */
void json_name(struct json *json, const char *key, const char *text);
void json_signed(struct json *json, const char *key, int64_t value);
void json_microseconds(struct json *json, const char *key, uint64_t nanoseconds);
void json_integer(struct json *json, const char *key, uint64_t value);
void json_integer_or_null(struct json *json, const char *key, bool known, uint64_t value);
void json_seconds(struct json *json, const char *key, uint64_t nanoseconds);
void json_seconds_or_null(struct json *json, const char *key, bool known, uint64_t nanoseconds);
void json_boolean(struct json *json, const char *key, bool value);
void json_null(struct json *json, const char *key);

/* An array with an object for each item of a vector, which `write(..., item)` fills. */
#define JSON_OBJECTS(json, key, vector, write, ...) \
    do {                                            \
        json_begin_array(json, key);                \
        VECTOR_EACH(item, vector) {                 \
            json_begin_object(json, NULL);          \
            write(__VA_ARGS__, item);               \
            json_end_object(json);                  \
        }                                           \
        json_end_array(json);                       \
    } while (0)
