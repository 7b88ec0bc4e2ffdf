#include "agent/agent.h"
#include "agent/stack.h"
#include "base/macros.h"

#define MAX_PROBES 8

static const struct agent_probe *probes[MAX_PROBES];
static uint32_t probe_count;

void agent_add_probe(const struct agent_probe *probe)
{
    uint32_t index = __atomic_fetch_add(&probe_count, 1, __ATOMIC_RELAXED);
    if (index < MAX_PROBES)
        __atomic_store_n(&probes[index], probe, __ATOMIC_RELEASE);
}

void agent_notify_probes(size_t hook_offset)
{
    for (size_t i = 0; i < MAX_PROBES; i++) {
        const char *probe = (const char *)__atomic_load_n(&probes[i], __ATOMIC_ACQUIRE);
        void (*hook)(void) = probe ? *(void (*const *)(void))(probe + hook_offset) : NULL;
        if (hook)
            hook();
    }
}

static uint32_t define_string(struct agent_thread *thread, const char *text)
{
    return definitions_string(&thread->definitions, &thread->writer, text);
}

static void write_event(struct agent_thread *thread, enum record_kind kind, uint64_t time_ns,
                        const uint64_t *fields, size_t count)
{
    journal_event(&thread->writer, kind, time_ns, fields, count);
}

static void write_note(struct agent_thread *thread, enum note_code code, uint64_t value,
                       const char *text)
{
    journal_note(&thread->writer, code, value, text);
}

static void count_loss(struct agent_thread *thread, uint32_t events)
{
    journal_count_loss(thread->writer.journal, events);
}

EXPORTED const struct agent_api stackfall_agent_v1 = {
    .size = sizeof(struct agent_api),
    .add_probe = agent_add_probe,
    .now = agent_now,
    .enter = thread_enter,
    .leave = thread_leave,
    .stack = stack_define_here,
    .string = define_string,
    .event = write_event,
    .note = write_note,
    .count_loss = count_loss,
};
