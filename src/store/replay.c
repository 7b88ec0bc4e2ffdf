#include "store/replay.h"

#include "base/message.h"
#include "journal/reader.h"
#include "store/nodes.h"
#include "store/nvvp.h"

#define PROGRESS_EVENTS 65536
#define BIT(field) (1U << (field))

typedef VECTOR(uint32_t) id_list;

/* Which fields of each record refer to definitions. Kinds that are not here are skipped. */
static const struct references {
    bool known;
    uint16_t strings;
    uint16_t modules;
    uint16_t nodes; /* at most one */
} references[RECORD_TIMED] = {
    [RECORD_STRING] = {true, .strings = 0},
    [RECORD_MODULE] = {true, .strings = BIT(MODULE_PATH) | BIT(MODULE_BUILD_ID) |
                                        BIT(MODULE_CONTENT) | BIT(MODULE_STAND_IN)},
    [RECORD_NODE] = {true, .strings = 0},
    [RECORD_THREAD] = {true, .strings = BIT(THREAD_NAME)},
    [RECORD_IMAGE] = {true, .strings = BIT(IMAGE_COMMAND) | BIT(IMAGE_PARENT)},
    [RECORD_SYMBOL] = {true, .strings = BIT(SYMBOL_NAME) | BIT(SYMBOL_FILE) | BIT(SYMBOL_HOME),
                       .modules = BIT(SYMBOL_MODULE)},
    [RECORD_SAMPLE] = {true, .modules = BIT(SAMPLE_MODULE), .nodes = BIT(SAMPLE_CALLERS)},
    [RECORD_SIGNAL] = {true, .nodes = BIT(SIGNAL_STACK)},
    [RECORD_EXIT] = {true, .nodes = BIT(EXIT_STACK)},
    [RECORD_EXEC] = {true, .strings = BIT(EXEC_PATH)},
    [RECORD_CHILD] = {true, .strings = 0},
    [RECORD_NOTE] = {true, .strings = BIT(NOTE_TEXT)},
    [RECORD_SPAN_BEGIN] = {true, .strings = BIT(SPAN_NAME) | BIT(SPAN_DETAIL),
                           .nodes = BIT(SPAN_STACK)},
    [RECORD_MARK] = {true, .strings = BIT(SPAN_NAME) | BIT(SPAN_DETAIL), .nodes = BIT(SPAN_STACK)},
    [RECORD_PAGING] = {true, .strings = 0},
    [RECORD_DEVICE] = {true, .strings = BIT(DEVICE_NAME)},
    [RECORD_LABEL] = {true, .strings = BIT(LABEL_TEXT)},
    [RECORD_SPAN_END] = {true, .strings = 0},
    [RECORD_LAUNCH] = {true, .strings = BIT(LAUNCH_NAME)},
    [RECORD_ACTIVITY] = {true, .strings = BIT(ACTIVITY_NAME)},
    [RECORD_CALL] = {true, .strings = BIT(CALL_NAME), .nodes = BIT(CALL_STACK)},
    [RECORD_ACQUIRE... RECORD_RESET] = {true, .strings = BIT(RESOURCE_KIND) | BIT(RESOURCE_CALL),
                                        .nodes = BIT(RESOURCE_STACK)},
    [RECORD_ALLOCATE] = {true, .nodes = BIT(RESOURCE_STACK)},
    [RECORD_FREE... RECORD_MOVE] = {true, .strings = 0},
    [RECORD_PAUSE] = {true, .strings = 0},
    [RECORD_TEST_BEGIN] = {true, .strings = BIT(TEST_CLASS) | BIT(TEST_METHOD) | BIT(TEST_CASE)},
    [RECORD_TEST_END] = {true, .strings = 0},
};

struct stream {
    struct stream_reader reader;
    id_list strings;
    id_list modules;
    node_list nodes;
    struct event event; /* the next one, with nodes in place of its stacks */
    uint32_t leaf;      /* the place that a sample adds to its node, or 0 */
};

/* The stream with the least key is on top. */
struct queued_stream {
    uint64_t key;
    struct stream *stream;
};

typedef VECTOR(struct queued_stream) stream_heap;

struct replay {
    struct recording *recording;
    struct image *image;
    struct journal_reader journal;
    VECTOR(struct symbol) symbols; /* of the address that is being read */
};

static bool translate(const id_list *ids, unsigned which, uint64_t *fields)
{
    for (; which; which &= which - 1) {
        uint64_t *field = &fields[__builtin_ctz(which)];
        if (*field > ids->count)
            return false;
        if (*field)
            *field = ids->items[*field - 1];
    }
    return true;
}

static bool define_node(struct replay *replay, struct stream *stream, uint64_t *fields)
{
    /* A frame of a kind that this release cannot name is kept, without its details. */
    const id_list *owners = fields[NODE_KIND] == FRAME_NATIVE   ? &stream->modules
                            : frame_is_named(fields[NODE_KIND]) ? &stream->strings
                                                                : NULL;
    if (fields[NODE_PARENT] - 1 > stream->nodes.count)
        return false;
    fields[NODE_PARENT] = stream->nodes.count + 1 - fields[NODE_PARENT];
    if (owners && !translate(owners, BIT(NODE_MODULE), fields))
        return false;
    uint32_t place = recording_add_place(
        replay->recording, (enum frame_kind)LESSER(fields[NODE_KIND], UINT8_MAX),
        owners ? (uint32_t)fields[NODE_MODULE] : 0, fields[NODE_ADDRESS]);
    nodes_add(&stream->nodes, replay->recording, (uint32_t)fields[NODE_PARENT], place);
    return true;
}

static void define_module(struct replay *replay, struct stream *stream, const uint64_t *fields)
{
    struct recorded_module module = {
        .path = (uint32_t)fields[MODULE_PATH],
        .build_id = (uint32_t)fields[MODULE_BUILD_ID],
        .content = (uint32_t)fields[MODULE_CONTENT],
        .stand_in = (uint32_t)fields[MODULE_STAND_IN],
        .flags = (uint32_t)fields[MODULE_FLAGS],
        .file_size = fields[MODULE_FILE_SIZE],
        .file_time = fields[MODULE_FILE_TIME],
        .code_hash = (uint32_t)fields[MODULE_CODE_HASH],
        .machine = replay->image->header.machine,
    };
    *VECTOR_ADD(&stream->modules) = recording_add_module(replay->recording, &module);
}

static bool define_symbol(struct replay *replay, const uint64_t *fields)
{
    if (replay->symbols.count == MAX_INLINE_DEPTH)
        return false;
    *VECTOR_ADD(&replay->symbols) = (struct symbol){
        .name = (uint32_t)fields[SYMBOL_NAME],
        .file = (uint32_t)fields[SYMBOL_FILE],
        .line = (uint32_t)fields[SYMBOL_LINE],
        .home = (uint32_t)fields[SYMBOL_HOME],
        .home_line = (uint32_t)fields[SYMBOL_HOME_LINE],
        .inlined = fields[SYMBOL_INLINED],
        .start = fields[SYMBOL_START],
    };
    if (fields[SYMBOL_INLINED])
        return true;
    uint32_t place = recording_add_place(replay->recording, FRAME_NATIVE,
                                         (uint32_t)fields[SYMBOL_MODULE], fields[SYMBOL_ADDRESS]);
    recording_set_symbols(replay->recording, place, replay->symbols.items, replay->symbols.count);
    replay->symbols.count = 0;
    return true;
}

static bool define(struct replay *replay, struct stream *stream, struct record *record)
{
    struct recording *recording = replay->recording;
    struct event *event = &stream->event;
    uint64_t *fields = record->fields;
    switch (record->kind) {
    case RECORD_STRING:
        *VECTOR_ADD(&stream->strings) = string_pool_add_bytes(
            &recording->strings, record->payload.at, cursor_left(&record->payload));
        return true;
    case RECORD_MODULE:
        define_module(replay, stream, fields);
        return true;
    case RECORD_NODE:
        return define_node(replay, stream, fields);
    case RECORD_THREAD:
        event->thread = recording_add_thread(recording, event->image, (uint32_t)fields[THREAD_ID]);
        if (!recording->threads.items[event->thread].is_labelled)
            recording->threads.items[event->thread].name = (uint32_t)fields[THREAD_NAME];
        return true;
    case RECORD_IMAGE:
        replay->image->command = (uint32_t)fields[IMAGE_COMMAND];
        return true;
    default:
        return define_symbol(replay, fields);
    }
}

static void make_event(struct replay *replay, struct stream *stream, const struct record *record)
{
    struct event *event = &stream->event;
    stream->leaf = 0;
    uint64_t *fields = memcpy(event->fields, record->fields, sizeof event->fields);
    event->kind = record->kind;
    event->time_ns = image_elapsed(replay->image, record->time_ns);
    if (event->kind == RECORD_LABEL && fields[LABEL_OBJECT] == LABEL_THREAD && fields[LABEL_TEXT]) {
        uint32_t thread =
            recording_add_thread(replay->recording, event->image, (uint32_t)fields[LABEL_NUMBER]);
        replay->recording->threads.items[thread].name = (uint32_t)fields[LABEL_TEXT];
        replay->recording->threads.items[thread].is_labelled = true;
    }
    if (event->kind != RECORD_SAMPLE)
        return;
    if (!(fields[SAMPLE_FLAGS] & SAMPLE_WITHOUT_LEAF) || !fields[SAMPLE_CALLERS])
        stream->leaf = recording_add_place(replay->recording, FRAME_NATIVE,
                                           (uint32_t)fields[SAMPLE_MODULE], fields[SAMPLE_ADDRESS]);
    if (!fields[SAMPLE_WEIGHT])
        fields[SAMPLE_WEIGHT] = replay->image->header.period_ns;
}

/* Reads up to the stream's next event. Returns false at its end. */
static bool advance(struct replay *replay, struct stream *stream)
{
    struct record *record = &stream->reader.record;
    while (stream_reader_next(&stream->reader)) {
        const struct references *refers = &references[record->kind];
        if (!refers->known)
            continue;
        bool is_event = record->kind >= RECORD_SAMPLE;
        if (!translate(&stream->strings, refers->strings, record->fields) ||
            !translate(&stream->modules, refers->modules, record->fields) ||
            (refers->nodes && record->fields[__builtin_ctz(refers->nodes)] > stream->nodes.count) ||
            (!is_event && !define(replay, stream, record))) {
            replay->journal.damaged = true;
            break;
        }
        if (is_event) {
            make_event(replay, stream, record);
            return true;
        }
    }
    return false;
}

static void stream_free(struct stream *stream)
{
    stream_reader_deinit(&stream->reader);
    VECTOR_FREE(&stream->strings);
    VECTOR_FREE(&stream->modules);
    VECTOR_FREE(&stream->nodes);
    free(stream);
}

static void sift_down(stream_heap *heap)
{
    struct queued_stream *items = heap->items;
    for (size_t at = 0, child; (child = 2 * at + 1) < heap->count; at = child) {
        if (child + 1 < heap->count && items[child + 1].key < items[child].key)
            child++;
        if (items[at].key <= items[child].key)
            return;
        struct queued_stream lower = items[child];
        items[child] = items[at];
        items[at] = lower;
    }
}

static void push(stream_heap *heap, uint64_t key, struct stream *stream)
{
    size_t at = heap->count;
    VECTOR_EXTEND(heap, at + 1);
    for (; at && heap->items[(at - 1) / 2].key > key; at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = (struct queued_stream){key, stream};
}

static struct stream *pop(stream_heap *heap)
{
    struct stream *first = heap->items[0].stream;
    heap->items[0] = heap->items[--heap->count];
    sift_down(heap);
    return first;
}

/* Streams take turns by time. One whose ordered event is not yet due waits aside, until the event
 * before it has come or, if that was lost, until no other stream can go on. */
struct merge {
    stream_heap by_time;
    stream_heap waiting; /* by sequence number */
    uint64_t sequence;   /* the last one that came */
};

static struct stream *next_stream(struct merge *merge)
{
    while (merge->by_time.count &&
           !(merge->waiting.count && merge->waiting.items[0].key <= merge->sequence + 1)) {
        struct stream *first = pop(&merge->by_time);
        uint64_t sequence = first->event.fields[RESOURCE_SEQUENCE];
        if (!record_is_ordered(first->event.kind) || sequence <= merge->sequence + 1)
            return first;
        push(&merge->waiting, sequence, first);
    }
    return merge->waiting.count ? pop(&merge->waiting) : NULL;
}

static void queue_next_event(struct replay *replay, struct merge *merge, struct stream *stream)
{
    if (advance(replay, stream))
        push(&merge->by_time, stream->event.time_ns, stream);
    else
        stream_free(stream);
}

/* Folding may need the symbols. They have been read by now, since their stream has no events. */
static void resolve_stack(struct recording *recording, struct stream *stream)
{
    struct event *event = &stream->event;
    unsigned which = references[event->kind].nodes;
    if (!which)
        return;
    uint64_t *field = &event->fields[__builtin_ctz(which)];
    enum folding folding = !recording->folds_interpreter  ? FOLD_NOTHING
                           : event->kind == RECORD_SIGNAL ? FOLD_CALLERS
                                                          : FOLD_ALL;
    *field = nodes_stack(&stream->nodes, recording, (uint32_t)*field, stream->leaf, folding);
}

static void merge_streams(struct replay *replay, uint32_t image, event_visitor *visit,
                          void *context)
{
    struct merge merge = {0};
    for (size_t chunk = 0; chunk < replay->journal.chunks.count;) {
        struct stream *stream = alloc_zeroed(1, sizeof *stream);
        stream->event.image = replay->image->host ? (uint32_t)replay->image->host - 1 : image;
        chunk = stream_reader_init(&stream->reader, &replay->journal, chunk);
        stream->reader.skips_ordered = !visit || replay->recording->skips_ordered;
        queue_next_event(replay, &merge, stream);
    }
    struct stream *stream;
    bool paused = false;
    for (size_t events = 0; (stream = next_stream(&merge)); events++) {
        if (events % PROGRESS_EVENTS == 0)
            progress("reading journal %u of %zu: %zu events", image + 1,
                     replay->recording->images.count, events);
        if (record_is_ordered(stream->event.kind))
            merge.sequence = stream->event.fields[RESOURCE_SEQUENCE];
        if (stream->event.kind == RECORD_PAUSE)
            paused = stream->event.fields[RESOURCE_HANDLE];
        stream->event.paused = paused;
        if (visit) {
            resolve_stack(replay->recording, stream);
            visit(context, &stream->event);
        }
        queue_next_event(replay, &merge, stream);
    }
    VECTOR_FREE(&merge.by_time);
    VECTOR_FREE(&merge.waiting);
}

bool replay_image(struct recording *recording, size_t image, event_visitor *visit, void *context,
                  struct error *error)
{
    if (recording->images.items[image].imported)
        return nvvp_replay(recording, visit, context, error);
    struct replay replay = {.recording = recording, .image = &recording->images.items[image]};
    enum journal_status status = journal_reader_open(&replay.journal, replay.image->path, error);
    if (status != JOURNAL_OPENED)
        return status == JOURNAL_HEADLESS &&
               error_set(error, "%s changed while it was being read", replay.image->path);
    recording->replays++;
    recording->replayed_places.count = 0;
    replay.image->header = replay.journal.header;
    replay.image->live = replay.journal.live;
    merge_streams(&replay, (uint32_t)image, visit, context);
    replay.image->damaged = replay.journal.damaged;
    journal_reader_close(&replay.journal);
    VECTOR_FREE(&replay.symbols);
    return true;
}
