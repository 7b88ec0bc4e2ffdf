#include "record/attach/samples.h"

#include "base/hash.h"
#include "journal/module_flags.h"
#include "record/encoder.h"
#include "unwind/walk.h"

/* A full cache is emptied, and its entries are defined again as needed. The limit is lower on
 * 32-bit boards, which have less memory and smaller programs. */
#define MOST_REMEMBERED (sizeof(void *) == 4 ? 24000U : 190000U)

enum name_kind {
    NAME_OF_MODULE,
    NAME_OF_KERNEL_FUNCTION,
    NAME_OF_THREAD,
};

struct stream {
    struct attachment *attachment;
    struct target *target;
    struct journal_writer *writer;
    int tid;
    uint64_t serial; /* in cache keys; changes with the journal, and when code is replaced */
};

static uint32_t remember(struct map *map, uint64_t a, uint64_t b, uint32_t number)
{
    if (map->count >= MOST_REMEMBERED)
        map_deinit(map);
    return number ? map_intern(map, a, b, number) : 0;
}

static uint32_t define_module(struct stream *stream, const struct binary *binary)
{
    const struct elf_image *image = &binary->image;
    bool has_id = binary->build_id_size;
    AUTO_FREE char *stand_in =
        binary->stand_in
            ? alloc_printf("/proc/%d/fd/%d", stream->attachment->own_pid, binary->stand_in - 1)
            : NULL;
    struct module_description module = {
        .path = binary->known_as,
        .build_id = binary->build_id,
        .build_id_size = binary->build_id_size,
        .flags = module_flags_for(text_basename(binary->path)),
        .code_hash = binary->code_hash,
        .file_size = has_id ? 0 : binary->status.size,
        .file_time = has_id ? 0 : binary->status.modified_ns,
        .content = image->data,
        .content_size = binary->is_vdso && image->size <= JOURNAL_MAX_STRING ? image->size : 0,
        .stand_in = stand_in,
    };
    return encode_module(stream->writer, &module);
}

/* Returns the number of the module that holds `*address`, and makes the address relative to it. */
static uint32_t place(struct stream *stream, uint64_t *address)
{
    struct attachment *attachment = stream->attachment;
    struct space *space = &stream->target->space;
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

/* Returns the node for a frame. `value` is an address, a kernel function or a truncation reason.
 * The cache key has the kind in its top bits, which no user address uses. */
static uint32_t intern(struct stream *stream, uint32_t parent, enum frame_kind kind, uint64_t value)
{
    uint64_t frame = value ^ (uint64_t)kind << 60;
    uint64_t key = stream->serial << 32 | parent;
    uint32_t node = map_get(&stream->attachment->nodes, frame, key);
    if (node)
        return node;
    uint32_t owner = 0;
    if (kind == FRAME_NATIVE) {
        owner = place(stream, &value);
    } else if (kind == FRAME_KERNEL) {
        owner = name_kernel_function(stream, (uint32_t)value);
        value = 0;
    }
    return remember(&stream->attachment->nodes, frame, key,
                    encode_node(stream->writer, parent, kind, owner, value));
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
    struct target *target = stream->target;
    struct task *task = target_task(target, stream->tid);
    struct proc_stat stat;
    if (!task->name[0])
        target_name_task(target, task,
                         task->id != target->pid &&
                                 proc_read_stat(target->pid, task->id, NULL, &stat)
                             ? stat.name
                             : target->name);
    target->journal->header->threads += !task->is_in_journal;
    task->is_in_journal = true;
    uint64_t key = stream->serial << 32 | NAME_OF_THREAD;
    uint64_t hash = hash_bytes(task->name, strlen(task->name));
    uint64_t fields[THREAD_FIELDS] = {(uint64_t)task->id,
                                      map_get(&stream->attachment->names, hash, key)};
    if (!fields[THREAD_NAME])
        fields[THREAD_NAME] = remember(&stream->attachment->names, hash, key,
                                       journal_define_text(stream->writer, task->name));
    if (journal_declare(stream->writer, RECORD_THREAD, fields, THREAD_FIELDS))
        target->writing_for = task->id;
}

static void count(struct attachment *attachment, struct target *target, const struct sample *sample,
                  enum truncation truncation)
{
    struct attach_summary *summary = &attachment->summary;
    target->journal->header->end_ns = sample->time_ns;
    target->sampled_ns += sample->weight_ns;
    summary->sampled_ns += sample->weight_ns;
    summary->samples += truncation != TRUNCATION_UNSAMPLED;
    summary->complete += truncation == TRUNCATION_NONE;
}

void samples_write(struct attachment *attachment, struct target *target, int tid,
                   const struct sample *sample, const struct user_stack *user)
{
    struct stream stream = {attachment, target, target_writer(attachment, target), tid,
                            walker_serial(attachment->walker, &target->space)};
    if (!stream.writer)
        return;
    if (target->writing_for != tid || !tid)
        switch_thread(&stream);
    bool has_leaf = user->depth && !sample->kernel_depth;
    struct sampled_stack stack = {
        .callers = define_stack(&stream, sample, user, has_leaf),
        .leaf_address = has_leaf ? user->frames[0] : 0,
        .flags = (sample->in_kernel ? SAMPLE_IN_KERNEL : 0) | (has_leaf ? 0 : SAMPLE_WITHOUT_LEAF),
    };
    stack.leaf_module = has_leaf ? place(&stream, &stack.leaf_address) : 0;
    encode_sample(stream.writer, &stack, sample->time_ns, sample->weight_ns);
    if (!journal_stopped(target->journal))
        count(attachment, target, sample, user->truncation);
    else
        attachment->launcher->stop = target->journal->header->stop;
}

void samples_write_without_stack(struct attachment *attachment, struct target *target, int tid,
                                 const struct sample *sample, enum truncation reason)
{
    bool has_leaf = reason != TRUNCATION_UNSAMPLED && !sample->in_kernel && sample->address;
    if (has_leaf && !target->space.is_current)
        space_read(&target->space, &attachment->walker->binaries, target->pid, tid);
    samples_write(attachment, target, tid, sample,
                  &(struct user_stack){&sample->address, has_leaf, reason});
}
