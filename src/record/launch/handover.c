#include "record/launch/handover.h"

#include <unistd.h>

static uint32_t *slot_of(const struct handover *handover)
{
    return &handover->launcher->journal->header->handover;
}

/* Returns the process that is asking, or 0. */
static int asker(const struct handover *handover)
{
    uint32_t value = __atomic_load_n(slot_of(handover), __ATOMIC_RELAXED);
    return value > HANDOVER_FREE ? (int)value : 0;
}

/* `refusal` is NULL if the process is being sampled. */
static void answer(struct handover *handover, int pid, const char *refusal)
{
    journal_note(handover->launcher, NOTE_HANDOVER, (uint64_t)pid, refusal);
    handover_offer(handover);
}

void handover_offer(struct handover *handover)
{
    __atomic_store_n(slot_of(handover), HANDOVER_FREE, __ATOMIC_RELAXED);
}

void handover_close(struct handover *handover)
{
    __atomic_store_n(slot_of(handover), HANDOVER_CLOSED, __ATOMIC_RELAXED);
}

bool handover_run_if_asked(struct handover *handover, int child, const sigset_t *awaited,
                           attach_listener *listener, void *context)
{
    int pid = asker(handover);
    if (!pid)
        return false;
    struct error error;
    struct attach_options options = handover->options;
    options.scope = ATTACH_HANDED_OVER;
    options.method = ATTACH_BY_PERF;
    options.stack_copy = options.stack_copy ? options.stack_copy : ATTACH_DEFAULT_STACK_COPY;
    options.pids = (id_vector){.items = &pid, .count = 1};
    handover->attachment = attach_open(&options, &error);
    if (!handover->attachment) {
        answer(handover, pid, error.text);
        return true;
    }
    attach_begin(handover->attachment, handover->directory, handover->launcher);
    /* Wake the listener, so that it answers the agent as soon as sampling has begun. */
    kill(getpid(), SIGCHLD);
    attach_run(handover->attachment, child, awaited, listener, context);
    attach_close(handover->attachment, NULL);
    handover->attachment = NULL;
    handover_close(handover);
    return true;
}

void handover_serve(struct handover *handover)
{
    struct error error;
    int pid = handover->attachment ? asker(handover) : 0;
    if (pid)
        answer(handover, pid, attach_add(handover->attachment, pid, &error) ? NULL : error.text);
}
