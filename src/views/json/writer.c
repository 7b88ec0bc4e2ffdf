#include "views/json/writer.h"

#include "base/alloc.h"
#include "base/text.h"

#define REPLACEMENT_CHARACTER 0xfffdU

static void separate(struct json *json, bool closing)
{
    if (json->is_packed)
        return;
    if (!json->flat_depth || json->depth < json->flat_depth)
        fprintf(json->out, "\n%*s", 2 * (int)(json->depth - closing), "");
    else if (json->has_sibling && !closing)
        fputc(' ', json->out);
}

static void begin_value(struct json *json, const char *key)
{
    if (json->has_sibling)
        fputc(',', json->out);
    if (json->depth)
        separate(json, false);
    if (key) {
        fputc('"', json->out);
        fputs(key, json->out);
        fputs(json->is_packed ? "\":" : "\": ", json->out);
    }
    json->has_sibling = true;
}

static void begin(struct json *json, const char *key, char bracket)
{
    begin_value(json, key);
    fputc(bracket, json->out);
    json->depth++;
    json->has_sibling = false;
}

static void end(struct json *json, char bracket)
{
    if (json->has_sibling)
        separate(json, true);
    fputc(bracket, json->out);
    if (json->flat_depth == json->depth)
        json->flat_depth = 0;
    json->has_sibling = true;
    if (!--json->depth)
        fputc('\n', json->out);
}

void json_begin_object(struct json *json, const char *key)
{
    begin(json, key, '{');
}

void json_begin_row(struct json *json, const char *key)
{
    begin(json, key, '{');
    if (!json->flat_depth)
        json->flat_depth = json->depth;
}

void json_end_object(struct json *json)
{
    end(json, '}');
}

void json_begin_array(struct json *json, const char *key)
{
    begin(json, key, '[');
}

void json_end_array(struct json *json)
{
    end(json, ']');
}

void json_string(struct json *json, const char *key, const char *text)
{
    if (!text) {
        json_null(json, key);
        return;
    }
    begin_value(json, key);
    fputc('"', json->out);
    while (*text) {
        const char *start = text;
        uint32_t character = text_next(&text);
        if (character == TEXT_INVALID || text_is_control(character) ||
            (character == '<' && json->is_packed))
            fprintf(json->out, "\\u%04x",
                    character == TEXT_INVALID ? REPLACEMENT_CHARACTER : character);
        else if (character == '"' || character == '\\')
            fprintf(json->out, "\\%c", *start);
        else
            while (start < text)
                putc_unlocked(*start++, json->out);
    }
    fputc('"', json->out);
}

void json_name(struct json *json, const char *key, const char *text)
{
    AUTO_FREE char *printable = text ? text_printable(text) : NULL;
    json_string(json, key, printable);
}

static void put_digits(FILE *out, uint64_t value, int least)
{
    if (value > 9 || least > 1)
        put_digits(out, value / 10, least - 1);
    putc_unlocked((int)('0' + value % 10), out);
}

void json_signed(struct json *json, const char *key, int64_t value)
{
    begin_value(json, key);
    if (value < 0)
        fputc('-', json->out);
    put_digits(json->out, value < 0 ? 0 - (uint64_t)value : (uint64_t)value, 1);
}

void json_microseconds(struct json *json, const char *key, uint64_t nanoseconds)
{
    json_integer(json, key, nanoseconds / 1000);
    fputc('.', json->out);
    put_digits(json->out, nanoseconds % 1000, 3);
}

void json_integer(struct json *json, const char *key, uint64_t value)
{
    begin_value(json, key);
    put_digits(json->out, value, 1);
}

void json_integer_or_null(struct json *json, const char *key, bool known, uint64_t value)
{
    if (known)
        json_integer(json, key, value);
    else
        json_null(json, key);
}

void json_seconds(struct json *json, const char *key, uint64_t nanoseconds)
{
    begin_value(json, key);
    fprintf(json->out, "%llu.%09llu", nanoseconds / NS_PER_SECOND, nanoseconds % NS_PER_SECOND);
}

void json_seconds_or_null(struct json *json, const char *key, bool known, uint64_t nanoseconds)
{
    if (known)
        json_seconds(json, key, nanoseconds);
    else
        json_null(json, key);
}

void json_boolean(struct json *json, const char *key, bool value)
{
    begin_value(json, key);
    fputs(value ? "true" : "false", json->out);
}

void json_null(struct json *json, const char *key)
{
    begin_value(json, key);
    fputs("null", json->out);
}
