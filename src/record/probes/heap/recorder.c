/* The agent's side of the heap probe: it writes what the hooks tell it. */
#include "record/probes/heap/heap.h"

#include "base/sys.h"
#include "base/text.h"
#include "base/variables.h"
#include "record/agent/agent.h"
#include "record/agent/environment.h"
#include "record/agent/libc.h"
#include "record/agent/order.h"
#include "record/agent/own_memory.h"
#include "record/agent/stacks/module_symbols.h"
#include "record/agent/stacks/providers.h"
#include "record/agent/stacks/stack.h"
#include "record/agent/test_polling.h"

static struct heap_recorder recorder;
static heap_start_hook *start_hooks;
static const char *problem;
static bool is_announced;

/* Allocations that a thread makes while it is recording are Stackfall's own, and are skipped. */
static inline struct agent_thread *enter_unless_busy(void)
{
    return (thread_current && thread_is_inside(thread_current)) || agent_is_paused()
               ? NULL
               : thread_enter_quickly();
}

/* The precise clock would cost as much as the rest of recording an allocation. */
static inline uint64_t rough_time(void)
{
    struct timespec time;
    libc.clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
    return timespec_ns(time);
}

static bool allocate(const void *block, size_t size, size_t weight, const void *caller)
{
    if (UNLIKELY(test_polling_is_promising) && thread_current && !thread_is_inside(thread_current))
        test_polling_poll(true);
    struct agent_thread *thread = enter_unless_busy();
    if (!thread)
        return false;
    struct unwind_registers registers;
    arch_capture_registers(&registers);
    uint32_t stack = stack_define_from(thread, &registers, caller);
    uint64_t time_ns = rough_time();
    if (weight) {
        uint64_t fields[RESOURCE_FIELDS] = {0, (uintptr_t)block, stack,
                                            size, [RESOURCE_WEIGHT] = weight};
        order_resource(thread, RECORD_ALLOCATE, time_ns, fields);
    } else if (order_test) {
        uint64_t fields[] = {order_next(), (uintptr_t)block, stack,
                             size, [RESOURCE_TEST] = order_test};
        journal_short_event(&thread->writer, RECORD_ALLOCATE, time_ns, fields, COUNT_OF(fields));
    } else {
        uint64_t fields[] = {order_next(), (uintptr_t)block, stack, size};
        journal_short_event(&thread->writer, RECORD_ALLOCATE, time_ns, fields, COUNT_OF(fields));
    }
    thread_leave_quickly(thread);
    return true;
}

static void release(const void *block, enum record_kind kind)
{
    struct agent_thread *thread = thread_enter_quickly();
    if (!thread)
        return;
    uint64_t fields[] = {[RESOURCE_SEQUENCE] = order_next(), [RESOURCE_HANDLE] = (uintptr_t)block};
    journal_short_event(&thread->writer, kind, 0, fields, COUNT_OF(fields));
    thread_leave_quickly(thread);
}

static void fail(const char *function, size_t size, const void *moved)
{
    struct agent_thread *thread = thread_enter();
    if (!thread)
        return;
    uint64_t fields[RESOURCE_FIELDS] = {
        [RESOURCE_HANDLE] = (uintptr_t)moved, [RESOURCE_BYTES] = size};
    fields[RESOURCE_STACK] = stack_define_here(thread);
    fields[RESOURCE_KIND] = definitions_string(&thread->definitions, &thread->writer, KIND_HEAP);
    fields[RESOURCE_CALL] = definitions_string(&thread->definitions, &thread->writer, function);
    order_resource(thread, RECORD_SHORTAGE, agent_now(), fields);
    thread_leave(thread);
}

static void announce(void)
{
    if (__atomic_exchange_n(&is_announced, true, __ATOMIC_RELAXED))
        return;
    if (problem)
        agent_note(NOTE_HEAP_UNAVAILABLE, 0, problem);
    else
        agent_note(NOTE_HEAP_STARTED, recorder.is_sampled ? HEAP_SAMPLE_INTERVAL : 0, NULL);
}

static void forked(void)
{
    is_announced = false;
    recorder.seed = agent_now();
    if (start_hooks)
        start_hooks(&recorder);
}

/* Searches the modules' symbol tables directly. dlsym() would allocate, and would return the PLT
 * stub of a function whose address the program takes. */
static heap_start_hook *find_hooks(void)
{
    for (const struct module *module = modules_next(NULL); module; module = modules_next(module)) {
        if (module_symbol(module, LEAK_SANITIZER_SYMBOL).address) {
            problem =
                "the program's sanitizer has a leak checker of its own, which would be misled";
            return NULL;
        }
    }
    for (const struct module *module = modules_next(NULL); module; module = modules_next(module)) {
        uintptr_t hook = module_symbol(module, HEAP_START_SYMBOL).address;
        if (hook)
            return (heap_start_hook *)hook;
        if (module_symbol(module, "malloc").address) {
            problem = module == modules_next(NULL)
                          ? "the program has an allocator built in, which nothing preloaded can "
                            "stand in front of; link it with a shared one, or with none"
                          : HEAP_PROBE_LIBRARY " must be in LD_PRELOAD, before any allocator";
            break;
        }
    }
    return NULL;
}

void heap_start(char **environment)
{
    static const struct agent_probe probe = {.thread_begin = announce, .forked = forked};
    const char *mode = environment_get(environment, VARIABLE_HEAP);
    if (!mode || !*mode || text_equals(mode, "0"))
        return;
    recorder = (struct heap_recorder){
        text_equals(mode, "sample"), allocate, release, fail, own_memory_map, agent_now()};
    start_hooks = find_hooks();
    agent_add_probe(&probe);
    announce();
    test_polling_poll(true);
    const char *python_allocator = environment_get(environment, "PYTHONMALLOC");
    if (providers_have_interpreter() &&
        !(python_allocator && text_starts_with(python_allocator, "malloc")))
        agent_note(NOTE_PYTHON_POOL, 0, NULL);
    if (start_hooks)
        start_hooks(&recorder);
}
