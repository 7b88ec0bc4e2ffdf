#include "agent/stack.h"

#include "agent/agent.h"
#include "agent/arch/arch.h"
#include "agent/memory.h"
#include "agent/signals.h"
#include "base/kernel_abi.h"
#include "unwind/walk.h"

#include <string.h>

/* On a stack of unknown extent, a read this near above the known part is taken to be stack too. */
#define STACK_REACH (256 * 1024UL)

_Static_assert((int)UNWIND_BAD_STACK == TRUNCATION_BAD_STACK &&
                   (int)UNWIND_UNSUPPORTED == TRUNCATION_UNSUPPORTED,
               "the end of a walk is stored as it is");

struct local_target {
    struct unwind_target target;
    struct stack_extent *stack;
    const struct module *module; /* the last one that was found */
    uintptr_t readable_page;     /* the last one that was probed */
    bool left_modules;
};

static const struct frame_source *source;

static void set_window(struct local_target *local, uintptr_t start, uintptr_t end)
{
    local->target.stack = (struct unwind_view){(const uint8_t *)start, start, end - start};
}

/* Each page of the thread's stack is probed once, when a walk first needs it. */
static bool is_on_thread_stack(struct stack_extent *stack, uintptr_t address)
{
    if (address < stack->limit || address >= stack->top)
        return false;
    while (address < stack->readable) {
        if (!memory_is_readable(stack->readable - agent.page_size, 1)) {
            stack->limit = stack->readable;
            return false;
        }
        stack->readable -= agent.page_size;
    }
    return true;
}

/* Makes sure that `address` can be read, and moves the window along with the walk. */
static bool admit(struct local_target *local, uintptr_t address)
{
    const struct unwind_view *window = &local->target.stack;
    uintptr_t page = address & -agent.page_size;
    if (is_on_thread_stack(local->stack, address)) {
        set_window(local, local->stack->readable, local->stack->top);
        return true;
    }
    if ((!page || page != local->readable_page) && !memory_is_readable(page, 1))
        return false;
    local->readable_page = page;
    uintptr_t end = (uintptr_t)(window->address + window->size);
    if (page == end)
        set_window(local, (uintptr_t)window->address, page + agent.page_size);
    else if (!window->size || (page - end < STACK_REACH && end != local->stack->top))
        set_window(local, page, page + agent.page_size);
    return true;
}

static bool read_memory(struct unwind_target *target, uint64_t address, void *out, size_t size)
{
    struct local_target *local = (struct local_target *)target;
    if (address > UINTPTR_MAX - size || !admit(local, (uintptr_t)address) ||
        !admit(local, (uintptr_t)(address + size - 1)))
        return false;
    memcpy(out, (const void *)(uintptr_t)address, size);
    return true;
}

static const struct unwind_module *find_module(struct unwind_target *target, uint64_t address)
{
    struct local_target *local = (struct local_target *)target;
    const struct module *module = local->module;
    if (!module || address < module->code_start || address >= module->code_end)
        module = local->module = modules_locate((uintptr_t)address);
    local->left_modules |= !module;
    return module ? &module->unwind : NULL;
}

/* A wild jump can leave any value in the pc. It must not pass for a named frame. */
static void disarm_wild_addresses(uint64_t *frames, size_t depth)
{
    for (size_t i = 0; i < depth; i++)
        if (frame_is_tagged(frames[i]))
            frames[i] = 0;
}

/* Fills thread->frames. */
static size_t walk(struct agent_thread *thread, const struct unwind_registers *registers,
                   bool only_modules, enum truncation *truncation)
{
    struct local_target local = {
        .target = {.arch = &ARCH_UNWINDER,
                   .cache = &modules_rules,
                   .context_entry = agent.context_entry,
                   .signature_bits = kernel_signature_bits(),
                   .only_modules = only_modules,
                   .read = read_memory,
                   .find_module = find_module},
        .stack = &thread->stack,
    };
    admit(&local, (uintptr_t)registers->values[ARCH_UNWINDER.sp]);
    struct unwind_result result =
        unwind_walk(&local.target, registers, thread->frames, JOURNAL_MAX_DEPTH);
    *truncation = (enum truncation)result.end;
    if (UNLIKELY(local.left_modules))
        disarm_wild_addresses(thread->frames, result.depth);
    return result.depth;
}

/* The same, with one mark for each run of the frame source's generated code. */
static size_t walk_and_mark(struct agent_thread *thread, const struct unwind_registers *registers,
                            enum truncation *truncation)
{
    size_t depth = walk(thread, registers, false, truncation);
    const struct frame_source *runtime = __atomic_load_n(&source, __ATOMIC_ACQUIRE);
    if (!runtime)
        return depth;
    uint64_t *frames = thread->frames;
    uint64_t mark = frame_of(runtime->generated);
    size_t kept = 0;
    for (size_t i = 0; i < depth; i++) {
        bool generated = frames[i] != UNWIND_SIGNAL_FRAME && !modules_find((uintptr_t)frames[i]);
        if (!generated || !kept || frames[kept - 1] != mark)
            frames[kept++] = generated ? mark : frames[i];
    }
    if (*truncation && *truncation != TRUNCATION_DEPTH && frames[kept - 1] == mark)
        *truncation = runtime->truncation;
    return kept;
}

static uint32_t define(struct agent_thread *thread, const struct unwind_registers *registers)
{
    enum truncation truncation;
    size_t depth = walk_and_mark(thread, registers, &truncation);
    return definitions_stack(&thread->definitions, &thread->writer, thread->frames, depth,
                             truncation);
}

uint32_t stack_define(struct agent_thread *thread, const void *context)
{
    struct unwind_registers registers;
    arch_context_registers(context, &registers);
    return define(thread, &registers);
}

struct errand {
    struct agent_thread *thread;
    struct unwind_registers registers;
    uint64_t weight_ns;
    uint32_t node;
};

/* The program's stack may be a signal handler's, with less room than a walk takes. */
static void run_on_own_stack(struct errand *errand, void (*function)(void *))
{
    struct kernel_mask mask = kernel_change_mask(SIG_SETMASK, mask_full());
    thread_call_on_own_stack(errand->thread, function, errand);
    kernel_change_mask(SIG_SETMASK, mask);
}

static void define_errand(void *argument)
{
    struct errand *errand = argument;
    errand->node = define(errand->thread, &errand->registers);
}

uint32_t stack_define_here(struct agent_thread *thread)
{
    struct errand errand = {thread};
    arch_capture_registers(&errand.registers);
    run_on_own_stack(&errand, define_errand);
    return errand.node;
}

void stack_set_source(const struct frame_source *frames)
{
    __atomic_store_n(&source, frames, __ATOMIC_RELEASE);
}

static inline uint32_t define_joined(struct agent_thread *thread,
                                     const struct unwind_registers *registers)
{
    const struct frame_source *runtime = __atomic_load_n(&source, __ATOMIC_ACQUIRE);
    enum truncation truncation;
    size_t depth = walk(thread, registers, runtime, &truncation);
    if (runtime && truncation) {
        size_t native = depth - (truncation == TRUNCATION_UNKNOWN_CODE);
        size_t named = runtime->capture(thread->frames + native, JOURNAL_MAX_DEPTH - native);
        if (!named)
            return define(thread, registers);
        depth = native + named;
        truncation = depth == JOURNAL_MAX_DEPTH ? TRUNCATION_DEPTH : TRUNCATION_NONE;
    }
    return definitions_stack(&thread->definitions, &thread->writer, thread->frames, depth,
                             truncation);
}

uint32_t stack_define_joined(struct agent_thread *thread)
{
    struct unwind_registers registers;
    arch_capture_registers(&registers);
    return define_joined(thread, &registers);
}

/* A trail costs as much as a walk, so only a stack that has come before gets one. */
static void remember(struct agent_thread *thread, const struct unwind_registers *registers,
                     uint32_t node, uint32_t generation)
{
    struct definitions *known = &thread->definitions;
    struct known_stack *stack = &known->known_stacks[node % KNOWN_STACKS];
    known->known_stacks[known->last_known].next = node % KNOWN_STACKS;
    known->last_known = node % KNOWN_STACKS;
    uintptr_t sp = (uintptr_t)registers->values[ARCH_UNWINDER.sp];
    const struct stack_extent *extent = &thread->stack;
    if (stack->node != node || !node || sp < extent->readable || sp >= extent->top) {
        stack->trail.sp = 0;
    } else if (stack->trail.sp != sp || stack->generation != generation ||
               stack->stack_top != extent->top) {
        struct unwind_target target = {&ARCH_UNWINDER,
                                       &modules_rules,
                                       {(const uint8_t *)sp, sp, extent->top - sp},
                                       .signature_bits = kernel_signature_bits()};
        unwind_trail_record(&stack->trail, &target, registers);
    }
    stack->node = node;
    stack->generation = generation;
    stack->stack_top = extent->top;
}

uint32_t stack_define_recurring(struct agent_thread *thread)
{
    struct unwind_registers registers;
    arch_capture_registers(&registers);
    struct definitions *known = &thread->definitions;
    uint32_t guess = known->known_stacks[known->last_known].next;
    const struct known_stack *stack = &known->known_stacks[guess];
    uint32_t generation = __atomic_load_n(&modules_generation, __ATOMIC_ACQUIRE);
    if (stack->generation == generation && stack->stack_top == thread->stack.top &&
        unwind_trail_holds(&stack->trail, (uintptr_t)registers.values[ARCH_UNWINDER.sp],
                           (uintptr_t)registers.values[ARCH_UNWINDER.fp])) {
        known->last_known = guess;
        return stack->node;
    }
    uint32_t node = define_joined(thread, &registers);
    remember(thread, &registers, node, generation);
    return node;
}

/* A native leaf goes in the sample itself: it varies far more than its callers. */
static void record_sample(struct agent_thread *thread, const struct unwind_registers *registers,
                          uint64_t time_ns, uint64_t weight_ns, uint32_t flags)
{
    enum truncation truncation;
    size_t depth = walk_and_mark(thread, registers, &truncation);
    bool has_leaf = !frame_is_tagged(thread->frames[0]);
    uint64_t fields[SAMPLE_FIELDS] = {
        [SAMPLE_ADDRESS] = has_leaf ? thread->frames[0] : 0,
        [SAMPLE_FLAGS] = flags | (has_leaf ? 0 : SAMPLE_WITHOUT_LEAF),
        [SAMPLE_WEIGHT] = weight_ns == agent.period_ns ? 0 : weight_ns,
    };
    fields[SAMPLE_CALLERS] =
        definitions_stack(&thread->definitions, &thread->writer, thread->frames + has_leaf,
                          depth - has_leaf, truncation);
    fields[SAMPLE_MODULE] =
        definitions_place(&thread->definitions, &thread->writer, &fields[SAMPLE_ADDRESS]);
    memcpy(thread->last_sample, fields, sizeof fields);
    if (thread->writer.definition_lost)
        thread->last_sample[SAMPLE_FLAGS] = 0;
    journal_event(&thread->writer, RECORD_SAMPLE, time_ns, fields, SAMPLE_FIELDS);
}

void stack_record_sample(struct agent_thread *thread, const void *context, uint64_t time_ns,
                         uint64_t weight_ns, uint32_t flags)
{
    struct unwind_registers registers;
    arch_context_registers(context, &registers);
    modules_patrol((uintptr_t)registers.pc);
    record_sample(thread, &registers, time_ns, weight_ns, flags);
}

static void record_errand(void *argument)
{
    const struct errand *errand = argument;
    record_sample(errand->thread, &errand->registers, agent_now(), errand->weight_ns,
                  SAMPLE_FROM_TIMER);
}

void stack_record_sample_here(struct agent_thread *thread, uint64_t weight_ns)
{
    struct errand errand = {thread, .weight_ns = weight_ns};
    arch_capture_registers(&errand.registers);
    run_on_own_stack(&errand, record_errand);
}
