/* Declarations shared by the files of the HTML export. web/data.js describes the JSON. */
#pragma once

#include "views/export/exports.h"
#include "views/json/writer.h"
#include "views/tracks.h"

/* The HTML before and after the JSON. tools/embed.py generates both from web/. */
extern const char html_head[];
extern const char html_tail[];

/* A weighted event on the timeline: a sample, an activity or an allocation, or several merged. */
struct mark {
    uint64_t time_ns;
    uint64_t weight;
    uint32_t path;
    uint32_t thread; /* never 0: an event of no thread gets one of its image's with the ID 0 */
};

struct marks {
    VECTOR(struct mark) all;
    VECTOR(uint64_t) carried; /* by thread: dropped weight, to be added to its next mark */
    uint64_t quantum;         /* marks lighter than this are thinned out */
    uint64_t seen;
    uint64_t random;
};

struct slice {
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t busy_ns;
    uint64_t launch_ns;
    uint64_t count; /* above 1 if merged; name, path and launch are then the longest part's */
    uint64_t longest_ns;
    uint32_t track;
    uint32_t name;
    uint32_t path;
    uint32_t launcher; /* the thread that launched an activity, or 0 */
    bool has_failed;
    bool is_unfinished;
};

struct level_point {
    uint64_t time_ns;
    uint64_t bytes;
    uint32_t image;
    enum resource resource;
};

typedef VECTOR(uint32_t) id_table;

/* The subset of `paths` that is written into the page. */
struct selection {
    VECTOR(struct path) all; /* entry 0 stands for none */
    id_table of_path;
    id_table frames; /* the frames that the selected paths use, from entry 1 */
    size_t merged;   /* how many weighted paths were shortened */
};

struct html {
    const struct export_request *request;
    struct profile *profile;
    struct json json;
    unsigned coarseness; /* each step halves the page's size limits */
    size_t source_files; /* how many files have source lines in the page */
    struct paths paths;
    struct tracks tracks;
    load_list loads[2 * METRICS];   /* by metric; then the same for the baseline */
    VECTOR(uint64_t) process_loads; /* by image and metric */
    struct marks marks[METRICS];
    VECTOR(struct slice) slices;
    VECTOR(size_t) last_slices; /* by track: 1 + its last slice's index, or 0 */
    uint64_t seen_slices;
    uint64_t lost_slices; /* dropped, on tracks beyond MOST_TRACKS */
    uint64_t resolution_ns;
    VECTOR(struct level_point) levels;
    struct map kernel_names; /* short names by whole ones, as strings */
    struct map waiting_rows; /* by a thread's life, and whether it is for ready time */
    struct map leaking;      /* the set of (image, path) pairs that have a leak */
    struct selection selection;
};

#define MOST_TRACKS 2000
#define MOST_TABLE_ROWS 2000

static inline size_t html_allowance(const struct html *html, size_t most)
{
    return GREATER(most >> html->coarseness, 16);
}

/* events.c */
bool html_gather(struct html *html, struct error *error);
void html_fit_events(struct html *html);
void html_write_timeline(struct html *html);
void html_write_marks(struct html *html, enum metric_id metric);

/* stacks.c. Create every path that will be written before calling html_select_paths(). */
void html_select_paths(struct html *html, uint32_t paths_of_tables);
void html_write_stacks(struct html *html);
void html_write_name(struct html *html, const char *key, const char *name);

/* Until the paths have been selected, all are written as 0. */
static inline void html_write_path(struct html *html, const char *key, uint32_t path)
{
    const id_table *selected = &html->selection.of_path;
    json_integer(&html->json, key, path < selected->count ? selected->items[path] : 0);
}

/* baseline.c: the old side of a comparison. */
void html_weigh_baseline(struct html *html);
void html_write_changes(struct html *html, const struct function *function);

/* processes.c */
void html_write_processes(struct html *html);

/* tables.c */
void html_write_tables(struct html *html);

/* Writes "path", and "depth": the number of frames from the root to the site. */
void html_write_site(struct html *html, uint32_t path, uint32_t stack, const char *api);

/* summary.c */
void html_write_summary(struct html *html);
void html_write_merges(struct html *html);

/* sources.c: adds the source around `lines` to the open JSON object for `file`. `*room` is the
 * number of bytes left for source in the page. */
void html_write_source(struct html *html, const char *file, const char *function, id_table *lines,
                       size_t *room);
