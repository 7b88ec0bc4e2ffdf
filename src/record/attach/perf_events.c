#include "record/attach/perf_events.h"

#include "base/user_clock.h"
#include "record/attach/arch/arch.h"

#define LARGEST_RECORD 65536UL
#define SMALLEST_RING (2 * LARGEST_RECORD)
#define SAMPLE_TIME_OFFSET 24  /* after the header, the address and the thread */
#define TRAILER_TIME_OFFSET 16 /* from the end of other records, before the event's ID */
#define CALIBRATION_NS (2 * NS_PER_MS)
#define READ_LOSSES 16 /* PERF_FORMAT_LOST, since Linux 6.0 */

static int open_event(const struct perf_event_attr *attributes, int tid, int cpu)
{
    return (int)syscall(SYS_perf_event_open, attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static void set_modern(struct perf_events *events, bool is_modern)
{
#ifdef PERF_ATTR_SIZE_VER5
    events->is_modern = is_modern;
    events->attributes.mmap2 = events->attributes.comm_exec = is_modern;
    events->attributes.use_clockid = is_modern;
    events->attributes.clockid = is_modern ? CLOCK_MONOTONIC : 0;
#else
    events->is_modern = is_modern && false;
#endif
}

void perf_events_init(struct perf_events *events, const id_vector *cpus,
                      const struct perf_request *request)
{
    const struct attach_event *event = &request->event;
    *events = (struct perf_events){.ring_size = request->ring_size};
    events->attributes = (struct perf_event_attr){
        .type = event->counts_cycles ? PERF_TYPE_HARDWARE : PERF_TYPE_SOFTWARE,
        .size = sizeof events->attributes,
        .config = event->counts_cycles ? PERF_COUNT_HW_CPU_CYCLES : PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = request->period,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                       PERF_SAMPLE_CALLCHAIN |
                       (request->stack_copy ? PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER : 0),
        .read_format = READ_LOSSES,
        .disabled = 1,
        .inherit = request->is_inherited,
        .pinned = !request->stack_copy,
        .exclude_user = event->without_user,
        .exclude_kernel = event->without_kernel,
        .mmap = 1,
        .comm = 1,
        .enable_on_exec = request->starts_at_exec,
        .task = 1,
        .sample_id_all = 1,
        .exclude_callchain_kernel = event->without_kernel,
        .exclude_callchain_user = 1,
        .sample_regs_user = request->stack_copy ? arch_perf_registers : 0,
        .sample_stack_user = request->stack_copy,
    };
    set_modern(events, true);
    VECTOR_EACH(cpu, cpus)
        *VECTOR_ADD(&events->rings) = (struct perf_ring){*cpu, -1};
}

static void unmap_ring(const struct perf_events *events, struct perf_ring *ring)
{
    if (ring->page)
        sys_unmap(ring->page, events->ring_size + (size_t)getpagesize());
    ring->page = NULL;
}

void perf_events_deinit(struct perf_events *events)
{
    VECTOR_EACH(ring, &events->rings)
        unmap_ring(events, ring);
    VECTOR_EACH(fd, &events->descriptors)
        sys_close(*fd);
    VECTOR_FREE(&events->rings);
    VECTOR_FREE(&events->descriptors);
    free(events->scratch);
    events->scratch = NULL;
}

/* A user may lock only so much memory, so the rings shrink until all of them fit. */
static bool map_rings(struct perf_events *events)
{
    for (;; events->ring_size /= 2) {
        bool fit = true;
        VECTOR_EACH(ring, &events->rings) {
            if (fit)
                ring->page =
                    sys_map(events->ring_size + (size_t)getpagesize(), MAP_SHARED, ring->fd, 0);
            fit = fit && ring->page;
        }
        if (fit)
            return true;
        VECTOR_EACH(ring, &events->rings)
            unmap_ring(events, ring);
        if (events->ring_size <= SMALLEST_RING)
            return false;
    }
}

static int open_on(struct perf_events *events, int tid, int cpu)
{
    int fd = open_event(&events->attributes, tid, cpu);
    if (fd < 0 && errno == EMFILE) {
        if (proc_raise_descriptor_limit())
            return open_event(&events->attributes, tid, cpu);
        errno = EMFILE;
    }
    if (fd < 0 && errno == EINVAL && events->attributes.read_format) {
        events->attributes.read_format = 0;
        fd = open_event(&events->attributes, tid, cpu);
    }
    if (fd < 0 && (errno == EINVAL || errno == E2BIG) && events->is_modern &&
        !events->descriptors.count) {
        set_modern(events, false);
        fd = open_event(&events->attributes, tid, cpu);
    }
    return fd;
}

int perf_events_add(struct perf_events *events, int tid)
{
    bool is_first = !events->rings.items[0].page;
    VECTOR_EACH(ring, &events->rings) {
        int fd = open_on(events, tid, ring->cpu);
        if (fd < 0)
            return errno;
        *VECTOR_ADD(&events->descriptors) = fd;
        if (is_first)
            ring->fd = fd;
        else if (syscall(SYS_ioctl, fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) != 0)
            return errno;
    }
    return !is_first || map_rings(events) ? 0 : ENOMEM;
}

void perf_events_enable(struct perf_events *events)
{
    VECTOR_EACH(fd, &events->descriptors)
        syscall(SYS_ioctl, *fd, PERF_EVENT_IOC_ENABLE, 0);
}

uint64_t perf_events_lost(const struct perf_events *events)
{
    uint64_t total = 0;
    VECTOR_EACH(fd, &events->descriptors) {
        struct {
            uint64_t count;
            uint64_t lost;
        } values;
        if (events->attributes.read_format &&
            sys_read(*fd, &values, sizeof values) == sizeof values)
            total += values.lost;
    }
    return total;
}

/* Records and their fields are aligned, so a field never wraps around. */
static const void *ring_at(const struct perf_events *events, const struct perf_ring *ring,
                           uint64_t position)
{
    return (const uint8_t *)ring->page + getpagesize() + (position & (events->ring_size - 1));
}

static void peek(const struct perf_events *events, struct perf_ring *ring)
{
    ring->next_ns = UINT64_MAX;
    if (ring->tail == ring->head)
        return;
    const struct perf_event_header *header = ring_at(events, ring, ring->tail);
    uint64_t offset = header->type == PERF_RECORD_SAMPLE ? SAMPLE_TIME_OFFSET
                                                         : header->size - TRAILER_TIME_OFFSET;
    ring->next_ns = *(const uint64_t *)ring_at(events, ring, ring->tail + offset);
}

/* The kernel counts in its native word, which may be narrower than the 64-bit field. The low half
 * is enough, and any CPU can read that atomically. */
static uint32_t *low_half(__u64 *field)
{
    return (uint32_t *)field + HOST_IS_BIG_ENDIAN;
}

static void take(struct perf_events *events, struct perf_ring *ring, struct perf_record *record)
{
    const struct perf_event_header *header = ring_at(events, ring, ring->tail);
    const uint8_t *bytes = (const uint8_t *)header;
    size_t size = GREATER(header->size, sizeof *header);
    size_t before_end = events->ring_size - (size_t)(ring->tail & (events->ring_size - 1));
    if (size > before_end) {
        if (!events->scratch)
            events->scratch = alloc_zeroed(LARGEST_RECORD, 1);
        memcpy(events->scratch, bytes, before_end);
        memcpy(events->scratch + before_end, ring_at(events, ring, 0), size - before_end);
        bytes = events->scratch;
    }
    *record = (struct perf_record){
        header->type, header->misc, ring, ring->next_ns,
        cursor_over(bytes + sizeof *header, size - sizeof *header, HOST_IS_BIG_ENDIAN)};
    ring->tail += size;
}

void perf_events_read(struct perf_events *events, uint64_t now_ns, perf_visitor *visit,
                      void *context)
{
    VECTOR_EACH(ring, &events->rings) {
        uint32_t head = __atomic_load_n(low_half(&ring->page->data_head), __ATOMIC_ACQUIRE);
        ring->head = ring->tail + (uint32_t)(head - (uint32_t)ring->tail);
        peek(events, ring);
    }
    for (;;) {
        struct perf_ring *first = events->rings.items;
        VECTOR_EACH(ring, &events->rings)
            if (ring->next_ns < first->next_ns)
                first = ring;
        if (first->tail == first->head || (events->is_modern && first->next_ns > now_ns))
            return;
        struct perf_record record;
        take(events, first, &record);
        if (!events->is_modern)
            record.time_ns = now_ns;
        visit(context, &record);
        /* The kernel may write over the record from here on. */
        __atomic_thread_fence(__ATOMIC_SEQ_CST);
        *(volatile __u64 *)&first->page->data_tail = first->tail;
        peek(events, first);
    }
}

uint64_t perf_cycles_in(uint64_t period_ns)
{
    /* Ask for a sampling event, since some machines can count cycles but not sample them. */
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_HARDWARE,
        .size = sizeof attributes,
        .config = PERF_COUNT_HW_CPU_CYCLES,
        .sample_period = INT32_MAX,
        .read_format = PERF_FORMAT_TOTAL_TIME_RUNNING,
        .exclude_kernel = 1,
    };
    int fd = open_event(&attributes, 0, -1);
    if (fd < 0)
        return 0;
    struct {
        uint64_t cycles;
        uint64_t ns;
    } count = {0};
    while (count.ns < CALIBRATION_NS) {
        for (volatile int i = 0; i < 1000000; i++)
            continue;
        uint64_t before_ns = count.ns;
        if (sys_read(fd, &count, sizeof count) != sizeof count || count.ns == before_ns)
            break;
    }
    sys_close(fd);
    return count.ns ? count.cycles * period_ns / count.ns : 0;
}
