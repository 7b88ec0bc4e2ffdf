/* pprof's profile.proto, gzipped. The fields of a message may come in any order and be repeated,
 * so each entry is written as it is made. */
#include "analysis/timeline.h"
#include "base/text.h"
#include "journal/record.h"
#include "views/export/exports.h"

#include <zlib.h>

#define GZIP_WINDOW_BITS (15 + 16)
#define GZIP_MEMORY_LEVEL 8
#define WIRE_BYTES 2

enum profile_field {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_TIME = 9,
    PROFILE_DURATION = 10,
    PROFILE_PERIOD_TYPE = 11,
    PROFILE_PERIOD = 12,
};

enum inner_field {
    ANY_ID = 1,
    TYPE_NAME = 1,
    TYPE_UNIT = 2,
    SAMPLE_LOCATIONS = 1,
    SAMPLE_VALUES = 2,
    MAPPING_FILE = 5,
    MAPPING_HAS_FUNCTIONS = 7,
    MAPPING_HAS_INLINED = 10, /* 8 and 9 are has_filenames and has_line_numbers */
    LOCATION_MAPPING = 2,
    LOCATION_LINE = 4,
    LINE_FUNCTION = 1,
    LINE_NUMBER = 2,
    FUNCTION_NAME = 2,
    FUNCTION_FILE = 4,
};

typedef VECTOR(uint8_t) message;

struct writer {
    FILE *out;
    z_stream packer;
    message profile; /* not yet compressed */
    struct paths paths;
    struct string_pool strings;
    struct map mappings;
    struct map functions;
};

static void put_bytes(message *out, const void *bytes, size_t size)
{
    size_t at = out->count;
    VECTOR_EXTEND(out, at + size);
    if (size)
        memcpy(out->items + at, bytes, size);
}

static void put_varint(message *out, uint64_t value)
{
    uint8_t bytes[ULEB_MAX_BYTES];
    put_bytes(out, bytes, (size_t)(record_put_uleb(bytes, value) - bytes));
}

static void put_number(message *out, unsigned field, uint64_t value)
{
    put_varint(out, field << 3);
    put_varint(out, value);
}

static void put_block(message *out, unsigned field, const void *bytes, size_t size)
{
    put_varint(out, field << 3 | WIRE_BYTES);
    put_varint(out, size);
    put_bytes(out, bytes, size);
}

/* Frees `inner`. */
static void put_message(message *out, unsigned field, message *inner)
{
    put_block(out, field, inner->items, inner->count);
    VECTOR_FREE(inner);
}

static void pack(struct writer *writer, int flush)
{
    uint8_t block[16384];
    writer->packer.next_in = writer->profile.items;
    writer->packer.avail_in = (uInt)writer->profile.count;
    do {
        writer->packer.next_out = block;
        writer->packer.avail_out = sizeof block;
        deflate(&writer->packer, flush);
        fwrite(block, 1, sizeof block - writer->packer.avail_out, writer->out);
    } while (!writer->packer.avail_out);
    writer->profile.count = 0;
}

/* Returns the index in the string table. The pool numbers strings in the order they are written. */
static uint32_t string_for(struct writer *writer, const char *text)
{
    AUTO_FREE char *printable = text_printable(text ? text : "");
    size_t known = writer->strings.index.count;
    uint32_t number = string_pool_add(&writer->strings, printable);
    if (number > known)
        put_block(&writer->profile, PROFILE_STRING, printable, strlen(printable));
    return number;
}

static void write_type(struct writer *writer, unsigned field, const char *name, const char *unit)
{
    message type = {0};
    put_number(&type, TYPE_NAME, string_for(writer, name));
    put_number(&type, TYPE_UNIT, string_for(writer, unit));
    put_message(&writer->profile, field, &type);
}

/* Each mapping is marked as symbolized, so that pprof does not look for the binaries. */
static uint32_t mapping_for(struct writer *writer, const char *module)
{
    uint32_t file = string_for(writer, module);
    size_t known = writer->mappings.count;
    uint32_t id = map_intern(&writer->mappings, file, 0, known + 1);
    if (id > known) {
        message mapping = {0};
        put_number(&mapping, ANY_ID, id);
        put_number(&mapping, MAPPING_FILE, file);
        for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINED; field++)
            put_number(&mapping, field, true);
        put_message(&writer->profile, PROFILE_MAPPING, &mapping);
    }
    return id;
}

static uint32_t function_for(struct writer *writer, const struct frame *frame)
{
    uint32_t file = string_for(writer, frame->file);
    size_t known = writer->functions.count;
    uint32_t id = map_intern(&writer->functions, frame->function, file, known + 1);
    if (id > known) {
        message function = {0};
        put_number(&function, ANY_ID, id);
        put_number(&function, FUNCTION_NAME,
                   string_for(writer, paths_function(&writer->paths, frame)->name));
        put_number(&function, FUNCTION_FILE, file);
        put_message(&writer->profile, PROFILE_FUNCTION, &function);
    }
    return id;
}

static void write_location(struct writer *writer, uint32_t id)
{
    const struct frame *frame = &writer->paths.frames.items[id];
    message location = {0};
    message line = {0};
    put_number(&location, ANY_ID, id);
    put_number(&location, LOCATION_MAPPING,
               mapping_for(writer, paths_function(&writer->paths, frame)->module));
    put_number(&line, LINE_FUNCTION, function_for(writer, frame));
    put_number(&line, LINE_NUMBER, frame->line);
    put_message(&location, LOCATION_LINE, &line);
    put_message(&writer->profile, PROFILE_LOCATION, &location);
}

static void write_sample(struct writer *writer, uint32_t path, const struct load *load)
{
    message locations = {0};
    message sample = {0};
    for (; path; path = writer->paths.all.items[path].callers)
        put_varint(&locations, writer->paths.all.items[path].frame);
    put_message(&sample, SAMPLE_LOCATIONS, &locations);
    put_number(&sample, SAMPLE_VALUES, load->count);
    put_number(&sample, SAMPLE_VALUES, load->weight);
    put_message(&writer->profile, PROFILE_SAMPLE, &sample);
}

static void write_head(struct writer *writer, const struct export_request *request)
{
    const char *const *type = metrics[request->metric].pprof;
    const char *unit = metric_is_time(request->metric) ? "nanoseconds" : "bytes";
    const struct profile *profile = request->profile;
    put_block(&writer->profile, PROFILE_STRING, "", 0);
    write_type(writer, PROFILE_SAMPLE_TYPE, type[0], "count");
    write_type(writer, PROFILE_SAMPLE_TYPE, type[1], unit);
    write_type(writer, PROFILE_PERIOD_TYPE, type[1], unit);
    put_number(&writer->profile, PROFILE_PERIOD,
               metric_is_sampled(request->metric) ? profile_period_ns(profile) : 1);
    put_number(&writer->profile, PROFILE_TIME, recording_start_wall_ns(profile->recording));
    put_number(&writer->profile, PROFILE_DURATION, profile_end_ns(profile));
}

bool export_pprof(const struct export_request *request, FILE *out, struct error *error)
{
    struct writer writer = {out};
    if (deflateInit2(&writer.packer, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
                     GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        alloc_fail();
    load_list loads = {0};
    paths_init(&writer.paths, &request->profile->frames);
    bool readable = roots_weigh(request->profile, request->metric, request->roots, &writer.paths,
                                &loads, error);
    write_head(&writer, request);
    for (uint32_t frame = 1; frame < writer.paths.frames.count; frame++) {
        write_location(&writer, frame);
        pack(&writer, Z_NO_FLUSH);
    }
    for (uint32_t path = 1; path < loads.count; path++) {
        if (loads.items[path].weight || loads.items[path].count)
            write_sample(&writer, path, &loads.items[path]);
        if (writer.profile.count > BUFSIZ)
            pack(&writer, Z_NO_FLUSH);
    }
    pack(&writer, Z_FINISH);
    deflateEnd(&writer.packer);
    VECTOR_FREE(&loads);
    VECTOR_FREE(&writer.profile);
    string_pool_deinit(&writer.strings);
    map_deinit(&writer.mappings);
    map_deinit(&writer.functions);
    paths_deinit(&writer.paths);
    return readable;
}
