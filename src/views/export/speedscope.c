/* speedscope's native format. CPU time has one profile for each thread, in time order. The threads'
 * samples arrive interleaved, so they are spooled to a temporary file. */
#include "base/temporary.h"
#include "views/export/exports.h"
#include "views/json/writer.h"
#include "views/tracks.h"

#define BLOCK_SAMPLES 512

struct sample {
    uint64_t path;
    uint64_t weight;
};

struct series {
    VECTOR(off_t) blocks; /* offsets in the temporary file */
    VECTOR(struct sample) rest;
    uint64_t total;
};

struct writer {
    struct json json;
    struct paths paths;
    struct map frame_index; /* one frame per function, since speedscope never merges frames */
    VECTOR(uint32_t) frames;
    VECTOR(uint32_t) pending;
    VECTOR(struct series) series; /* by thread */
    FILE *spool;
    bool failed;
};

static void add_sample(struct writer *writer, uint32_t thread, uint32_t path, uint64_t weight)
{
    VECTOR_EXTEND(&writer->series, (size_t)thread + 1);
    struct series *series = &writer->series.items[thread];
    series->total += weight;
    if (series->rest.count && series->rest.items[series->rest.count - 1].path == path) {
        series->rest.items[series->rest.count - 1].weight += weight;
        return;
    }
    if (series->rest.count == BLOCK_SAMPLES) {
        *VECTOR_ADD(&series->blocks) = ftello(writer->spool);
        fwrite(series->rest.items, sizeof(struct sample), BLOCK_SAMPLES, writer->spool);
        series->rest.count = 0;
    }
    *VECTOR_ADD(&series->rest) = (struct sample){path, weight};
}

static void observe(void *context, const struct trace_event *sample)
{
    struct writer *writer = context;
    add_sample(writer, sample->thread, paths_of_sample(&writer->paths, sample->stack), sample->ns);
}

static void write_path(struct writer *writer, uint32_t leaf)
{
    for (uint32_t path = leaf; path; path = writer->paths.all.items[path].callers)
        *VECTOR_ADD(&writer->pending) = path;
    while (writer->pending.count) {
        uint32_t path = writer->pending.items[--writer->pending.count];
        uint32_t number =
            map_intern(&writer->frame_index, paths_frame(&writer->paths, path)->function, 0,
                       writer->frames.count + 1);
        if (number > writer->frames.count)
            *VECTOR_ADD(&writer->frames) = path;
        json_integer(&writer->json, NULL, number - 1);
    }
}

static void write_samples(struct writer *writer, const struct sample *samples, size_t count,
                          bool as_weights)
{
    for (size_t i = 0; i < count; i++) {
        if (as_weights) {
            json_integer(&writer->json, NULL, samples[i].weight);
            continue;
        }
        json_begin_array(&writer->json, NULL);
        write_path(writer, (uint32_t)samples[i].path);
        json_end_array(&writer->json);
    }
}

static void write_profile(struct writer *writer, const char *name, const char *unit,
                          const struct series *series)
{
    json_begin_object(&writer->json, NULL);
    json_string(&writer->json, "type", "sampled");
    json_name(&writer->json, "name", name);
    json_string(&writer->json, "unit", unit);
    json_integer(&writer->json, "startValue", 0);
    json_integer(&writer->json, "endValue", series->total);
    for (int as_weights = false; as_weights <= true; as_weights++) {
        json_begin_array(&writer->json, as_weights ? "weights" : "samples");
        VECTOR_EACH(offset, &series->blocks) {
            struct sample block[BLOCK_SAMPLES];
            writer->failed |= fseeko(writer->spool, *offset, SEEK_SET) != 0 ||
                              fread(block, sizeof block, 1, writer->spool) != 1;
            write_samples(writer, block, writer->failed ? 0 : BLOCK_SAMPLES, as_weights);
        }
        write_samples(writer, series->rest.items, series->rest.count, as_weights);
        json_end_array(&writer->json);
    }
    json_end_object(&writer->json);
}

static void write_threads(struct writer *writer, struct profile *profile)
{
    VECTOR_EXTEND(&writer->series, profile->recording->threads.count);
    VECTOR_EACH(time, &profile->cpu.threads) {
        const struct recorded_thread *thread = &profile->recording->threads.items[time->thread];
        AUTO_FREE char *process = track_process_title(profile, thread->image);
        AUTO_FREE char *name = alloc_printf(
            "%s %u (%s)", recording_text(profile->recording, thread->name), thread->id, process);
        write_profile(writer, name, "nanoseconds", &writer->series.items[time->thread]);
    }
    struct sample unsampled = {paths_add_mark(&writer->paths, 0, NAME_UNSAMPLED),
                               profile->cpu.unsampled_ns};
    if (unsampled.weight || !profile->cpu.threads.count)
        write_profile(writer, NAME_UNSAMPLED, "nanoseconds",
                      &(struct series){.rest = {&unsampled, 1}, unsampled.weight});
}

static void write_sum(struct writer *writer, const struct profile *profile, enum metric_id metric)
{
    load_list loads = {0};
    costs_weigh(profile, metric, &writer->paths, &loads);
    VECTOR_EXTEND(&writer->series, 1);
    for (uint32_t path = 1; path < loads.count; path++)
        if (loads.items[path].weight)
            add_sample(writer, 0, path, loads.items[path].weight);
    write_profile(writer, metrics[metric].title, metric_is_time(metric) ? "nanoseconds" : "bytes",
                  writer->series.items);
    VECTOR_FREE(&loads);
}

static void write_file(struct writer *writer, const struct export_request *request)
{
    struct json *json = &writer->json;
    json_begin_object(json, NULL);
    json_string(json, "$schema", "https://www.speedscope.app/file-format-schema.json");
    json_string(json, "exporter", "Stackfall " STACKFALL_VERSION);
    json_begin_array(json, "profiles");
    if (request->metric == METRIC_CPU)
        write_threads(writer, request->profile);
    else
        write_sum(writer, request->profile, request->metric);
    json_end_array(json);
    json_begin_object(json, "shared");
    json_begin_array(json, "frames");
    VECTOR_EACH(path, &writer->frames) {
        const struct frame *frame = paths_frame(&writer->paths, *path);
        const struct function *function = paths_function(&writer->paths, frame);
        json_begin_object(json, NULL);
        json_name(json, "name", function->name);
        if (frame->file || function->module)
            json_name(json, "file", frame->file ? frame->file : function->module);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
    json_end_object(json);
}

bool export_speedscope(const struct export_request *request, FILE *out, struct error *error)
{
    struct writer writer = {{out, .is_packed = true}, .spool = temporary_open(NULL, error)};
    if (!writer.spool)
        return false;
    paths_init(&writer.paths, &request->profile->frames);
    bool done = request->metric != METRIC_CPU ||
                timeline_replay(&(struct timeline){request->profile, TRACE_BIT(SAMPLE)}, observe,
                                &writer, error);
    if (done)
        write_file(&writer, request);
    if (done && (writer.failed || ferror(writer.spool)))
        done = error_from_errno(error, "cannot write a temporary file, in TMPDIR or else /tmp");
    fclose(writer.spool);
    VECTOR_EACH(series, &writer.series) {
        VECTOR_FREE(&series->blocks);
        VECTOR_FREE(&series->rest);
    }
    VECTOR_FREE(&writer.series);
    VECTOR_FREE(&writer.frames);
    VECTOR_FREE(&writer.pending);
    map_deinit(&writer.frame_index);
    paths_deinit(&writer.paths);
    return done;
}
