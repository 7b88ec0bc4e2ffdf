/* The CPU summary, and the tables of processes, threads and functions. */
#include "base/text.h"
#include "views/text/sections.h"

#define MOST_PROCESSES 8
#define MOST_THREADS 8
#define MOST_FUNCTIONS 20
#define LEAST_FUNCTION_PER_MILLE 5
#define NOTABLE_SYSTEM_PERCENT 2

static bool system_time_is_notable(const struct cpu_profile *cpu)
{
    return cpu->system_ns > cpu_total_ns(cpu) / 100 * NOTABLE_SYSTEM_PERCENT;
}

/* The caller frees the result. */
static char *describe(const struct profile *profile, const struct function_cost *cost)
{
    const char *name = frames_function(&profile->frames, cost->function)->name;
    return cost->inlined_in
               ? alloc_printf("%s, inlined in %s", name,
                              frames_function(&profile->frames, cost->inlined_in)->name)
               : alloc_printf("%s", name);
}

static void print_hottest(const struct page *page, const struct profile *profile)
{
    const struct cpu_profile *cpu = &profile->cpu;
    VECTOR_EACH(cost, &cpu->tree.functions) {
        const struct function *function = frames_function(&profile->frames, cost->function);
        if (!function->module && !cost->file)
            continue;
        AUTO_FREE char *whole = describe(profile, cost);
        AUTO_FREE char *name = text_fit(whole, page->width * 2 / 3);
        AUTO_FREE char *location = frame_location(cost->file, cost->line, function->module);
        if (cost->self)
            page_paragraph(page, STYLE_BOLD, "", "Hottest: %s (%s), %s of CPU time", name, location,
                           figure_share(cost->self, cpu_total_ns(cpu)).text);
        return;
    }
}

void text_cpu_summary(const struct page *page, struct profile *profile)
{
    const struct cpu_profile *cpu = &profile->cpu;
    if (!cpu->samples)
        return;
    AUTO_FREE char *system =
        alloc_printf(", %s%s of it in the kernel", cpu_unsampled_ns(cpu) ? "at least " : "",
                     figure_share(cpu->system_ns, cpu_total_ns(cpu)).text);
    page_gap(page);
    print_hottest(page, profile);
    page_paragraph(page, STYLE_PLAIN, "CPU: ", "%s%s; %s of stacks complete",
                   figure_time(cpu_total_ns(cpu)).text, system_time_is_notable(cpu) ? system : "",
                   figure_share(cpu->by_truncation[TRUNCATION_NONE], cpu->samples).text);
    page_paragraph(page, STYLE_DIM, "     ", "%s samples at %.0f Hz (%s asked) from the %s",
                   figure_count(cpu->samples).text, cpu_rate(cpu),
                   figure_count(cpu_requested_hz(cpu)).text, cpu_source(cpu));
}

static void print_heading(const struct page *page, const char *what, size_t shown, size_t all)
{
    page_gap(page);
    if (shown < all)
        page_paragraph(page, STYLE_BOLD, "", "%s (%zu of %s)", what, shown, figure_count(all).text);
    else
        page_paragraph(page, STYLE_BOLD, "", "%s", what);
}

static uint64_t process_ns(const struct process *process)
{
    return process->sampled_ns + process->unsampled_ns;
}

static int compare_processes(const void *left, const void *right)
{
    const struct process *a = *(const struct process *const *)left;
    const struct process *b = *(const struct process *const *)right;
    return process_ns(a) != process_ns(b) ? COMPARE(process_ns(b), process_ns(a)) : COMPARE(a, b);
}

static void print_processes(const struct page *page, const struct profile *profile)
{
    static const struct column columns[] = {{.heading = "cpu"},
                                            {.heading = "time"},
                                            {.heading = "pid"},
                                            {.heading = "ending"},
                                            {.heading = "command", .is_text = true}};
    VECTOR(const struct process *) order = {0};
    /* Skip an image that has no samples and was replaced by exec. */
    VECTOR_EACH(process, &profile->processes.all)
        if (process->selected && (process->samples || !process->replaced))
            *VECTOR_ADD(&order) = process;
    VECTOR_SORT(&order, compare_processes);
    if (order.count > GREATER(profile->ranks.all.count, 1)) {
        size_t shown = LESSER(order.count, MOST_PROCESSES);
        uint64_t all = 0;
        VECTOR_EACH(process, &order)
            all += process_ns(*process);
        struct table table = TABLE_OF(columns);
        for (size_t i = 0; i < shown; i++) {
            const struct process *process = order.items[i];
            table_cell(&table, "%s", figure_share(process_ns(process), all).text);
            table_cell(&table, "%s", figure_time(process_ns(process)).text);
            table_cell(&table, "%u", process->image->header.pid);
            table_cell(&table, "%s", text_ending_word(process).text);
            table_cell(&table, "%s", process->command);
        }
        print_heading(page, "Processes", shown, order.count);
        table_finish(&table, page);
    }
    VECTOR_FREE(&order);
}

static void print_threads(const struct page *page, const struct profile *profile)
{
    static const struct column columns[] = {{.heading = "cpu"},
                                            {.heading = "time"},
                                            {.heading = "pid"},
                                            {.heading = "thread"},
                                            {.heading = "name", .is_text = true}};
    const struct cpu_profile *cpu = &profile->cpu;
    size_t busy_processes = 0;
    VECTOR_EACH(process, &profile->processes.all)
        busy_processes += process->samples > 0;
    if (cpu->threads.count <= busy_processes)
        return;
    size_t shown = LESSER(cpu->threads.count, MOST_THREADS);
    struct table table = TABLE_OF(columns);
    for (const struct thread_time *time = cpu->threads.items; time < cpu->threads.items + shown;
         time++) {
        const struct recorded_thread *thread = &profile->recording->threads.items[time->thread];
        table_cell(&table, "%s", figure_share(time->ns, cpu_total_ns(cpu)).text);
        table_cell(&table, "%s", figure_time(time->ns).text);
        table_cell(&table, "%u", profile->recording->images.items[thread->image].header.pid);
        table_cell(&table, "%u", thread->id);
        table_cell(&table, "%s", recording_text(profile->recording, thread->name));
    }
    print_heading(page, "Threads", shown, cpu->threads.count);
    table_finish(&table, page);
}

static void print_functions(const struct page *page, const struct profile *profile)
{
    static const struct column columns[] = {
        {.heading = "self"},
        {.heading = "time", .is_optional = true},
        {.heading = "kernel", .is_optional = true},
        {.heading = "total"},
        {.heading = "function", .is_text = true},
        {.heading = "hottest line", .is_text = true, .is_dim = true},
    };
    const struct cpu_profile *cpu = &profile->cpu;
    uint64_t all = cpu_total_ns(cpu);
    struct table table = TABLE_OF(columns);
    size_t shown = 0;
    size_t with_self = 0;
    VECTOR_EACH(cost, &cpu->tree.functions) {
        with_self += cost->self > 0;
        if (shown == MOST_FUNCTIONS || !cost->self ||
            (shown && cost->self < all / 1000 * LEAST_FUNCTION_PER_MILLE))
            continue;
        const struct function *function = frames_function(&profile->frames, cost->function);
        uint64_t system = cpu->function_system_ns.items[cost->function];
        AUTO_FREE char *location = frame_location(cost->file, cost->line, function->module);
        table_cell(&table, "%s", figure_share(cost->self, all).text);
        table_cell(&table, "%s", figure_time(cost->self).text);
        table_cell(&table, "%s",
                   system && system_time_is_notable(cpu) ? figure_share(system, all).text : "");
        table_cell(&table, "%s", figure_share(cost->total, all).text);
        AUTO_FREE char *name = describe(profile, cost);
        table_cell(&table, "%s", name);
        table_cell(&table, "%s", location);
        shown++;
    }
    print_heading(page, "Hot functions", shown, with_self);
    table_finish(&table, page);
}

void text_cpu_tables(const struct page *page, struct profile *profile)
{
    print_processes(page, profile);
    if (!profile->cpu.samples)
        return;
    print_threads(page, profile);
    print_functions(page, profile);
}
