#include "record/attach/perf_records.h"

#include "record/attach/samples.h"

#define RECORD_MMAP2 10
#define FLAG_EXEC (1 << 13)

static int take_id(struct cursor *body)
{
    return (int)cursor_unsigned(body, sizeof(uint32_t));
}

static uint64_t take_word(struct cursor *body)
{
    return cursor_unsigned(body, sizeof(uint64_t));
}

/* Returns the target for `pid`, or NULL if it is not to be sampled. Per-CPU events report every
 * process. Inherited per-thread events report only wanted ones, so an unknown PID is added. */
static struct target *wanted(struct attachment *attachment, const struct perf_events *events,
                             int pid)
{
    struct target *target = targets_find(attachment, pid);
    if (target && target->is_time_only && events->attributes.inherit)
        target->is_time_only = false;
    if (!target && (events->attributes.inherit || attachment_has_all(attachment)))
        target = targets_add(attachment, pid, 0);
    return target && !target->is_time_only ? target : NULL;
}

/* A copied stack may be unwound after its process has exited, so it needs the mappings from perf's
 * records. A stopped thread's can be read from /proc. */
static bool tracks_mappings(const struct perf_events *events)
{
    return events->is_modern && events->attributes.sample_stack_user;
}

static void follow_fork(struct attachment *attachment, const struct perf_events *events,
                        struct perf_record *record)
{
    int pid = take_id(&record->body);
    int parent_pid = take_id(&record->body);
    int tid = take_id(&record->body);
    int parent_tid = take_id(&record->body);
    struct target *known = targets_find(attachment, pid);
    if (pid <= 0 || pid == attachment->child ||
        (pid != parent_pid && known && known->parent == parent_pid && !known->ended_ns &&
         !known->is_time_only))
        return;
    struct target *parent = wanted(attachment, events, parent_pid);
    if (!parent)
        return;
    if (pid == parent_pid) {
        struct task *task = target_task(parent, tid);
        const struct task *creator = target_find_task(parent, parent_tid);
        target_name_task(parent, task, creator && creator->name[0] ? creator->name : parent->name);
        return;
    }
    if (tracks_mappings(events) && !parent->space.is_current && !parent->is_kernel)
        space_read(&parent->space, &attachment->walker->binaries, parent_pid, parent_tid);
    targets_add_child(attachment, parent, pid, record->time_ns);
}

static void follow_exit(struct attachment *attachment, struct perf_record *record)
{
    struct target *target = targets_find(attachment, take_id(&record->body));
    take_id(&record->body);
    int tid = take_id(&record->body);
    if (!target)
        return;
    if (tid != target->pid)
        target_remove_task(target, tid);
    if (tid == target->pid || target->ended_ns)
        target->ended_ns = record->time_ns;
}

/* An old kernel reports an exec as a mere change of name, so ask /proc there. */
static bool is_exec(const struct perf_events *events, struct target *target, int tid,
                    uint16_t flags)
{
    struct proc_stat stat;
    if (events->is_modern)
        return flags & FLAG_EXEC;
    return tid == target->pid &&
           (target->awaits_first_exec || !proc_read_stat(tid, 0, NULL, &stat) || !stat.layout ||
            target_has_execed(target, &stat));
}

static void follow_name(struct attachment *attachment, const struct perf_events *events,
                        struct perf_record *record)
{
    int pid = take_id(&record->body);
    int tid = take_id(&record->body);
    const char *name = cursor_string(&record->body);
    struct target *target = pid > 0 ? wanted(attachment, events, pid) : NULL;
    if (!target)
        return;
    if (!is_exec(events, target, tid, record->flags)) {
        target_name_task(target, target_task(target, tid), name);
        return;
    }
    target_exec(attachment, target, name, record->time_ns);
    target->ended_ns = 0;
    target->space.is_current = tracks_mappings(events);
    if (!attachment_has_all(attachment))
        target_read_command(target);
}

static void follow_mapping(struct attachment *attachment, const struct perf_events *events,
                           struct perf_record *record)
{
    struct cursor *body = &record->body;
    struct target *target = targets_find(attachment, take_id(body));
    if (!target)
        return;
    if (record->type != RECORD_MMAP2 || !tracks_mappings(events)) {
        target->space.is_current = false;
        return;
    }
    take_id(body);
    struct mapped_range range = {.start = take_word(body), .is_executable = true};
    range.end = range.start + take_word(body);
    range.offset = take_word(body);
    range.device = (uint64_t)take_id(body) << 32;
    range.device |= (uint32_t)take_id(body);
    range.inode = take_word(body);
    cursor_take(body, 16); /* the inode's generation, the protection and the flags */
    AUTO_FREE char *path = alloc_printf("%s", cursor_string(body));
    trim_deleted_mark(path);
    range.path = path;
    space_map(&target->space, &attachment->walker->binaries, &range);
}

static void follow_loss(struct attachment *attachment, struct perf_record *record)
{
    take_word(&record->body);
    attachment->launcher->lost += (uint32_t)take_word(&record->body);
    VECTOR_EACH(target, &attachment->targets)
        (*target)->space.is_current = false;
}

static void follow_throttling(struct attachment *attachment)
{
    if (!attachment->was_throttled)
        attachment_note(
            attachment,
            "The kernel has left out some samples, since kernel.perf_event_max_sample_rate "
            "is %ld; use a lower -F",
            proc_setting("perf_event_max_sample_rate", 0));
    attachment->was_throttled = true;
}

/* Callers appear as return addresses, so look them up one byte earlier, inside the call. */
static void read_chain(const struct attachment *attachment, struct cursor *body,
                       struct sample *sample)
{
    sample->kernel_depth = 0;
    uint64_t count = take_word(body);
    struct cursor chain = cursor_split(body, count * sizeof(uint64_t));
    while (sample->in_kernel && cursor_left(&chain) && sample->kernel_depth < MAX_KERNEL_DEPTH) {
        uint64_t address = take_word(&chain);
        if (address >= (uint64_t)PERF_CONTEXT_MAX)
            continue;
        uint32_t function =
            kernel_names_find(&attachment->kernel, address - (sample->kernel_depth > 0));
        if (function || !sample->kernel_depth || sample->kernel[sample->kernel_depth - 1])
            sample->kernel[sample->kernel_depth++] = function;
    }
    if (sample->in_kernel && !sample->kernel_depth)
        sample->kernel[sample->kernel_depth++] =
            kernel_names_find(&attachment->kernel, sample->address);
}

/* Samples of an idle CPU are kept only if it was in a softirq, as for network traffic. */
static bool is_serving_interrupt(const struct attachment *attachment, const struct sample *sample)
{
    for (uint32_t i = 0; i < sample->kernel_depth; i++)
        if (strstr(kernel_name(&attachment->kernel, sample->kernel[i]), "softirq"))
            return true;
    return false;
}

static bool read_sample(struct attachment *attachment, const struct perf_events *events,
                        struct perf_record *record, struct perf_sample *result)
{
    struct cursor *body = &record->body;
    struct sample *sample = &result->sample;
    sample->address = take_word(body);
    int pid = take_id(body);
    result->tid = take_id(body);
    take_word(body);
    result->event = take_word(body);
    sample->time_ns = record->time_ns;
    sample->weight_ns = attachment->period_ns;
    sample->in_kernel = (record->flags & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER;
    read_chain(attachment, body, sample);
    result->rest = *body;
    if (!pid && !is_serving_interrupt(attachment, sample))
        return false;
    /* Late in its exit, a thread no longer has an ID, and perf reports -1. */
    bool is_exiting = pid < 0 || result->tid < 0;
    result->tid = GREATER(result->tid, 0);
    result->target = wanted(attachment, events, GREATER(pid, NO_PROCESS));
    if (!result->target || !(result->target->is_kernel || is_exiting))
        return result->target;
    samples_write_without_stack(attachment, result->target, result->tid, sample,
                                is_exiting ? TRUNCATION_UNSAMPLED : TRUNCATION_NONE);
    return false;
}

bool perf_record_follow(struct attachment *attachment, const struct perf_events *events,
                        struct perf_record *record, struct perf_sample *sample)
{
    if (record->type == PERF_RECORD_SAMPLE)
        return read_sample(attachment, events, record, sample);
    if (record->type == PERF_RECORD_FORK)
        follow_fork(attachment, events, record);
    else if (record->type == PERF_RECORD_EXIT)
        follow_exit(attachment, record);
    else if (record->type == PERF_RECORD_COMM)
        follow_name(attachment, events, record);
    else if (record->type == PERF_RECORD_MMAP || record->type == RECORD_MMAP2)
        follow_mapping(attachment, events, record);
    else if (record->type == PERF_RECORD_LOST)
        follow_loss(attachment, record);
    else if (record->type == PERF_RECORD_THROTTLE)
        follow_throttling(attachment);
    return false;
}

void perf_load_kernel_names(struct attachment *attachment)
{
    if (attachment->options.event.without_kernel || kernel_names_load(&attachment->kernel))
        return;
    if (access("/proc/kallsyms", F_OK) != 0)
        attachment_note(attachment, "Kernel frames have no names: this kernel was built without "
                                    "CONFIG_KALLSYMS");
    else
        attachment_note(attachment,
                        "Kernel frames have no names: /proc/kallsyms hides its addresses from this "
                        "user (kernel.kptr_restrict is %ld)",
                        proc_setting("kptr_restrict", 0));
}
