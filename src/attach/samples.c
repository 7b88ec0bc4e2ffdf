#include "attach/samples.h"

#include "base/hash.h"
#include "journal/module_flags.h"
#include "unwind/walk.h"

/* What is forgotten is defined again. A board has less memory, and smaller programs. */
#define MOST_REMEMBERED (sizeof(void *) == 4 ? 24000U : 190000U)

enum name_kind {
    NAME_OF_MODULE,
    NAME_OF_KERNEL_FUNCTION,
    NAME_OF_THREAD,
};

struct stream {
    struct attachment *attachment;
    struct subject *subject;
    struct journal_writer *writer;
    int tid;
    uint64_t serial; /* changes with the journal, and with the meaning of its addresses */
};

static uint32_t remember(struct map *map, uint64_t a, uint64_t b, uint32_t number)
{
    if (map->count >= MOST_REMEMBERED)
        map_deinit(map);
    return number ? map_intern(map, a, b, number) : 0;
}

static uint32_t define_module(struct stream *stream, const struct binary *binary)
{
    struct journal_writer *writer = stream->writer;
    const struct elf_image *image = &binary->image;
    size_t id_size = binary->build_id_size;
    uint64_t fields[MODULE_FIELDS] = {
        [MODULE_FLAGS] = module_flags_for(text_basename(binary->path)),
        [MODULE_FILE_SIZE] = id_size ? 0 : binary->status.size,
        [MODULE_FILE_TIME] = id_size ? 0 : binary->status.modified_ns,
        [MODULE_CODE_HASH] = binary->code_hash,
    };
    fields[MODULE_PATH] = journal_define_text(writer, binary->known_as);
    fields[MODULE_BUILD_ID] = journal_define_string(writer, binary->build_id, id_size);
    if (binary->is_vdso && image->size <= JOURNAL_MAX_STRING)
        fields[MODULE_CONTENT] = journal_define_string(writer, image->data, image->size);
    if (binary->stand_in) {
        AUTO_FREE char *path =
            alloc_printf("/proc/%d/fd/%d", stream->attachment->own_pid, binary->stand_in - 1);
        fields[MODULE_STAND_IN] = journal_define_text(writer, path);
    }
    return journal_define(writer, RECORD_MODULE, fields, MODULE_FIELDS);
}

/* Returns the number of the module that holds `*address`, and makes the address relative to it. */
static uint32_t place(struct stream *stream, uint64_t *address)
{
    struct attachment *attachment = stream->attachment;
    struct space *space = &stream->subject->space;
    struct mapping *mapping = space_mapping_at(space, *address);
    if (!mapping || !space_describe(space, &attachment->walker->binaries, stream->tid, mapping))
        return 0;
    *address -= mapping->bias;
    uint64_t key = stream->serial << 32 | NAME_OF_MODULE;
    uint32_t number = map_get(&attachment->names, mapping->binary->number, key);
    return number ? number
                  : remember(&attachment->names, mapping->binary->number, key,
                             define_module(stream, mapping->binary));
}

static uint32_t name_kernel_function(struct stream *stream, uint32_t function)
{
    struct attachment *attachment = stream->attachment;
    uint64_t key = stream->serial << 32 | NAME_OF_KERNEL_FUNCTION;
    uint32_t number = map_get(&attachment->names, function, key);
    return number ? number
                  : remember(&attachment->names, function, key,
                             journal_define_text(stream->writer,
                                                 kernel_name(&attachment->kernel, function)));
}

/* `value` is an address, a kernel function or the reason for a truncation. Kinds other than native
 * ones are told apart in bits that no address of a user's has. */
static uint32_t intern(struct stream *stream, uint32_t parent, enum frame_kind kind, uint64_t value)
{
    uint64_t frame = value ^ (uint64_t)kind << 60;
    uint64_t key = stream->serial << 32 | parent;
    uint32_t node = map_get(&stream->attachment->nodes, frame, key);
    if (node)
        return node;
    uint64_t fields[NODE_FIELDS] = {[NODE_ADDRESS] = value, [NODE_KIND] = kind};
    if (kind == FRAME_NATIVE) {
        fields[NODE_MODULE] = place(stream, &fields[NODE_ADDRESS]);
    } else if (kind == FRAME_KERNEL) {
        fields[NODE_MODULE] = name_kernel_function(stream, (uint32_t)value);
        fields[NODE_ADDRESS] = 0;
    }
    fields[NODE_PARENT] = stream->writer->defined[RECORD_NODE] + 1 - parent;
    return remember(&stream->attachment->nodes, frame, key,
                    journal_define(stream->writer, RECORD_NODE, fields, NODE_FIELDS));
}

/* Leaves out the innermost `skipped` user frames. */
static uint32_t define_stack(struct stream *stream, const struct sample *sample,
                             const struct user_stack *user, size_t skipped)
{
    const bool *is_lost = &stream->writer->definition_lost;
    uint32_t node = user->truncation ? intern(stream, 0, FRAME_TRUNCATED, user->truncation) : 0;
    for (size_t i = user->depth; i-- > skipped && !*is_lost;)
        node = user->frames[i] == UNWIND_SIGNAL_FRAME
                   ? intern(stream, node, FRAME_SIGNAL, 0)
                   : intern(stream, node, FRAME_NATIVE, user->frames[i]);
    for (size_t i = sample->kernel_depth; i-- && !*is_lost;)
        node = intern(stream, node, FRAME_KERNEL, sample->kernel[i]);
    return node || skipped ? node : intern(stream, 0, FRAME_KERNEL, 0);
}

static void switch_thread(struct stream *stream)
{
    struct subject *subject = stream->subject;
    struct task *task = subject_task(subject, stream->tid);
    struct proc_stat stat;
    if (!task->name[0])
        subject_name_task(subject, task,
                          task->id != subject->pid &&
                                  proc_read_stat(subject->pid, task->id, NULL, &stat)
                              ? stat.name
                              : subject->name);
    subject->journal->header->threads += !task->is_in_journal;
    task->is_in_journal = true;
    uint64_t key = stream->serial << 32 | NAME_OF_THREAD;
    uint64_t hash = hash_bytes(task->name, strlen(task->name));
    uint64_t fields[THREAD_FIELDS] = {(uint64_t)task->id,
                                      map_get(&stream->attachment->names, hash, key)};
    if (!fields[THREAD_NAME])
        fields[THREAD_NAME] = remember(&stream->attachment->names, hash, key,
                                       journal_define_text(stream->writer, task->name));
    if (journal_declare(stream->writer, RECORD_THREAD, fields, THREAD_FIELDS))
        subject->writing_for = task->id;
}

static void count(struct attachment *attachment, struct subject *subject,
                  const struct sample *sample, enum truncation truncation)
{
    struct attach_summary *summary = &attachment->summary;
    subject->journal->header->end_ns = sample->time_ns;
    subject->sampled_ns += sample->weight_ns;
    summary->sampled_ns += sample->weight_ns;
    summary->samples += truncation != TRUNCATION_UNSAMPLED;
    summary->complete += truncation == TRUNCATION_NONE;
}

/* A native leaf goes in the sample itself: it varies far more than its callers. */
void samples_write(struct attachment *attachment, struct subject *subject, int tid,
                   const struct sample *sample, const struct user_stack *user)
{
    struct stream stream = {attachment, subject, subject_writer(attachment, subject), tid,
                            walker_serial(attachment->walker, &subject->space)};
    if (!stream.writer)
        return;
    if (subject->writing_for != tid || !tid)
        switch_thread(&stream);
    bool has_leaf = user->depth && !sample->kernel_depth;
    uint64_t fields[SAMPLE_FIELDS] = {
        [SAMPLE_ADDRESS] = has_leaf ? user->frames[0] : 0,
        [SAMPLE_FLAGS] =
            (sample->in_kernel ? SAMPLE_IN_KERNEL : 0) | (has_leaf ? 0 : SAMPLE_WITHOUT_LEAF),
        [SAMPLE_WEIGHT] =
            sample->weight_ns == attachment->options.period_ns ? 0 : sample->weight_ns,
    };
    fields[SAMPLE_CALLERS] = define_stack(&stream, sample, user, has_leaf);
    fields[SAMPLE_MODULE] = has_leaf ? place(&stream, &fields[SAMPLE_ADDRESS]) : 0;
    journal_event(stream.writer, RECORD_SAMPLE, sample->time_ns, fields, SAMPLE_FIELDS);
    if (!journal_stopped(subject->journal))
        count(attachment, subject, sample, user->truncation);
    else
        attachment->launcher->stop = subject->journal->header->stop;
}

void samples_write_without_stack(struct attachment *attachment, struct subject *subject, int tid,
                                 const struct sample *sample, enum truncation reason)
{
    bool has_leaf = reason != TRUNCATION_UNSAMPLED && !sample->in_kernel && sample->address;
    if (has_leaf && !subject->space.is_current)
        space_read(&subject->space, &attachment->walker->binaries, subject->pid, tid);
    samples_write(attachment, subject, tid, sample,
                  &(struct user_stack){&sample->address, has_leaf, reason});
}
