/* On a single core no target runs while this does, so "running" cannot be seen. A thread is sampled
 * if it is ready to run and has used CPU time since its last sample, and that time is the weight.
 *
 * Most processes and threads sleep. Those that have run of late are looked at on every tick, other
 * processes in turn, and other threads when their process's clock says that one of them has run. */
#include "attach/arch/arch.h"
#include "attach/ptrace_samples.h"
#include "attach/samplers.h"
#include "attach/samples.h"

#define ACTIVE_FOR_NS (500 * NS_PER_MS)
#define ROUND_NS (100 * NS_PER_MS) /* within which each idle process is looked at */
#define CLOCK_SLACK_NS (20 * NS_PER_MS)
#define SEARCH_INTERVAL_NS (30 * NS_PER_MS)
#define STAT_INTERVAL_NS (200 * NS_PER_MS)
#define PATIENCE 50 /* times the cost of a search, before the next */
/* The most that one sample may weigh. A thread that works in bursts is caught about once for each
 * period of its CPU time. Much more than that was used while the recorder was not looking, as when
 * it was stalled, so it stays [unsampled]. */
#define MOST_PERIODS_OWED 8

struct polling {
    uint64_t due_ns;
    size_t ticks;
    bool has_exact_times;
    uint64_t next_search_ns;
    uint64_t last_pid;
    int load_file;
    struct map strangers; /* processes that are known not to be wanted */
    id_vector ids;
};

static uint64_t after_pause(uint64_t start_ns, uint64_t least_ns)
{
    return start_ns + GREATER((sys_clock_ns(CLOCK_MONOTONIC) - start_ns) * PATIENCE, least_ns);
}

static bool any_new_pid(struct polling *polling)
{
    char text[128];
    proc_read(0, 0, "loadavg", &polling->load_file, text, sizeof text);
    const char *last = strrchr(text, ' ');
    uint64_t before = polling->last_pid;
    if (last++)
        polling->last_pid = scan_number(&last, 10);
    return polling->last_pid != before || !before;
}

/* What was there at the start is known, so that a process that is not must be new. */
static void find_processes(struct attachment *attachment, bool is_start)
{
    struct polling *polling = attachment->state;
    struct map strangers = {0};
    proc_list(0, &polling->ids);
    VECTOR_EACH(pid, &polling->ids) {
        struct proc_stat stat;
        if (subjects_find(attachment, *pid))
            continue;
        bool is_wanted = *pid != attachment->own_pid && attachment_has_all(attachment);
        if (!is_wanted && !is_start && !map_get(&polling->strangers, (uint64_t)*pid, 0) &&
            proc_read_stat(*pid, 0, NULL, &stat)) {
            const struct subject *parent = subjects_find(attachment, stat.parent);
            is_wanted = parent && !parent->is_bystander;
        }
        if (is_wanted)
            subjects_add(attachment, *pid, attachment->now_ns)->active_ns = attachment->now_ns;
        else
            map_intern(&strangers, (uint64_t)*pid, 0, 1);
    }
    map_deinit(&polling->strangers);
    polling->strangers = strangers;
}

static bool read_time(const struct polling *polling, const struct subject *subject,
                      struct task *task, uint64_t *ns)
{
    char text[96];
    const char *number = text;
    struct proc_stat stat = {0};
    bool found =
        polling->has_exact_times
            ? proc_read(subject->pid, task->id, "schedstat", &task->time_file, text, sizeof text)
            : proc_read_stat(subject->pid, task->id, &task->time_file, &stat);
    *ns = polling->has_exact_times ? scan_number(&number, 10) : stat.cpu_ns;
    return found;
}

static void rest(struct task *task)
{
    task->active_ns = task->owed_ns = 0;
    proc_release(&task->activity_file);
    proc_release(&task->time_file);
}

/* Returns false if the thread has gone. An only thread has its process's time. If that was too
 * much, because another had started, it is taken off what comes next. */
static bool measure(struct attachment *attachment, struct subject *subject, struct task *task)
{
    uint64_t ns = task->cpu_ns + subject->unexplained_ns;
    if (!subject->has_one_thread && !read_time(attachment->state, subject, task, &ns))
        return false;
    uint64_t used_ns = ns - LESSER(ns, task->cpu_ns);
    task->cpu_ns += used_ns;
    task->used_ns = used_ns;
    subject->unexplained_ns -= LESSER(subject->unexplained_ns, used_ns);
    uint64_t most_ns = MOST_PERIODS_OWED * attachment->period_ns + 2 * CLOCK_SLACK_NS;
    task->owed_ns = LESSER(task->owed_ns + used_ns, most_ns);
    if (used_ns)
        task->active_ns = attachment->now_ns;
    else if (task->active_ns + ACTIVE_FOR_NS < attachment->now_ns)
        rest(task);
    return true;
}

/* With `is_baseline`, the time so far is not owed. */
static void scan_threads(struct attachment *attachment, struct subject *subject, bool is_baseline)
{
    struct polling *polling = attachment->state;
    uint64_t start_ns = sys_clock_ns(CLOCK_MONOTONIC);
    subject->has_one_thread = false;
    proc_list(subject->pid, &polling->ids);
    VECTOR_EACH(tid, &polling->ids)
        subject_task(subject, *tid);
    for (size_t i = subject->tasks.count; i--;) {
        struct task *task = &subject->tasks.items[i];
        if (!task->active_ns && !measure(attachment, subject, task))
            subject_remove_task(subject, task->id);
        else if (is_baseline)
            rest(task);
    }
    subject->unexplained_ns = 0;
    subject->next_scan_ns = is_baseline ? 0 : after_pause(start_ns, 0);
}

/* Looks for what changes seldom. Returns false if the subject's threads have changed. */
static bool check_thread(struct attachment *attachment, struct subject *subject, struct task *task)
{
    struct proc_stat stat;
    if (!proc_read_stat(subject->pid, task->id, NULL, &stat) || !stat.layout)
        return true;
    /* A young process is the likeliest to call exec. */
    task->next_stat_ns =
        attachment->now_ns + LESSER((attachment->now_ns - subject->start_ns) / 4, STAT_INTERVAL_NS);
    if (subject_has_execed(subject, &stat)) {
        subject->cpu_ns = subject->polled_ns;
        subject_exec(attachment, subject, stat.name, attachment->now_ns);
        scan_threads(attachment, subject, true);
        return false;
    }
    subject_name_task(subject, task, stat.name);
    if (subject->has_one_thread && stat.threads > 1) {
        task->cpu_ns -= task->owed_ns;
        rest(task);
        scan_threads(attachment, subject, false);
        return false;
    }
    subject->has_one_thread = stat.threads == 1 && subject->tasks.count == 1;
    return true;
}

/* If it has had the only CPU for as long as this thread slept, there is no need to ask. A clock
 * that counts whole ticks proves nothing. */
static bool has_run_throughout(const struct attachment *attachment, const struct task *task)
{
    return attachment->cpus.count == 1 && task->used_ns % NS_PER_MS &&
           task->used_ns >= attachment->now_ns - attachment->asleep_ns &&
           task->used_ns > attachment->period_ns / 4 * 3 && task->used_ns < attachment->period_ns;
}

/* Returns as check_thread() does. */
static bool sample_if_ready(struct attachment *attachment, struct subject *subject,
                            struct task *task)
{
    /* One that has not run since the last look has only just been woken. With another CPU, it may
     * be running there, and its clock behind. */
    bool is_waking = attachment->cpus.count == 1 && task->active_ns != attachment->now_ns;
    if (!task->owed_ns || is_waking || stops_find(&attachment->stops, task->id))
        return true;
    /* An only thread that owes much and sleeps may be that no longer. */
    bool is_suspect = subject->has_one_thread && task->active_ns == attachment->now_ns &&
                      task->owed_ns > attachment->period_ns + attachment->period_ns / 2;
    if ((attachment->now_ns >= task->next_stat_ns || is_suspect) &&
        !check_thread(attachment, subject, task))
        return false;
    if (!has_run_throughout(attachment, task) &&
        proc_activity(subject->pid, task->id, &task->activity_file) != PROC_READY)
        return true;
    struct stop *stop = ptrace_request(attachment, subject, task->id);
    if (stop) {
        *VECTOR_ADD(&stop->samples) =
            (struct sample){.time_ns = attachment->now_ns, .weight_ns = task->owed_ns};
        task->owed_ns = 0;
    }
    return true;
}

static void poll_process(struct attachment *attachment, struct subject *subject)
{
    uint64_t before_ns = subject->polled_ns;
    if (!proc_cpu_time(subject->pid, &subject->polled_ns))
        return;
    /* A stop may have shown an exec. */
    subject->has_one_thread &= subject->tasks.count == 1;
    if (!subject->tasks.count && subject->image)
        scan_threads(attachment, subject, true);
    else if (subject->polled_ns > before_ns) {
        subject->active_ns = attachment->now_ns;
        subject->unexplained_ns += subject->polled_ns - before_ns;
    }
    bool any_active = false;
    for (size_t i = subject->tasks.count; i--;) {
        struct task *task = &subject->tasks.items[i];
        any_active |= task->active_ns;
        if (task->active_ns && !measure(attachment, subject, task))
            subject_remove_task(subject, task->id);
    }
    const struct polling *polling = attachment->state;
    uint64_t slack_ns = !any_active                ? 0
                        : polling->has_exact_times ? CLOCK_SLACK_NS / 4
                                                   : CLOCK_SLACK_NS;
    if (subject->unexplained_ns > slack_ns && attachment->now_ns >= subject->next_scan_ns)
        scan_threads(attachment, subject, false);
    if (subject->tasks.count && !subject->space.is_current && !attachment_has_all(attachment))
        space_read(&subject->space, &attachment->walker->binaries, subject->pid, 0);
    VECTOR_EACH(task, &subject->tasks)
        if (!sample_if_ready(attachment, subject, task))
            break;
}

static bool is_candidate(const struct subject *subject)
{
    return !subject->is_bystander && !subject->is_kernel && !subject->is_refused &&
           !subject->is_gone;
}

static uint64_t tick(struct attachment *attachment)
{
    struct polling *polling = attachment->state;
    const uint64_t now_ns = attachment->now_ns;
    if (now_ns >= polling->next_search_ns) {
        if (any_new_pid(polling))
            find_processes(attachment, false);
        polling->next_search_ns =
            after_pause(now_ns, (attachment->cpus.count > 1 ? 1 : 3) * SEARCH_INTERVAL_NS);
    }
    size_t stride = (size_t)GREATER(ROUND_NS / attachment->period_ns, 1);
    polling->ticks++;
    for (size_t i = 0; i < attachment->subjects.count; i++) {
        struct subject *subject = attachment->subjects.items[i];
        bool is_active = subject->is_named || subject->active_ns + 2 * ACTIVE_FOR_NS > now_ns;
        if (is_candidate(subject) && (is_active || (polling->ticks + i) % stride == 0))
            poll_process(attachment, subject);
    }
    polling->due_ns =
        GREATER(polling->due_ns, now_ns - attachment->period_ns / 2) + attachment->period_ns;
    return polling->due_ns;
}

static void stopped(struct attachment *attachment, struct stop *stop,
                    const struct user_stack *stack)
{
    struct subject *subject = subjects_find(attachment, stop->pid);
    if (!stack || !subject)
        return;
    if (stack->truncation)
        subject_task(subject, stop->tid)->next_stat_ns = 0;
    const struct mapping *leaf = space_mapping_at(&subject->space, stack->frames[0]);
    struct sample *sample = stop->samples.items;
    if (leaf && leaf->is_described) {
        struct cursor code = unwind_view_at(&leaf->unwind.code, stack->frames[0] - 4, false);
        sample->in_kernel = cursor_left(&code) >= 4 && arch_is_after_call(code.at);
    }
    const struct attach_event *event = &attachment->options.event;
    struct task *task = subject_task(subject, stop->tid);
    if (sample->in_kernel && task->active_ns < stop->requested_ns)
        task->owed_ns += sample->weight_ns;
    else if (!(sample->in_kernel ? event->without_kernel : event->without_user))
        samples_write(attachment, subject, stop->tid, sample, stack);
}

static uint64_t start(struct attachment *attachment)
{
    struct polling *polling = attachment->state;
    char text[96];
    /* A kernel that does not keep these has no such file, or only zeros in it. */
    polling->has_exact_times =
        proc_read(attachment->own_pid, 0, "schedstat", NULL, text, sizeof text) &&
        !text_starts_with(text, "0 0 0");
    if (attachment->options.scope != ATTACH_CHILD) {
        find_processes(attachment, true);
        VECTOR_EACH(subject, &attachment->subjects)
            if (is_candidate(*subject))
                scan_threads(attachment, *subject, true);
    }
    return polling->due_ns = attachment->now_ns;
}

static void close_sampler(struct attachment *attachment)
{
    struct polling *polling = attachment->state;
    proc_release(&polling->load_file);
    map_deinit(&polling->strangers);
    VECTOR_FREE(&polling->ids);
    free(polling);
}

static const struct sampler sampler = {start, tick, NULL, stopped, close_sampler};

void polling_sampler_open(struct attachment *attachment)
{
    attachment->sampler = &sampler;
    attachment->state = alloc_zeroed(1, sizeof(struct polling));
    attachment->kind = SAMPLER_PTRACE;
    attachment->counts_time = true;
}
