/* A job: how its ranks ended, and how evenly they shared the work. */
#include "base/text.h"
#include "views/text/sections.h"

#define MOST_MISSING_NAMED 8
#define LEAST_FUNCTION_PERCENT 2

static size_t count_hosts(const struct ranks *ranks)
{
    struct string_pool hosts = {0};
    VECTOR_EACH(rank, &ranks->all)
        string_pool_add(&hosts, rank->main->image->header.host);
    size_t count = GREATER(hosts.index.count, 1);
    string_pool_deinit(&hosts);
    return count;
}

static void print_missing(const struct page *page, const struct ranks *ranks)
{
    AUTO_FREE char *list = alloc_printf("%s", "");
    size_t missing = ranks->count - ranks->all.count;
    size_t named = 0;
    for (size_t number = 0, at = 0; named < LESSER(missing, MOST_MISSING_NAMED); number++) {
        if (at < ranks->all.count && ranks->all.items[at].number == number) {
            at++;
            continue;
        }
        AUTO_FREE char *before = list;
        list = alloc_printf("%s%s%zu", before, named++ ? ", " : "", number);
    }
    page_paragraph(page, STYLE_WARNING, "",
                   "Not recorded: %s %s%s. If hosts share no file system, copy all their journals "
                   "into one directory.",
                   missing == 1 ? "rank" : "ranks", list, missing > named ? " and more" : "");
}

static void print_first_death(const struct page *page, struct profile *profile)
{
    const struct ranks *ranks = &profile->ranks;
    const struct rank_profile *first = ranks->died_first;
    const struct rank_profile *next = ranks->died_next;
    bool is_sure = first->failed->ending != ENDING_UNKNOWN;
    bool has_left = first->failed->ending == ENDING_EXIT && !first->failed->ending_value;
    AUTO_FREE char *lead =
        next ? alloc_printf(", %s%s before rank %u", is_sure ? "" : "at most ",
                            figure_time(next->end_ns - first->end_ns).text, next->number)
             : NULL;
    page_paragraph(page, STYLE_BAD, "", "Rank %u %s first%s%s, on %s:", first->number,
                   has_left  ? "left"
                   : is_sure ? "died"
                             : "seems to have died",
                   filter_picks_processes(profile->filter) ? " of those selected" : "",
                   lead ? lead : "", first->failed->image->header.host);
    text_ending(page, profile, first->failed);
    if (ranks->vanished)
        page_paragraph(
            page, STYLE_WARNING, "",
            "Rank %u was killed with no word of when, and may have died up to %s earlier.",
            ranks->vanished->number,
            figure_time(first->end_ns - ranks->vanished->failed->last_event_ns).text);
}

const struct process *text_job_ending(const struct page *page, struct profile *profile)
{
    const struct ranks *ranks = &profile->ranks;
    size_t failed = 0;
    size_t running = 0;
    uint64_t end_ns = 0;
    VECTOR_EACH(rank, &ranks->all) {
        failed += rank->failed != NULL;
        running += rank->main->image->live;
        end_ns = GREATER(end_ns, rank->main->end_ns);
    }
    size_t hosts = count_hosts(ranks);
    AUTO_FREE char *command = command_fit(ranks->all.items->main->command, page->width * 2 / 5);
    AUTO_FREE char *outcome = failed    ? alloc_printf("%zu failed", failed)
                              : running ? alloc_printf("%zu still running", running)
                                        : alloc_printf("none failed");
    page_paragraph(page,
                   failed    ? STYLE_BAD
                   : running ? STYLE_BOLD
                             : STYLE_GOOD,
                   "", "%s ran for %s as %zu %sranks on %zu %s: %s", command,
                   figure_time(end_ns).text, ranks->all.count,
                   filter_picks_processes(profile->filter) ? "selected " : "", hosts,
                   hosts == 1 ? "host" : "hosts", outcome);
    if (ranks->all.count < ranks->count && !filter_picks_processes(profile->filter))
        print_missing(page, ranks);
    if (!failed)
        return NULL;
    print_first_death(page, profile);
    return ranks->died_first->failed;
}

char *text_imbalance(const struct profile *profile, const struct spread *spread)
{
    const struct ranks *ranks = &profile->ranks;
    return alloc_printf("Imbalance: rank %u worked for %s on the %s, %.2f times the mean of %s; "
                        "the least was %s. Even shares would save up to %s.",
                        spread->rank, figure_time(spread->most_ns).text,
                        spread == &ranks->gpu ? "GPU" : "CPU",
                        (double)spread->most_ns / (double)GREATER(spread->mean_ns, 1),
                        figure_time(spread->mean_ns).text, figure_time(spread->least_ns).text,
                        figure_time(spread_excess_ns(spread)).text);
}

static bool stands_out(const struct ranks *ranks, const struct rank_profile *rank)
{
    return rank == ranks->died_first || rank == ranks->vanished ||
           rank->number == ranks->work.rank || rank->number == ranks->gpu.rank;
}

void text_ranks(const struct page *page, struct profile *profile, size_t most)
{
    static const struct column columns[] = {
        {.heading = "rank"},
        {.heading = "work"},
        {.heading = "waiting"},
        {.heading = "gpu"},
        {.heading = "ending"},
        {.heading = "at"},
        {.heading = "pid", .is_optional = true},
        {.heading = "host", .is_text = true, .is_dim = true},
    };
    const struct ranks *ranks = &profile->ranks;
    if (ranks->all.count < 2)
        return;
    struct table table = TABLE_OF(columns);
    size_t shown = 0;
    VECTOR_EACH(rank, &ranks->all) {
        if (shown >= most && !stands_out(ranks, rank))
            continue;
        const struct process *process = rank->failed ? rank->failed : rank->main;
        table_cell(&table, "%u", rank->number);
        table_cell(&table, "%s", figure_time(rank->cpu_ns - rank->waiting_ns).text);
        table_cell(&table, "%s", rank->waiting_ns ? figure_time(rank->waiting_ns).text : "");
        table_cell(&table, "%s", rank->gpu_ns ? figure_time(rank->gpu_ns).text : "");
        table_cell(&table, "%s", text_ending_word(process).text);
        table_cell(&table, "%s", figure_time(rank->end_ns).text);
        table_cell(&table, "%u", process->image->header.pid);
        table_cell(&table, "%s", process->image->header.host);
        shown++;
    }
    table_show(&table, page, ranks->all.count, "Ranks (waiting is CPU time within MPI or NCCL)");
}

void text_uneven_functions(const struct page *page, struct profile *profile, size_t most)
{
    static const struct column columns[] = {{.heading = "most"},
                                            {.heading = "in rank"},
                                            {.heading = "mean"},
                                            {.heading = "least"},
                                            {.heading = "function", .is_text = true}};
    const struct ranks *ranks = &profile->ranks;
    struct table table = TABLE_OF(columns);
    for (size_t i = 0; i < LESSER(ranks->functions.count, most); i++) {
        const struct spread *spread = &ranks->functions.items[i];
        if (!spread_is_notable(spread) ||
            spread_excess_ns(spread) < ranks->work.most_ns / 100 * LEAST_FUNCTION_PERCENT)
            continue;
        table_cell(&table, "%s", figure_time(spread->most_ns).text);
        table_cell(&table, "%u", spread->rank);
        table_cell(&table, "%s", figure_time(spread->mean_ns).text);
        table_cell(&table, "%s", figure_time(spread->least_ns).text);
        table_cell(&table, "%s", frames_short_name(&profile->frames, spread->function));
    }
    table_show(&table, page, 0, "Functions whose own time differs between ranks");
}
