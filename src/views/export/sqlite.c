/* Exports each event as a row. docs/exports.md describes the tables. Never remove a column. */
#include "base/temporary.h"
#include "base/text.h"
#include "views/export/database.h"
#include "views/export/exports.h"
#include "views/text/sections.h"
#include "views/tracks.h"

#define SCHEMA_VERSION 1
#define LEVEL_STEPS 10000

enum sql_table {
    SQL_PROCESSES,
    SQL_THREADS,
    SQL_FRAMES,
    SQL_STACKS,
    SQL_SAMPLES,
    SQL_WAITS,
    SQL_CALLS,
    SQL_ACTIVITIES,
    SQL_PAGING,
    SQL_RANGES,
    SQL_MEMORY,
    SQL_ALLOCATIONS,
    SQL_LEAKS,
    SQL_NOTES,
    SQL_TABLES,
};

#define KEY "id INTEGER PRIMARY KEY, "
#define PROCESS "process INT REFERENCES processes, "
#define THREAD PROCESS "thread INT REFERENCES threads, "
#define STACK "stack INT REFERENCES stacks, "

static const char *const schemas[SQL_TABLES][2] = {
    {"processes",
     KEY "pid INT, host TEXT, rank INT, command TEXT, ending TEXT, start_ns INT, end_ns INT"},
    {"threads", KEY PROCESS "tid INT, name TEXT"},
    {"frames", KEY "function TEXT, file TEXT, line INT, module TEXT, language TEXT, inlined INT"},
    {"stacks", KEY "caller INT REFERENCES stacks, frame INT REFERENCES frames"},
    {"samples", THREAD STACK "time_ns INT, ns INT"},
    {"waits", THREAD STACK "start_ns INT, ns INT, end_ns INT, kind TEXT, object TEXT"},
    {"calls",
     THREAD STACK "name TEXT, start_ns INT, ns INT, runtime TEXT, correlation INT, result INT"},
    {"activities", THREAD STACK
     "name TEXT, start_ns INT, ns INT, runtime TEXT, correlation INT, kind TEXT, "
     "launch_ns INT, device INT, stream INT, bytes INT, blocks INT, block_threads INT"},
    {"paging", PROCESS "name TEXT, start_ns INT, ns INT, address INT, amount INT"},
    {"ranges", THREAD STACK "name TEXT, start_ns INT, ns INT, kind TEXT"},
    {"memory", PROCESS "pool TEXT, time_ns INT, bytes INT"},
    {"allocations", PROCESS STACK "kind TEXT, test TEXT, count INT, bytes INT, short_lived INT"},
    {"leaks", PROCESS STACK
     "kind TEXT, test TEXT, count INT, bytes INT, kept_bytes INT, severity TEXT, site TEXT"},
    {"notes", "kind TEXT, text TEXT"},
};

static const char views[] = "PRAGMA user_version = " TEXT_OF(
    SCHEMA_VERSION) ";"
                    "CREATE VIEW leaves AS SELECT stacks.id AS stack, function, file, line, "
                    "module, language"
                    " FROM stacks JOIN frames ON frames.id = frame;"
                    "CREATE VIEW stack_frames AS WITH RECURSIVE walk(stack, depth, at) AS ("
                    " SELECT id, 0, id FROM stacks UNION ALL"
                    " SELECT stack, depth + 1, caller FROM walk JOIN stacks ON id = at WHERE "
                    "caller IS NOT NULL)"
                    " SELECT walk.stack, depth, function, file, line, module, language"
                    " FROM walk JOIN leaves ON leaves.stack = at";

struct writer {
    struct profile *profile;
    struct database database;
    struct paths paths;
    struct tracks tracks;
    sqlite3_stmt *inserts[SQL_TABLES];
    sqlite3_stmt *row;
    int column;
};

static void create_tables(struct writer *writer)
{
    static const char marks[] = "?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?";
    for (size_t i = 0; i < SQL_TABLES; i++) {
        int size = 1;
        for (const char *c = schemas[i][1]; *c; c++)
            size += *c == ',' ? 2 : 0;
        AUTO_FREE char *create = alloc_printf("CREATE TABLE %s(%s)", schemas[i][0], schemas[i][1]);
        AUTO_FREE char *insert =
            alloc_printf("INSERT INTO %s VALUES(%.*s)", schemas[i][0], size, marks);
        database_run(&writer->database, create);
        writer->inserts[i] = database_prepare(&writer->database, insert);
    }
    database_run(&writer->database, views);
}

static void begin_row(struct writer *writer, enum sql_table table)
{
    writer->row = writer->inserts[table];
    writer->column = 0;
}

static void end_row(struct writer *writer)
{
    database_step(&writer->database, writer->row);
}

static void put_if(struct writer *writer, bool known, uint64_t value)
{
    writer->column++;
    if (known)
        sqlite3_bind_int64(writer->row, writer->column, (sqlite3_int64)value);
}

static void put(struct writer *writer, uint64_t value)
{
    put_if(writer, true, value);
}

static void put_id(struct writer *writer, uint64_t id)
{
    put_if(writer, id, id);
}

static void put_text(struct writer *writer, const char *text)
{
    AUTO_FREE char *printable = text_printable(text ? text : "");
    writer->column++;
    if (*printable)
        database_check(&writer->database, sqlite3_bind_text(writer->row, writer->column, printable,
                                                            -1, SQLITE_TRANSIENT));
}

static void put_string(struct writer *writer, uint32_t string)
{
    put_text(writer, recording_text(writer->profile->recording, string));
}

static void begin_event(struct writer *writer, enum sql_table table,
                        const struct trace_event *event, uint32_t path)
{
    begin_row(writer, table);
    put(writer, event->image + 1);
    put_id(writer, event->thread);
    put_id(writer, path);
    if (table != SQL_SAMPLES && table != SQL_WAITS)
        put_string(writer, tracks_name(&writer->tracks, event));
    put(writer, event->start_ns);
    put_if(writer, !event->is_unfinished && (event->ns || table != SQL_ACTIVITIES), event->ns);
    if (event->runtime) {
        put_text(writer, runtime_name(event->runtime));
        put_id(writer, event->id);
    }
}

static void put_activity(struct writer *writer, const struct trace_event *event)
{
    const uint64_t *grid = event->activity->kernel.grid;
    const uint64_t *block = event->activity->kernel.block;
    bool has_shape = event->activity->kind == ACTIVITY_KERNEL && grid[0];
    uint32_t track = tracks_place(&writer->tracks, event);
    put_text(writer, activity_kind_name(event));
    put_if(writer, event->api, event->launch_ns);
    put(writer, writer->tracks.all.items[track].device);
    put(writer, writer->tracks.all.items[track].queue);
    put_id(writer, event->bytes);
    put_if(writer, has_shape, grid[0] * grid[1] * grid[2]);
    put_if(writer, has_shape, block[0] * block[1] * block[2]);
}

static void write_event(void *context, const struct trace_event *event)
{
    struct writer *writer = context;
    struct paths *paths = &writer->paths;
    switch (event->kind) {
    case TRACE_SAMPLE:
        begin_event(writer, SQL_SAMPLES, event, paths_of_sample(paths, event->stack));
        break;
    case TRACE_WAIT:
        begin_event(writer, SQL_WAITS, event, paths_of_event(paths, event));
        put(writer, event->end_ns);
        put_text(writer, wait_kinds[event->wait_kind].name);
        put_string(writer, event->name);
        break;
    case TRACE_CALL:
    case TRACE_OPEN_CALL:
        begin_event(writer, SQL_CALLS, event, paths_of_site(paths, event->stack, event->name));
        put_if(writer, !event->is_unfinished, (uint64_t)(int64_t)event->result);
        break;
    case TRACE_ACTIVITY:
        begin_event(writer, SQL_ACTIVITIES, event, paths_of_site(paths, event->stack, event->api));
        put_activity(writer, event);
        break;
    case TRACE_PAGING:
        begin_row(writer, SQL_PAGING);
        put(writer, event->image + 1);
        put_string(writer, tracks_name(&writer->tracks, event));
        put(writer, event->start_ns);
        put(writer, event->ns);
        put(writer, event->paging->address);
        put(writer, event->paging->kind == PAGING_CPU_FAULT ? 1 : event->paging->value);
        break;
    case TRACE_LEVEL:
        begin_row(writer, SQL_MEMORY);
        put(writer, event->image + 1);
        put_text(writer, resources[event->resource].key);
        put(writer, event->start_ns);
        put(writer, event->bytes);
        break;
    default:
        begin_event(writer, SQL_RANGES, event, paths_of_site(paths, event->stack, 0));
        put_text(writer, event->kind == TRACE_TEST   ? "test"
                         : event->kind == TRACE_MARK ? "mark"
                                                     : "range");
    }
    end_row(writer);
}

static void begin_share(struct writer *writer, enum sql_table table, uint32_t image,
                        const struct share *share)
{
    AUTO_FREE char *test = text_test(writer->profile, share->test);
    begin_row(writer, table);
    put_if(writer, image != SEVERAL_IMAGES, image + 1);
    put_id(writer, paths_of_site(&writer->paths, share->stack, 0));
    put_string(writer, share->kind);
    put_text(writer, test);
    put(writer, share->count);
    put(writer, share->bytes);
}

static void write_verdicts(struct writer *writer)
{
    const struct verdicts *verdicts = &writer->profile->ledger.verdicts;
    VECTOR_EACH(site, &verdicts->turnover) {
        begin_share(writer, SQL_ALLOCATIONS, site->image, &site->made);
        put_if(writer, resources[site->resource].has_blocks, site->brief_count);
        end_row(writer);
    }
    VECTOR_EACH(leak, &verdicts->leaks) {
        AUTO_FREE char *site =
            site_name(&writer->profile->frames, leak->held.stack, "", SITE_WHOLE);
        begin_share(writer, SQL_LEAKS, leak->image, &leak->held);
        put(writer, leak->kept_bytes);
        put_text(writer, severity_name(leak->severity));
        put_text(writer, site);
        end_row(writer);
    }
    VECTOR_EACH(note, &writer->profile->notes.all) {
        begin_row(writer, SQL_NOTES);
        put_text(writer, note->word);
        put_text(writer, note->text);
        end_row(writer);
    }
}

static void write_processes(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    VECTOR_EACH(process, &profile->processes.all) {
        const struct journal_header *header = &process->image->header;
        if (!process->selected)
            continue;
        begin_row(writer, SQL_PROCESSES);
        put(writer, (size_t)(process - profile->processes.all.items) + 1);
        put(writer, header->pid);
        put_text(writer, header->host);
        put_if(writer, ranks_include(&profile->ranks, process->image), header->rank);
        put_text(writer, process->command);
        put_text(writer, text_ending_word(process).text);
        put(writer, process->start_ns);
        put(writer, process->end_ns);
        end_row(writer);
    }
    for (size_t id = 1; id < profile->recording->threads.count; id++) {
        const struct recorded_thread *thread = &profile->recording->threads.items[id];
        if (!profile->processes.all.items[thread->image].selected)
            continue;
        begin_row(writer, SQL_THREADS);
        put(writer, id);
        put(writer, thread->image + 1);
        put(writer, thread->id);
        put_string(writer, thread->name);
        end_row(writer);
    }
}

static void write_unsampled(struct writer *writer)
{
    if (!writer->profile->cpu.unsampled_ns)
        return;
    begin_row(writer, SQL_SAMPLES);
    put_id(writer, 0);
    put_id(writer, 0);
    put(writer, paths_add_mark(&writer->paths, 0, NAME_UNSAMPLED));
    put_id(writer, 0);
    put(writer, writer->profile->cpu.unsampled_ns);
    end_row(writer);
}

static void write_stacks(struct writer *writer)
{
    const struct paths *paths = &writer->paths;
    for (size_t id = 1; id < paths->frames.count; id++) {
        const struct frame *frame = &paths->frames.items[id];
        begin_row(writer, SQL_FRAMES);
        put(writer, id);
        put_text(writer,
                 paths_function(paths, frame)->name + paths_function(paths, frame)->class_size);
        put_text(writer, frame->file);
        put_id(writer, frame->line);
        put_text(writer, paths_function(paths, frame)->module);
        put_text(writer, language_name(frame->language));
        put(writer, frame->inlined);
        end_row(writer);
    }
    for (size_t id = 1; id < paths->all.count; id++) {
        begin_row(writer, SQL_STACKS);
        put(writer, id);
        put_id(writer, paths->all.items[id].callers);
        put(writer, paths->all.items[id].frame);
        end_row(writer);
    }
}

bool export_sqlite(const struct export_request *request, FILE *out, struct error *error)
{
    struct profile *profile = request->profile;
    struct writer writer = {profile, .tracks = {profile}};
    struct timeline timeline = {profile, SLICE_TRACE_BITS | TRACE_BIT(SAMPLE) | TRACE_BIT(LEVEL),
                                .level_step_ns = timeline_level_step(profile, LEVEL_STEPS)};
    paths_init(&writer.paths, &profile->frames);
    database_begin(&writer.database, error);
    create_tables(&writer);
    if (!writer.database.failed && !timeline_replay(&timeline, write_event, &writer, error))
        writer.database.failed = true;
    if (!writer.database.failed) {
        write_unsampled(&writer);
        write_verdicts(&writer);
        write_processes(&writer);
        write_stacks(&writer);
    }
    paths_deinit(&writer.paths);
    tracks_deinit(&writer.tracks);
    FILE *file = database_finish(&writer.database);
    return file && temporary_pour(file, out, error);
}
