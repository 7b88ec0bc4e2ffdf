/* Records each tensor's memory, as PyTorch's allocators hand it out and take it back. */
#include "record/agent/order.h"
#include "record/agent/stacks/interpreter.h"
#include "record/agent/stacks/module_symbols.h"
#include "record/agent/stacks/providers.h"
#include "record/agent/stacks/stack.h"
#include "record/agent/test_polling.h"
#include "record/probes/pytorch/pytorch.h"

/* In namespace c10. */
#define REPORT_USAGE "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
#define REPORT_SHORTAGE "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE"
#define ALLOC_CPU "_ZN3c109alloc_cpuEm"
#define FREE_CPU "_ZN3c108free_cpuEPv"

#define DEVICE_CUDA 1

struct device {
    int8_t type;
    int8_t index;
};

EXPORTED void report_usage(void *block, int64_t change, size_t allocated, size_t reserved,
                           struct device device) __asm__(REPORT_USAGE);
EXPORTED void report_shortage(int64_t wanted, size_t allocated, size_t reserved,
                              struct device device) __asm__(REPORT_SHORTAGE);
EXPORTED void *alloc_cpu(size_t size) __asm__(ALLOC_CPU);
EXPORTED void free_cpu(void *block) __asm__(FREE_CPU);

/* Py_IsInitialized(), once that has been true. It needs no GIL. */
static int (*python_is_running)(void);

static void meet_python(void)
{
    const struct interpreter *interpreter = providers_next_interpreter(&(size_t){0});
    const struct module *module = interpreter ? modules_find(interpreter->code.start) : NULL;
    int (*found)(void) = module ? (void *)module_symbol(module, "Py_IsInitialized").address : NULL;
    if (found && found())
        __atomic_store_n(&python_is_running, found, __ATOMIC_RELAXED);
}

static bool python_is_shutting_down(void)
{
    int (*is_running)(void) = __atomic_load_n(&python_is_running, __ATOMIC_RELAXED);
    return is_running && providers_have_interpreter() && !is_running();
}

/* `device` is 0 for the CPU. */
static inline __attribute__((always_inline)) void
record(enum record_kind kind, const void *block, uint64_t bytes, uint64_t reserved, uint32_t device)
{
    struct agent_thread *thread = thread_enter_quickly();
    if (!thread)
        return;
    uint64_t fields[RESOURCE_FIELDS] = {[RESOURCE_HANDLE] = block ? (uintptr_t)block + 1 : 0,
                                        [RESOURCE_BYTES] = bytes,
                                        [RESOURCE_RESERVED] = reserved,
                                        [RESOURCE_DEVICE] = device};
    fields[RESOURCE_STACK] = stack_define_recurring(thread);
    fields[RESOURCE_KIND] = definitions_string(&thread->definitions, &thread->writer, KIND_TENSOR);
    /* After the stack, which may have been the first to show a test framework. */
    bool has_python = providers_have_interpreter();
    if (UNLIKELY(test_polling_is_promising || !has_python))
        test_polling_poll(has_python);
    if (UNLIKELY(has_python && !__atomic_load_n(&python_is_running, __ATOMIC_RELAXED)))
        meet_python();
    order_resource(thread, kind, agent_now(), fields);
    thread_leave_quickly(thread);
}

/* Python frees what the program still holds when it shuts down. Only such a release gets a stack,
 * from which the reader tells the tensors that were kept from those that were garbage. */
static void record_release(const void *block)
{
    struct agent_thread *thread = thread_enter_quickly();
    if (!thread)
        return;
    uint32_t stack = python_is_shutting_down() ? stack_define_recurring(thread) : 0;
    uint64_t fields[] = {order_next(), (uintptr_t)block + 1, stack};
    journal_short_event(&thread->writer, RECORD_RELEASE, 0, fields, COUNT_OF(fields));
    thread_leave_quickly(thread);
}

static bool is_followed(struct device device)
{
    return pytorch.follows_gpu_tensors && device.type == DEVICE_CUDA && device.index >= 0;
}

/* The allocator holds its lock meanwhile, so the events are in their true order. */
void report_usage(void *block, int64_t change, size_t allocated, size_t reserved,
                  struct device device)
{
    if (is_followed(device) && change > 0)
        record(RECORD_ACQUIRE, block, (uint64_t)change, reserved, device.index + 1U);
    else if (is_followed(device) && change < 0)
        record_release(block);
    ORIGINAL(report_usage, REPORT_USAGE)(block, change, allocated, reserved, device);
}

void report_shortage(int64_t wanted, size_t allocated, size_t reserved, struct device device)
{
    if (is_followed(device))
        record(RECORD_SHORTAGE, NULL, (uint64_t)wanted, reserved, device.index + 1U);
    ORIGINAL(report_shortage, REPORT_SHORTAGE)(wanted, allocated, reserved, device);
}

/* The CPU's allocator reports its usage only while torch.profiler runs, so it is wrapped itself. */
void *alloc_cpu(size_t size)
{
    __typeof__(alloc_cpu) *original = ORIGINAL(alloc_cpu, ALLOC_CPU);
    if (!pytorch.follows_cpu_tensors)
        return original(size);
    void *block = original(size);
    if (block)
        record(RECORD_ACQUIRE, block, size, 0, 0);
    return block;
}

void free_cpu(void *block)
{
    if (pytorch.follows_cpu_tensors && block)
        record_release(block);
    ORIGINAL(free_cpu, FREE_CPU)(block);
}
