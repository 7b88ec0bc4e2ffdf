/* Puts into words the notes that were written during the recording. */
#include "base/sentences.h"
#include "profile/foreign_numbers.h"
#include "profile/profile.h"

#include <errno.h>

void findings_observe_note(struct findings *findings, const struct event *event)
{
    size_t known = findings->notes.count;
    if (map_intern(&findings->note_index, event->fields[NOTE_CODE], event->fields[NOTE_TEXT],
                   known + 1) > known)
        *VECTOR_ADD(&findings->notes) = *event;
}

char *finding_perf_refused(int error, const char *cause)
{
    if (cause && cause[0])
        return alloc_printf("perf events were not used: %s", cause);
    if (error == EACCES || error == EPERM)
        return alloc_printf("perf events are not permitted here (%s); they need "
                            "kernel.perf_event_paranoid at 2 or lower, and in a container "
                            "CAP_PERFMON",
                            strerror(error));
    return alloc_printf("perf events are not available here (%s)", strerror(error));
}

bool findings_have_note(const struct findings *findings, enum note_code code)
{
    VECTOR_EACH(note, &findings->notes)
        if (note->fields[NOTE_CODE] == code)
            return true;
    return false;
}

static void explain_stepping_aside(struct findings *findings, const struct profile *profile,
                                   const struct event *note)
{
    const struct journal_header *header = &profile->recording->images.items[note->image].header;
    AUTO_FREE char *since = alloc_printf(
        " after the first %.2f s",
        (double)(note->time_ns - LESSER(note->time_ns, header->start_ns)) / NS_PER_SECOND);
    findings_add(findings, FINDING_OTHER_PROFILER,
                 "CUDA calls, GPU work and GPU memory%s are not recorded: Stackfall stepped aside "
                 "for %s, which cannot work beside its tracing. CPU samples and a crash are.",
                 note->fields[NOTE_VALUE] ? "" : since,
                 recording_text(profile->recording, note->fields[NOTE_TEXT]));
}

static void explain_cuda_note(struct findings *findings, const struct profile *profile,
                              const struct event *note)
{
    bool resumed = findings_have_note(findings, NOTE_CUDA_RESUMED);
    switch (note->fields[NOTE_CODE]) {
    case NOTE_CUDA_FLUSH_LATE:
        findings_add(
            findings, FINDING_LATE_FLUSH,
            "CUPTI did not hand over its last GPU timings in time, so some launches have none.");
        break;
    case NOTE_CUDA_PAUSED:
        findings_add(
            findings, FINDING_PAUSED, "%s Allocations and CPU samples cover the whole run.",
            !note->fields[NOTE_VALUE] ? "CUDA was not traced from cudaProfilerStop on, until any "
                                        "cudaProfilerStart."
            : resumed ? "CUDA was traced only between cudaProfilerStart and cudaProfilerStop."
                      : "CUDA was not traced: with --profile-from-start off, the program must call "
                        "cudaProfilerStart.");
        break;
    case NOTE_CUDA_RIVAL:
        if (profile->gpu.api.rows.count)
            findings_add(
                findings, FINDING_OTHER_PROFILER,
                "Another profiler in the process, such as torch.profiler, has no CUDA events: "
                "CUPTI serves one at a time, and Stackfall came first.");
        break;
    case NOTE_CUDA_BACKLOG:
        findings_add(
            findings, FINDING_BACKLOG,
            "CUDA was not traced for a part of the run: CUPTI keeps the records of all work "
            "behind a kernel that is still running, and they had taken %u MiB of the "
            "program's memory. Allocations and CPU samples cover the whole run.",
            (unsigned)(note->fields[NOTE_VALUE] >> 20));
        break;
    case NOTE_CUDA_STEPPED_ASIDE:
        explain_stepping_aside(findings, profile, note);
        break;
    case NOTE_CUDA_NO_PAGING:
        if (profile->gpu.paging.has_managed)
            findings_add(
                findings, FINDING_NO_PAGING,
                "Unified memory's migrations and faults were not recorded: CUPTI answered %s.",
                recording_text(profile->recording, note->fields[NOTE_TEXT]));
        break;
    case NOTE_CUDA_EXPECTED:
        if (!findings_have_note(findings, NOTE_CUDA_STARTED) &&
            !findings_have_note(findings, NOTE_CUDA_UNAVAILABLE) &&
            !findings_have_note(findings, NOTE_CUDA_STEPPED_ASIDE) &&
            !filter_picks_processes(profile->filter) && !profile->lost &&
            !profile->recording->images.items[note->image].header.stop)
            findings_add(findings, FINDING_NO_CUDA,
                         "The program is built for CUDA, but has no CUDA activity: %s.",
                         recording_text(profile->recording, note->fields[NOTE_TEXT]));
        break;
    case NOTE_CUDA_TIMED_OUT:
        findings_add(findings, FINDING_TIMEOUT, "The program was ended at its time limit.");
        break;
    default:
        break;
    }
}

static void explain_note(struct findings *findings, const struct profile *profile,
                         const struct event *note)
{
    const char *text = recording_text(profile->recording, note->fields[NOTE_TEXT]);
    int error =
        host_errno(&profile->recording->images.items[note->image].header, note->fields[NOTE_VALUE]);
    AUTO_FREE char *sentence = NULL;
    switch (note->fields[NOTE_CODE]) {
    case NOTE_PERF_REFUSED:
        sentence = finding_perf_refused(error, text);
        findings_add(findings, FINDING_SLOW_CLOCK,
                     "%s sampled at the kernel's tick rate, since %s.",
                     profile->cpu.perf_samples ? "Some threads were" : "The program was", sentence);
        break;
    case NOTE_TIMER_REFUSED:
        findings_add(findings, FINDING_NO_TIMER,
                     "Some threads were not sampled: no CPU timer could be made (%s).",
                     strerror(error));
        break;
    case NOTE_MISPLACED_OPTION:
        findings_add(findings, FINDING_MISPLACED_OPTION, SENTENCE_MISPLACED_OPTION ".", text);
        break;
    case NOTE_NOT_LOADABLE:
        findings_add(findings, FINDING_NOT_LOADABLE, "%s.", text);
        break;
    case NOTE_SAMPLER:
        findings_add(findings, FINDING_SAMPLER, "%s.", text);
        break;
    case NOTE_CUDA_UNAVAILABLE:
        findings_add(findings, FINDING_NO_CUDA, "CUDA was used but not recorded: %s", text);
        break;
    case NOTE_OPENCL_UNAVAILABLE:
        findings_add(findings, FINDING_NO_OPENCL, "OpenCL was used but not recorded: %s", text);
        break;
    case NOTE_JAVA_UNAVAILABLE:
        findings_add(findings, FINDING_NO_JAVA, "Java frames or the names of tests are missing: %s",
                     text);
        break;
    case NOTE_PYTHON_UNAVAILABLE:
        findings_add(
            findings, FINDING_NO_PYTHON,
            "Stacks have no Python frames: this is %s. Stackfall reads those of the usual builds "
            "of CPython 3.9 to 3.14.",
            text);
        break;
    case NOTE_PYTHON_POOL:
        if (profile->heap.is_followed)
            findings_add(
                findings, FINDING_PYTHON_POOL,
                "Python keeps objects of up to 512 bytes in a pool that is not on the heap, so "
                "they are not shown. Set PYTHONMALLOC=malloc to see each.");
        break;
    case NOTE_HEAP_UNAVAILABLE:
        findings_add(findings, FINDING_NO_HEAP, "The heap was not recorded: %s.", text);
        break;
    default:
        explain_cuda_note(findings, profile, note);
    }
}

static void explain_sandboxes(struct findings *findings, const struct profile *profile)
{
    size_t count = 0;
    uint32_t pid = 0;
    VECTOR_EACH(process, &profile->processes.all) {
        if (process->selected && process->image->header.stop == STOP_SANDBOX && !count++)
            pid = process->image->header.pid;
    }
    if (!count)
        return;
    const char *refusal = NULL;
    VECTOR_EACH(note, &findings->notes)
        if (note->fields[NOTE_CODE] == NOTE_HANDOVER && note->fields[NOTE_TEXT])
            refusal = recording_text(profile->recording, note->fields[NOTE_TEXT]);
    AUTO_FREE char *others = alloc_printf(" and %zu more", count - 1);
    AUTO_FREE char *rest =
        refusal ? alloc_printf("Nothing later is recorded: from outside, Stackfall %s.", refusal)
        : findings_have_note(findings, NOTE_HANDOVER)
            ? alloc_printf("From there on, CPU time was sampled from outside; allocations, GPU "
                           "work and a crash's stack are not recorded.")
            : alloc_printf("Nothing later is recorded.");
    findings_add(findings, FINDING_SANDBOX,
                 "Process %u%s entered a seccomp sandbox that forbids the system calls of "
                 "Stackfall's agent, so the agent stopped there. %s",
                 pid, count > 1 ? others : "", rest);
}

void findings_explain_notes(struct findings *findings, const struct profile *profile)
{
    explain_sandboxes(findings, profile);
    VECTOR_EACH(note, &findings->notes)
        explain_note(findings, profile, note);
}
