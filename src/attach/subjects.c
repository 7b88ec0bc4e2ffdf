#include "attach/subjects.h"

#include "attach/arch/arch.h"

#define MAX_COMMAND 2048
/* Each journal keeps a chunk in memory. */
#define FEW_JOURNALS 8
#define SMALL_CHUNK 8192

static void copy_name(char to[PROC_NAME_SIZE], const char *from)
{
    struct builder name = builder_over(to, PROC_NAME_SIZE);
    builder_add(&name, from);
}

struct subject *subjects_find(const struct attachment *attachment, int pid)
{
    uint32_t number = map_get(&attachment->subject_index, (uint64_t)pid, 0);
    return number ? attachment->subjects.items[number - 1] : NULL;
}

static struct subject *add(struct attachment *attachment, int pid, uint64_t start_ns)
{
    struct subject *subject = subjects_find(attachment, pid);
    if (subject)
        subjects_remove(attachment, subject, ENDING_UNSEEN);
    subject = alloc_zeroed(1, sizeof *subject);
    subject->pid = pid;
    subject->start_ns = start_ns ? start_ns : attachment->start_ns;
    *VECTOR_ADD(&attachment->subjects) = subject;
    map_intern(&attachment->subject_index, (uint64_t)pid, 0, attachment->subjects.count);
    return subject;
}

struct subject *subjects_add(struct attachment *attachment, int pid, uint64_t start_ns)
{
    struct subject *subject = add(attachment, pid, start_ns);
    struct proc_stat stat = {.name = "kernel", .is_kernel = true};
    if (pid != NOBODY && !proc_read_stat(pid, 0, NULL, &stat))
        return subject;
    copy_name(subject->name, stat.name);
    subject->parent = stat.parent;
    subject->birth = stat.birth;
    subject->is_kernel = stat.is_kernel;
    subject->layout = stat.layout;
    if (!start_ns && pid != NOBODY && proc_cpu_time(pid, &subject->cpu_ns)) {
        subject->polled_ns = subject->start_cpu_ns = subject->cpu_ns;
        subject->reaped_ns = stat.reaped_ns;
        subject->earlier_ns = subject->cpu_ns + subject->reaped_ns;
    }
    return subject;
}

struct subject *subjects_add_child(struct attachment *attachment, struct subject *parent, int pid,
                                   uint64_t time_ns)
{
    struct subject *child = add(attachment, pid, time_ns);
    subject_read_command(parent);
    copy_name(child->name, parent->name);
    child->parent = parent->pid;
    child->is_kernel = parent->is_kernel;
    child->is_forked = true;
    child->layout = parent->layout;
    if (parent->command) {
        child->command_size = parent->command_size;
        child->command =
            memcpy(alloc_zeroed(child->command_size, 1), parent->command, child->command_size);
    }
    space_copy(&child->space, &parent->space);
    return child;
}

void subject_read_command(struct subject *subject)
{
    if (subject->command || subject->is_kernel)
        return;
    char text[MAX_COMMAND];
    size_t size = proc_read(subject->pid, 0, "cmdline", NULL, text, sizeof text);
    if (size == sizeof text - 1)
        memset(text + size - 3, '.', 3);
    while (size && !text[size - 1])
        size--;
    /* By now it may be a later image's. */
    struct proc_stat stat;
    if (!size || !proc_read_stat(subject->pid, 0, NULL, &stat) ||
        !text_equals(stat.name, subject->name))
        return;
    subject->birth = stat.birth;
    subject->command = memcpy(alloc_zeroed(size, 1), text, size);
    subject->command_size = size;
}

static void declare_image(struct subject *subject)
{
    subject_read_command(subject);
    AUTO_FREE char *name = alloc_printf(subject->is_kernel ? "[%s]" : "%s", subject->name);
    journal_declare_image(&subject->writer, subject->command ? subject->command : name,
                          subject->command ? subject->command_size : strlen(name), NULL);
}

static void open_journal(struct attachment *attachment, struct subject *subject)
{
    const struct unwind_arch *arch = subject->space.arch ? subject->space.arch : arch_unwinders[0];
    struct journal_origin origin = {
        .flags = subject->is_forked ? JOURNAL_FORKED : 0,
        .machine = arch->elf_machine,
        .period_ns = attachment->options.period_ns,
        .page_size = (size_t)getpagesize(),
        .launcher = attachment->launcher,
        .subject =
            &(struct journal_subject){attachment->kind, (uint32_t)subject->pid,
                                      (uint32_t)subject->parent, arch->word_size, subject->birth,
                                      subject->start_ns, subject->start_cpu_ns},
    };
    subject->journal = alloc_zeroed(1, sizeof *subject->journal);
    attachment->open_journals++;
    journal_writer_init(&subject->writer, subject->journal);
    if (journal_create(subject->journal, attachment->directory, &origin) == 0)
        declare_image(subject);
}

struct journal_writer *subject_writer(struct attachment *attachment, struct subject *subject)
{
    if (!subject->journal)
        open_journal(attachment, subject);
    struct journal *journal = subject->journal;
    if (journal->header && journal_stopped(journal))
        attachment->launcher->stop = journal->header->stop;
    if (!journal->header || attachment->launcher->stop)
        return NULL;
    journal->largest_chunk =
        attachment->open_journals > FEW_JOURNALS ? SMALL_CHUNK : JOURNAL_MAX_CHUNK;
    if (attachment->options.scope == ATTACH_HANDED_OVER
            ? subject->is_named && !subject->image
            : subject->space.has_agent && attachment->options.scope == ATTACH_CHILD)
        journal->header->flags |= JOURNAL_BESIDE_AGENT;
    return &subject->writer;
}

static void rank(struct attach_summary *summary, const struct subject *subject)
{
    struct busy_process moving = {.pid = subject->pid, .ns = subject->sampled_ns};
    copy_name(moving.name, subject->name);
    for (struct busy_process *place = summary->busiest; place < summary->busiest + ATTACH_BUSIEST;
         place++) {
        if (moving.ns <= place->ns)
            continue;
        struct busy_process lesser = *place;
        *place = moving;
        moving = lesser;
    }
}

/* Of the whole system, only what has used CPU time is of interest. Where an agent may be at work,
 * only a known image without one needs a journal for its own sake. */
static bool deserves_journal(const struct attachment *attachment, const struct subject *subject)
{
    if (attachment_has_all(attachment) || subject->is_bystander)
        return false;
    if (subject->is_named && !subject->image && attachment->options.child_lacks_agent)
        return true;
    return attachment->options.scope == ATTACH_PROCESSES ||
           (subject->space.is_current && !subject->space.has_agent && !subject->awaits_first_exec);
}

static void end_image(struct attachment *attachment, struct subject *subject,
                      enum journal_ending ending, uint64_t time_ns)
{
    if (subject->journal || deserves_journal(attachment, subject))
        subject_writer(attachment, subject);
    struct journal_header *header = subject->journal ? subject->journal->header : NULL;
    if (header) {
        /* Beside an agent, the time of the last sample tells which of its images this was. */
        if (!(header->flags & JOURNAL_BESIDE_AGENT) || !header->end_ns)
            header->end_ns = time_ns;
        header->end_cpu_ns = attachment->counts_time ? subject->cpu_ns : 0;
        __atomic_store_n(&header->ending, ending, __ATOMIC_RELEASE);
        if (subject->writer.chunk)
            journal_return_chunk(subject->journal, subject->writer.chunk);
        journal_close(subject->journal);
    }
    attachment->open_journals -= subject->journal != NULL;
    rank(&attachment->summary, subject);
    free(subject->journal);
    subject->journal = NULL;
    subject->sampled_ns = 0;
    subject->writing_for = 0;
    while (subject->tasks.count)
        subject_remove_task(subject, subject->tasks.items[0].id);
}

void subject_exec(struct attachment *attachment, struct subject *subject, const char *name,
                  uint64_t time_ns)
{
    if (!subject->awaits_first_exec) {
        end_image(attachment, subject, ENDING_EXEC, time_ns);
        subject->image++;
        subject->start_ns = time_ns;
        subject->start_cpu_ns = subject->cpu_ns;
    }
    if (!subject->awaits_first_exec || !text_equals(name, subject->name)) {
        free(subject->command);
        subject->command = NULL;
    }
    copy_name(subject->name, name);
    subject->awaits_first_exec = subject->is_forked = subject->is_kernel = false;
    subject->is_refused = subject->is_abi_known = false;
    subject->layout = 0;
    space_clear(&subject->space);
}

bool subject_has_execed(struct subject *subject, const struct proc_stat *stat)
{
    if (!subject->layout)
        subject->layout = stat->layout;
    return stat->layout != subject->layout;
}

/* The last item takes the place of the one that goes. */
static size_t unlist(struct map *index, int id, int last_id)
{
    uint32_t number = map_remove(index, (uint64_t)id, 0);
    if (map_remove(index, (uint64_t)last_id, 0))
        map_intern(index, (uint64_t)last_id, 0, number);
    return number - 1;
}

void subjects_remove(struct attachment *attachment, struct subject *subject,
                     enum journal_ending ending)
{
    end_image(attachment, subject, ending,
              subject->ended_ns ? subject->ended_ns : attachment->now_ns);
    struct subject *last = attachment->subjects.items[--attachment->subjects.count];
    attachment->subjects.items[unlist(&attachment->subject_index, subject->pid, last->pid)] = last;
    VECTOR_FREE(&subject->tasks);
    map_deinit(&subject->task_index);
    space_deinit(&subject->space);
    free(subject->command);
    free(subject);
}

struct task *subject_find_task(const struct subject *subject, int tid)
{
    uint32_t number = map_get(&subject->task_index, (uint64_t)tid, 0);
    return number ? &subject->tasks.items[number - 1] : NULL;
}

struct task *subject_task(struct subject *subject, int tid)
{
    uint32_t number = map_intern(&subject->task_index, (uint64_t)tid, 0, subject->tasks.count + 1);
    VECTOR_EXTEND(&subject->tasks, number);
    subject->tasks.items[number - 1].id = tid;
    return &subject->tasks.items[number - 1];
}

void subject_remove_task(struct subject *subject, int tid)
{
    struct task *task = subject_find_task(subject, tid);
    if (!task)
        return;
    proc_release(&task->activity_file);
    proc_release(&task->time_file);
    struct task last = subject->tasks.items[--subject->tasks.count];
    subject->tasks.items[unlist(&subject->task_index, tid, last.id)] = last;
}

void subject_name_task(struct subject *subject, struct task *task, const char *name)
{
    if (text_equals(task->name, name))
        return;
    copy_name(task->name, name);
    if (task->id == subject->pid)
        copy_name(subject->name, task->name);
    if (subject->writing_for == task->id)
        subject->writing_for = 0;
}
