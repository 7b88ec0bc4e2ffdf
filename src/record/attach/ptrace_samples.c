#include "record/attach/ptrace_samples.h"

#include "record/attach/refusals.h"
#include "record/attach/transfers.h"

#include <elf.h>

#define EXEC_GRACE_NS (20 * NS_PER_MS)

static void note_refusal(struct attachment *attachment, struct target *target, int tid)
{
    struct proc_stat stat;
    int error = stops_probe(tid);
    /* An exiting thread also gives EPERM, which needs no note. */
    if (!error || !proc_read_stat(target->pid, tid, NULL, &stat) || !stat.layout)
        return;
    target->is_refused = error != EBUSY;
    if (attachment->noted_refusal)
        return;
    attachment->noted_refusal = true;
    AUTO_FREE char *reason = refusal_of_ptrace(tid, error);
    attachment_note(attachment, "Some time is [unsampled], since %s", reason);
}

/* Do not stop a program of another word size: we could not restart or finish its system calls. */
static void spare_if_foreign(struct attachment *attachment, struct target *target)
{
    char start[EI_NIDENT] = "";
    target->is_abi_known = true;
    proc_read(target->pid, 0, "exe", NULL, start, sizeof start);
    if (start[EI_CLASS] != (sizeof(long) == 8 ? ELFCLASS32 : ELFCLASS64))
        return;
    target->is_refused = true;
    if (!attachment->noted_foreign_abi)
        attachment_note(attachment,
                        "Programs of another word size are [unsampled], since a stop could cut "
                        "their reads and writes short; --sampler ptrace samples them all the same");
    attachment->noted_foreign_abi = true;
}

struct stop *ptrace_request(struct attachment *attachment, struct target *target, int tid)
{
    /* A setuid program starts without its privileges if an ordinary user is tracing it at the exec.
     * Most processes that exec do so at once, so leave new ones alone. */
    bool may_exec = !attachment->is_root && attachment->now_ns < target->start_ns + EXEC_GRACE_NS &&
                    !(target->is_named && !target->image);
    if (!target->is_abi_known && attachment->options.method == ATTACH_ANY_WAY)
        spare_if_foreign(attachment, target);
    if (target->is_refused || attachment->is_over || attachment->suspension || may_exec)
        return NULL;
    struct stop *stop = stops_request(&attachment->stops, target->pid, tid);
    if (!stop && errno == EPERM)
        note_refusal(attachment, target, tid);
    if (stop) {
        stop->image = target->image;
        stop->requested_ns = attachment->now_ns;
    }
    return stop;
}

/* Returns false if the process has exited or called exec since the stop was requested. */
static bool read_stack(struct attachment *attachment, struct stop *stop, struct user_stack *stack)
{
    struct target *target = targets_find(attachment, stop->pid);
    if (!target || target->image != stop->image)
        return false;
    transfers_finish(&target->space, &attachment->walker->binaries, stop);
    struct walk_request request = {&target->space, stop->pid, stop->tid, stop->registers,
                                   .stack_top = &target_task(target, stop->tid)->stack_top};
    *stack = walker_walk(attachment->walker, &request);
    python_frames_join(attachment->walker, &request, stack);
    struct proc_stat stat;
    if (!stack->truncation || !space_is_abandoned(&target->space) ||
        !proc_read_stat(stop->pid, stop->tid, NULL, &stat) || !stat.layout)
        return true;
    proc_cpu_time(target->pid, &target->cpu_ns);
    target_exec(attachment, target, stat.name, attachment->now_ns);
    return false;
}

/* Each thread is released before its samples are written, so it does not wait for that. */
void ptrace_serve(struct attachment *attachment)
{
    struct stops *stops = &attachment->stops;
    for (size_t i = stops->pending.count; i--;) {
        enum stop_state state = stop_poll(&stops->pending.items[i], attachment->child);
        if (state == STOP_COMING)
            continue;
        /* The thread may have mapped code, or called exec, before it stopped. */
        if (attachment->sampler->catch_up)
            attachment->sampler->catch_up(attachment);
        struct user_stack stack;
        bool has_stack =
            state == STOP_HERE && read_stack(attachment, &stops->pending.items[i], &stack);
        struct stop stop = stops_release(stops, &stops->pending.items[i]);
        attachment->sampler->stopped(attachment, &stop, has_stack ? &stack : NULL);
        VECTOR_FREE(&stop.samples);
    }
}
