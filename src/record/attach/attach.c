/* Chooses a sampler, and begins and ends the recording. */
#include "base/message.h"
#include "record/attach/arch/arch.h"
#include "record/attach/refusals.h"
#include "record/attach/rescue.h"
#include "record/attach/samplers.h"
#include "record/attach/targets.h"

static void publish(struct attachment *attachment, const char *text)
{
    if (attachment->options.scope == ATTACH_HANDED_OVER)
        return;
    if (!attachment->options.is_quiet)
        message("%s", text);
    journal_note(attachment->launcher_writer, NOTE_SAMPLER, 0, text);
}

void attachment_note(struct attachment *attachment, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = alloc_vprintf(format, arguments);
    va_end(arguments);
    *VECTOR_ADD(&attachment->notes) = text;
    if (attachment->launcher_writer)
        publish(attachment, text);
}

static bool check_process(int pid, struct error *error)
{
    struct proc_stat stat;
    long process = proc_status_number(pid, 0, "Tgid:");
    if (access("/proc/self/stat", R_OK) != 0)
        return error_set(error, "sampling from outside needs /proc, which is not mounted");
    if (!proc_read_stat(pid, 0, NULL, &stat))
        return error_set(error, "there is no process %d", pid);
    if (process > 0 && process != pid)
        return error_set(error,
                         "%d is a thread; record its process, %ld, and report with --thread %d",
                         pid, process, pid);
    if (proc_has_ended(&stat) && stat.threads <= 1)
        return error_set(error, "process %d has already ended", pid);
    return true;
}

/* Returns why ptrace cannot be used, to be freed; or NULL. For a system-wide recording, it is
 * enough that some process can be stopped. */
static char *check_ptrace(const struct attachment *attachment)
{
    const struct attach_options *options = &attachment->options;
    int error = stops_probe(attachment->own_pid);
    long scope = proc_setting("yama/ptrace_scope", 0);
    if (!error && (scope > 2 || (geteuid() && scope > (options->scope == ATTACH_CHILD))) &&
        options->scope != ATTACH_PROCESSES)
        error = EPERM;
    if (error)
        return refusal_of_ptrace(0, error);
    for (size_t i = 0; i < attachment->named_count; i++)
        if ((error = stops_probe(options->pids.items[i])))
            return refusal_of_ptrace(options->pids.items[i], error);
    return NULL;
}

/* The guided sampler's per-CPU events see every process. Unless the recording is system-wide, use
 * them only if nothing else gives kernel frames, or shows who is running (with one CPU). */
static void open_ptrace(struct attachment *attachment, int perf_error)
{
    bool may_watch_cpus = attachment_has_all(attachment) || perf_error == ENOSYS ||
                          perf_error == EINVAL || attachment->cpus.count == 1;
    if (may_watch_cpus && guided_sampler_open(attachment) == 0)
        return;
    polling_sampler_open(attachment);
}

static bool choose(struct attachment *attachment, struct error *error)
{
    const struct attach_options *options = &attachment->options;
    int refused = 0;
    int perf_error = 0;
    if (options->method != ATTACH_BY_PTRACE &&
        !(perf_error = perf_sampler_open(attachment, &refused)))
        return true;
    AUTO_FREE char *no_perf =
        perf_error ? refusal_of_perf(refused, perf_error, options->event.without_user) : NULL;
    if (options->method == ATTACH_BY_PERF)
        return error_set(error, "cannot sample with perf events: %s", no_perf);
    AUTO_FREE char *no_ptrace = check_ptrace(attachment);
    if (no_ptrace && (!no_perf || text_equals(no_perf, no_ptrace)))
        return error_set(error, "cannot sample%s: %s", no_perf ? "" : " with ptrace", no_ptrace);
    if (no_ptrace)
        return error_set(error, "cannot sample with perf events: %s. Nor with ptrace: %s", no_perf,
                         no_ptrace);
    if (no_perf && !arch_can_undo_interruptions())
        return error_set(error,
                         "cannot sample with perf events: %s. --sampler ptrace needs none, but on "
                         "this CPU its stops can cut a program's large reads and writes short",
                         no_perf);
    if (no_perf)
        attachment_note(attachment, "Sampling with ptrace, since %s", no_perf);
    open_ptrace(attachment, perf_error);
    return true;
}

/* Returns the requested PIDs, then those of their descendants that this user may inspect. */
static id_vector with_descendants(const struct attach_options *options)
{
    id_vector pids = {0};
    struct error unused;
    VECTOR_EACH(pid, &options->pids)
        *VECTOR_ADD(&pids) = *pid;
    if (options->scope == ATTACH_PROCESSES)
        proc_add_descendants(&pids);
    size_t kept = options->pids.count;
    for (const int *pid = pids.items + kept; pid < pids.items + pids.count; pid++) {
        int maps = *pid == sys_pid() ? -1 : proc_open(*pid, 0, "maps");
        if (maps >= 0 && close(maps) == 0 && check_process(*pid, &unused))
            pids.items[kept++] = *pid;
    }
    pids.count = kept;
    return pids;
}

struct attachment *attach_open(const struct attach_options *options, struct error *error)
{
    if (!check_process(sys_pid(), error))
        return NULL;
    VECTOR_EACH(pid, &options->pids)
        if (!check_process(*pid, error))
            return NULL;
    struct attachment *attachment = alloc_zeroed(1, sizeof *attachment);
    attachment->options = *options;
    attachment->period_ns = options->period_ns;
    attachment->own_pid = sys_pid();
    attachment->options.pids = with_descendants(options);
    attachment->named_count = options->pids.count;
    attachment->is_root = !geteuid();
    proc_list_cpus(&attachment->cpus);
    attachment->walker = walker_create();
    int niceness = proc_set_niceness(PROC_LEAST_NICE);
    bool chosen = choose(attachment, error);
    proc_set_niceness(niceness);
    if (!chosen) {
        attach_close(attachment, NULL);
        return NULL;
    }
    if (options->event.counts_cycles && attachment->kind != SAMPLER_PERF_CYCLES)
        attachment_note(attachment, "Cycles cannot be sampled here, so the CPU clock is");
    return attachment;
}

const char *attach_first_note(const struct attachment *attachment)
{
    return attachment->notes.count ? attachment->notes.items[0] : NULL;
}

void attach_begin(struct attachment *attachment, const char *directory,
                  struct journal_writer *launcher)
{
    const struct attach_options *options = &attachment->options;
    bool is_partial = options->event.without_user || options->event.without_kernel ||
                      attachment->kind == SAMPLER_PERF_CYCLES;
    attachment->counts_time &= !is_partial;
    attachment->directory = directory;
    attachment->launcher_writer = launcher;
    attachment->launcher = launcher->journal->header;
    attachment->start_ns = sys_clock_ns(CLOCK_MONOTONIC);
    if (options->scope == ATTACH_HANDED_OVER)
        return;
    attachment->launcher->sampler = attachment->summary.sampler = attachment->kind;
    attachment->launcher->period_ns = options->period_ns;
    attachment->launcher->flags |= (options->scope != ATTACH_CHILD ? JOURNAL_ATTACHED : 0) |
                                   (attachment_has_all(attachment) ? JOURNAL_WHOLE_SYSTEM : 0) |
                                   (is_partial ? JOURNAL_PARTIAL_TIME : 0);
    VECTOR_EACH(note, &attachment->notes)
        publish(attachment, *note);
}

bool attach_add(struct attachment *attachment, int pid, struct error *error)
{
    const struct target *known = targets_find(attachment, pid);
    int problem = known && !known->is_gone ? 0 : perf_sampler_add(attachment, pid);
    AUTO_FREE char *refusal = problem ? refusal_of_perf(pid, problem, false) : NULL;
    return !problem || error_set(error, "cannot sample with perf events: %s", refusal);
}

void attach_close(struct attachment *attachment, struct attach_summary *summary)
{
    if (summary)
        *summary = attachment->summary;
    if (attachment->sampler)
        attachment->sampler->close(attachment);
    VECTOR_EACH(note, &attachment->notes)
        free(*note);
    VECTOR_FREE(&attachment->notes);
    VECTOR_FREE(&attachment->cpus);
    VECTOR_FREE(&attachment->options.pids);
    VECTOR_FREE(&attachment->targets);
    map_deinit(&attachment->target_index);
    definitions_cache_deinit(&attachment->defined);
    kernel_names_deinit(&attachment->kernel);
    stops_deinit(&attachment->stops);
    rescue_loaded(&attachment->walker->binaries);
    walker_destroy(attachment->walker);
    free(attachment);
}
