/* The page's processes and threads: what each used, and what each is called. */
#include "views/html/parts.h"
#include "views/text/sections.h"

#define MOST_PROCESSES 20000

struct busy_process {
    uint32_t image;
    uint64_t ns;
};

DEFINE_ORDER(compare_processes, struct busy_process, DOWN(ns) ?: UP(image))

static uint64_t load_of(const struct html *html, uint32_t image, enum metric_id metric)
{
    return metric == METRIC_CPU ? process_cpu_ns(&html->profile->processes.all.items[image])
                                : html->process_loads.items[(size_t)image * METRICS + metric];
}

static void write_process(struct html *html, uint32_t image)
{
    struct json *json = &html->json;
    const struct process *process = &html->profile->processes.all.items[image];
    AUTO_FREE char *name = roots_name(html->profile, ROOT_PROCESS, image, 0);
    json_begin_object(json, NULL);
    json_integer(json, "image", image);
    html_write_name(html, "name", name);
    html_write_name(html, "program", process->program);
    html_write_name(html, "command", process->command);
    json_string(json, "ending", text_ending_word(process).text);
    json_begin_array(json, "loads");
    METRICS_EACH(metric)
        json_integer(json, NULL, load_of(html, image, metric));
    json_end_array(json);
    json_end_object(json);
}

/* Only the threads that have marks or tracks. */
static void write_threads(struct html *html)
{
    const struct recording *recording = html->profile->recording;
    AUTO_FREE bool *is_used = alloc_zeroed(recording->threads.count, sizeof *is_used);
    METRICS_EACH(metric)
        VECTOR_EACH(mark, &html->marks[metric].all)
            is_used[mark->thread] = true;
    for (size_t i = 0; i < LESSER(html->tracks.all.count, MOST_TRACKS); i++)
        is_used[html->tracks.all.items[i].thread] = true;
    json_begin_object(&html->json, "threads");
    for (uint32_t thread = 1; thread < recording->threads.count; thread++) {
        if (!is_used[thread])
            continue;
        uint32_t image = recording->threads.items[thread].image;
        AUTO_FREE char *key = alloc_printf("%u", thread);
        AUTO_FREE char *name = roots_name(html->profile, ROOT_THREAD, image, thread);
        json_begin_object(&html->json, key);
        json_integer(&html->json, "image", image);
        html_write_name(html, "name", name);
        json_end_object(&html->json);
    }
    json_end_object(&html->json);
}

void html_write_processes(struct html *html)
{
    const struct processes *processes = &html->profile->processes;
    VECTOR(struct busy_process) order = {0};
    for (uint32_t image = 0; image < processes->all.count; image++) {
        const struct process *process = &processes->all.items[image];
        bool has_load = false;
        METRICS_EACH(metric)
            has_load |= metric == METRIC_CPU ? process->samples : load_of(html, image, metric);
        if (process->selected && (has_load || !process->replaced))
            *VECTOR_ADD(&order) = (struct busy_process){image, process_cpu_ns(process)};
    }
    VECTOR_SORT(&order, compare_processes);
    json_begin_array(&html->json, "processes");
    for (size_t i = 0; i < LESSER(order.count, html_allowance(html, MOST_PROCESSES)); i++)
        write_process(html, order.items[i].image);
    json_end_array(&html->json);
    json_integer(&html->json, "processCount", order.count);
    VECTOR_FREE(&order);
    write_threads(html);
}
