/* A GPU kernel's fault, and the work that was still in flight when the process ended. */
#include "base/text.h"
#include "model/api_errors.h"
#include "views/text/sections.h"

#define MOST_STREAMS 8
#define MOST_PROCESSES 4
#define MOST_BRIEF_ENTRIES 3

char *text_stream(const struct profile *profile, uint32_t image, uint64_t stream)
{
    uint32_t label = gpu_devices_label(&profile->gpu.devices, image, LABEL_QUEUE, stream);
    return alloc_printf("%llu%s%s%s", (unsigned long long)stream, label ? " (" : "",
                        recording_text(profile->recording, label), label ? ")" : "");
}

char *text_unfinished_name(struct profile *profile, const struct unfinished_launch *first)
{
    if (!first->launch.name)
        return alloc_printf("%s of %s", first->is_doubtful ? "perhaps the rest" : "the work",
                            recording_text(profile->recording, first->launch.api));
    AUTO_FREE char *whole = gpu_name(profile->recording, first->launch.name);
    return alloc_printf("%s", frames_shorten(&profile->frames, whole));
}

static void print_launch(const struct page *page, struct profile *profile,
                         const struct unfinished_launch *first)
{
    const struct gpu_launch *launch = &first->launch;
    const char *api = recording_text(profile->recording, launch->api);
    AUTO_FREE char *name = text_unfinished_name(profile, first);
    AUTO_FREE char *stream = text_stream(profile, first->image, launch->queue - 1);
    AUTO_FREE char *behind =
        alloc_printf(", with %s more behind it", figure_count(first->behind).text);
    AUTO_FREE char *site = site_name(&profile->frames, launch->stack, api, SITE_WITH_FUNCTION);
    page_paragraph(page, STYLE_PLAIN, page->is_brief ? "  " : "",
                   "%s%s%s%s%s, launched after %s from%s%s", launch->queue ? "Stream " : "",
                   launch->queue ? stream : "", launch->queue ? ": " : "", name,
                   first->behind ? behind : "", figure_time(launch->time_ns).text,
                   page->is_brief ? " " : "", page->is_brief ? site : "");
    if (!page->is_brief)
        text_stack_from_site(page, profile, launch->stack);
}

static void print_heading(const struct page *page, struct profile *profile, uint32_t image,
                          size_t streams)
{
    const struct gpu_fault *fault = gpu_unfinished_fault(&profile->gpu.unfinished, image);
    AUTO_FREE char *where = text_whereabouts(profile, image, 0);
    page_gap(page);
    if (fault) {
        const char *api = recording_text(profile->recording, fault->name);
        AUTO_FREE char *error = api_error_name(DOMAIN_CUDA, api, fault->error);
        AUTO_FREE char *site = site_name(&profile->frames, fault->stack, api, SITE_LINE);
        page_paragraph(page, STYLE_BAD, "", "A kernel faulted%s: %s, first returned by %s%s%s.%s",
                       where, error, api, *site ? " at " : "", site,
                       streams > 1 ? " It is one of these, the first unfinished of each stream."
                       : streams   ? " It is the first that did not finish."
                                   : "");
    } else {
        page_paragraph(page, STYLE_BOLD, "", "In flight %s%s",
                       profile->recording->images.items[image].live ? "now" : "at the end", where);
    }
}

/* Returns whether anything was printed. */
static bool print_image(const struct page *page, struct profile *profile, uint32_t image)
{
    const struct gpu_unfinished *unfinished = &profile->gpu.unfinished;
    const struct process *process = &profile->processes.all.items[image];
    const struct recorded_thread *threads = profile->recording->threads.items;
    bool faulted = gpu_unfinished_fault(unfinished, image);
    if (!faulted && !process_was_cut_off(process))
        return false;
    size_t streams = 0;
    size_t calls = 0;
    VECTOR_EACH(first, &unfinished->launches)
        streams += first->image == image;
    VECTOR_EACH(call, &unfinished->calls)
        calls += threads[call->thread].image == image;
    if (!faulted && !streams && !calls)
        return false;
    print_heading(page, profile, image, streams);
    size_t shown = 0;
    size_t most = page->is_brief ? MOST_BRIEF_ENTRIES : MOST_STREAMS;
    VECTOR_EACH(first, &unfinished->launches)
        if (first->image == image && shown++ < most)
            print_launch(page, profile, first);
    page_remainder(page, streams, most, "--json");
    shown = 0;
    VECTOR_EACH(call, &unfinished->calls) {
        if (threads[call->thread].image != image || shown++ >= most)
            continue;
        const char *api = recording_text(profile->recording, call->name);
        AUTO_FREE char *site = site_name(&profile->frames, call->stack, api, SITE_WITH_FUNCTION);
        page_paragraph(page, STYLE_PLAIN, page->is_brief ? "  " : "",
                       "Thread %u: in %s, called after %s%s%s", threads[call->thread].id, api,
                       figure_time(call->start_ns).text, *site ? " from " : "", site);
    }
    page_remainder(page, calls, most, "--json");
    if (streams && !faulted && (process->ending != ENDING_SIGNAL || !process->crash.number))
        page_paragraph(page, STYLE_DIM, "",
                       "The GPU reports in launch order, and up to 50 ms late. Work launched after "
                       "the first entry, or in the last 50 ms, may have finished.");
    return true;
}

void text_gpu_unfinished(const struct page *page, struct profile *profile)
{
    const struct gpu_unfinished *unfinished = &profile->gpu.unfinished;
    if (page->is_brief && unfinished->faults.count) {
        print_image(page, profile, unfinished->faults.items->image);
        return;
    }
    size_t shown = 0;
    for (uint32_t image = 0;
         image < profile->processes.all.count && shown < (page->is_brief ? 1 : MOST_PROCESSES);
         image++)
        shown += print_image(page, profile, image);
}
