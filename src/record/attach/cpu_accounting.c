/* A process that is too short to be seen still leaves its time with the parent that waits for it.
 * So the time of a family is the sum of its members' clocks and of what they have reaped. */
#include "record/attach/cpu_accounting.h"

#define BUSY_NS (50 * NS_PER_MS) /* between two rounds */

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
                targets_add(attachment, *pid, 0)->is_bystander = true;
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
        if (target->is_named && attachment_is_whole_recording(attachment))
            target_writer(attachment, target);
    }
    if (attachment->counts_time && attachment_is_whole_recording(attachment))
        add_others(attachment);
    attachment->start_busy_ns = proc_busy_ns();
    attachment->start_own_ns = own_cpu_ns();
}

/* Returns false if it has gone. A zombie counts as gone only where that ends the recording. */
static bool look_at(struct attachment *attachment, struct target *target)
{
    uint64_t before_ns = target->cpu_ns;
    struct proc_stat stat;
    if (target->pid == NOBODY)
        return true;
    if (!proc_cpu_time(target->pid, &target->cpu_ns))
        return false;
    /* Reaping takes CPU time, if little. A busy process is asked less often. */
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

/* The time of one that is gone is by now with its parent, if that was watched and waiting. So what
 * it had from before must come off. The sums wrap while the parent has yet to be looked at. */
static uint64_t share_of(const struct target *target)
{
    uint64_t whole_ns = target->cpu_ns + target->reaped_ns;
    uint64_t earlier_ns = target->is_bystander ? whole_ns : target->earlier_ns;
    return (target->is_with_parent ? 0 : whole_ns) - earlier_ns;
}

static void mark_gone(struct attachment *attachment, struct target *target)
{
    const struct target *parent = targets_find(attachment, target->parent);
    target->is_gone = true;
    target->is_with_parent = parent && !parent->is_bystander;
    target->ended_ns = target->ended_ns ? target->ended_ns : attachment->now_ns;
}

static void retire_the_gone(struct attachment *attachment)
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

/* One that has gone is kept for another round, since events of it may be on their way. */
void cpu_accounting_update(struct attachment *attachment)
{
    bool any_named = false;
    retire_the_gone(attachment);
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
    retire_the_gone(attachment);
    while (attachment->targets.count) {
        struct target *target = attachment->targets.items[attachment->targets.count - 1];
        target->ended_ns = 0;
        targets_remove(attachment, target, ENDING_DETACHED);
    }
    attachment->launcher->ending = ENDING_DETACHED;
    attachment->summary.own_cpu_ns = own_cpu_ns() - attachment->start_own_ns;
}
