/* A process may exit before we ever see it, but the kernel adds its CPU time to the parent that
 * reaps it. So a process tree's time is the sum of its members' own and reaped times. */
#include "record/attach/cpu_accounting.h"

#define BUSY_NS (50 * NS_PER_MS) /* CPU time between two updates that makes a process busy */

static uint64_t own_cpu_ns(void)
{
    return sys_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
}

static void add_others(struct attachment *attachment)
{
    id_vector pids = {0};
    size_t children = 0;
    proc_list(0, &pids);
    VECTOR_EACH(pid, &pids) {
        struct proc_stat stat;
        if (attachment_has_all(attachment)) {
            if (*pid != attachment->own_pid)
                targets_add(attachment, *pid, 0);
        } else if (!targets_find(attachment, *pid) && proc_read_stat(*pid, 0, NULL, &stat)) {
            const struct target *parent = targets_find(attachment, stat.parent);
            if (parent && parent->is_named) {
                targets_add(attachment, *pid, 0)->is_time_only = true;
                children += *pid != attachment->own_pid;
            }
        }
    }
    if (children)
        attachment_note(
            attachment,
            "Some children that were running already are out of reach, and not recorded (%zu)",
            children);
    VECTOR_FREE(&pids);
}

void cpu_accounting_begin(struct attachment *attachment)
{
    if (attachment->options.scope == ATTACH_CHILD) {
        struct target *child = targets_add(attachment, attachment->child, attachment->start_ns);
        child->is_named = true;
        child->parent = attachment->own_pid;
        child->awaits_first_exec = attachment->kind != SAMPLER_PTRACE;
        target_read_command(child);
    }
    VECTOR_EACH(pid, &attachment->options.pids) {
        struct target *target = targets_add(attachment, *pid, 0);
        target->is_named = (size_t)(pid - attachment->options.pids.items) < attachment->named_count;
        if (attachment_is_whole_recording(attachment))
            target_writer(attachment, target);
    }
    if (attachment->counts_time && attachment_is_whole_recording(attachment))
        add_others(attachment);
    attachment->start_busy_ns = proc_busy_ns();
    attachment->start_own_ns = own_cpu_ns();
}

/* Updates the target's CPU times. Returns false if the process is gone. A zombie counts as gone
 * only if the user named it, since that can end the recording. */
static bool look_at(struct attachment *attachment, struct target *target)
{
    uint64_t before_ns = target->cpu_ns;
    struct proc_stat stat;
    if (target->pid == NO_PROCESS)
        return true;
    if (!proc_cpu_time(target->pid, &target->cpu_ns))
        return false;
    /* A process that has used no CPU time has reaped nothing. Check a busy one less often. */
    bool is_idle = target->cpu_ns <= before_ns;
    uint64_t used_ns = target->cpu_ns - target->reaped_as_of_ns;
    bool may_have_reaped = attachment->counts_time &&
                           attachment->options.scope == ATTACH_PROCESSES && used_ns &&
                           (target->cpu_ns - before_ns < BUSY_NS || used_ns > NS_PER_SECOND);
    if (!may_have_reaped && !(target->is_named && (is_idle || attachment->is_over)))
        return true;
    if (!proc_read_stat(target->pid, 0, NULL, &stat) ||
        (target->birth && stat.birth != target->birth)) {
        target->cpu_ns = before_ns;
        return false;
    }
    target->reaped_ns = stat.reaped_ns;
    target->reaped_as_of_ns = target->cpu_ns;
    return !target->is_named || !proc_has_ended(&stat) || stat.threads > 1;
}

static void keep_time(struct attachment *attachment, struct target *target)
{
    bool has_worked = target->cpu_ns > target->start_cpu_ns + attachment->options.period_ns;
    if (has_worked && attachment_has_all(attachment))
        target_writer(attachment, target);
    if (target->journal && target->journal->header)
        target->journal->header->end_cpu_ns = target->cpu_ns;
}

/* Returns what the target adds to the total. When a watched parent reaps a child, the kernel adds
 * the child's whole CPU time to the parent's, so subtract the part from before the recording. The
 * unsigned total may wrap below zero until the parent has been read again. */
static uint64_t share_of(const struct target *target)
{
    uint64_t whole_ns = target->cpu_ns + target->reaped_ns;
    uint64_t earlier_ns = target->is_time_only ? whole_ns : target->earlier_ns;
    return (target->is_in_parent_time ? 0 : whole_ns) - earlier_ns;
}

static void mark_gone(struct attachment *attachment, struct target *target)
{
    const struct target *parent = targets_find(attachment, target->parent);
    target->is_gone = true;
    target->is_in_parent_time = parent && !parent->is_time_only;
    target->ended_ns = target->ended_ns ? target->ended_ns : attachment->now_ns;
}

static void remove_gone_targets(struct attachment *attachment)
{
    for (size_t i = attachment->targets.count; i--;) {
        struct target *target = attachment->targets.items[i];
        if (!target->is_gone)
            continue;
        attachment->ended_cpu_ns += share_of(target);
        targets_remove(attachment, target, ENDING_UNSEEN);
    }
}

static uint64_t total_time(const struct attachment *attachment)
{
    uint64_t total = attachment->ended_cpu_ns;
    VECTOR_EACH(target, &attachment->targets)
        total += share_of(*target);
    if (attachment_has_all(attachment))
        total =
            proc_busy_ns() - attachment->start_busy_ns - (own_cpu_ns() - attachment->start_own_ns);
    return (int64_t)total > 0 ? total : 0;
}

/* A process that is gone is removed only at the next update: its perf records may be unread. */
void cpu_accounting_update(struct attachment *attachment)
{
    bool any_named = false;
    remove_gone_targets(attachment);
    VECTOR_EACH(entry, &attachment->targets) {
        struct target *target = *entry;
        if (!look_at(attachment, target))
            mark_gone(attachment, target);
        if (attachment->counts_time)
            keep_time(attachment, target);
        any_named |= target->is_named && !target->is_gone;
    }
    if (attachment->counts_time && attachment_is_whole_recording(attachment))
        attachment->launcher->end_cpu_ns = total_time(attachment);
    attachment->launcher->end_ns = attachment->now_ns;
    attachment->is_over |= attachment->options.scope == ATTACH_PROCESSES && !any_named;
}

void cpu_accounting_end(struct attachment *attachment)
{
    cpu_accounting_update(attachment);
    remove_gone_targets(attachment);
    while (attachment->targets.count) {
        struct target *target = attachment->targets.items[attachment->targets.count - 1];
        target->ended_ns = 0;
        targets_remove(attachment, target, ENDING_DETACHED);
    }
    attachment->launcher->ending = ENDING_DETACHED;
    attachment->summary.own_cpu_ns = own_cpu_ns() - attachment->start_own_ns;
}
