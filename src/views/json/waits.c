/* The report's "wait" and "hangs", and `stackfall stacks --json`. */
#include "views/json/parts.h"
#include "views/views.h"

#define STACKS_VERSION 1

static void write_stack(struct json *json, struct profile *profile, uint32_t stack)
{
    frame_list list = {0};
    frames_of_stack(&profile->frames, stack, false, &list);
    json_stack(json, "stack", &profile->frames, &list);
}

static void write_life(struct json *json, const struct profile *profile, const struct life *life)
{
    json_integer(json, "pid", life->pid);
    json_integer(json, "thread", life->tid);
    json_string(json, "name",
                recording_text(profile->recording,
                               life->thread ? profile->recording->threads.items[life->thread].name
                                            : life->name));
}

static void write_link(struct json *json, struct profile *profile, const struct wait_link *link)
{
    write_life(json, profile, link->life);
    json_string(json, "state", wait_kinds[link->kind].name);
    json_text(json, profile, "object", link->object);
    write_stack(json, profile, link->stack);
}

static void write_kinds(struct json *json, const uint64_t by_kind[STATE_KINDS])
{
    json_begin_row(json, "kinds");
    WAIT_KINDS_EACH(kind)
    json_seconds(json, wait_kinds[kind].name, by_kind[kind]);
    json_end_object(json);
}

static void write_thread(struct json *json, const struct profile *profile,
                         const struct thread_waits *thread)
{
    write_life(json, profile, thread->life);
    json_seconds(json, "life_seconds", thread->life_ns);
    json_seconds(json, "seconds", thread->ns);
    write_kinds(json, thread->by_kind);
}

static void write_cause(struct json *json, struct profile *profile, const struct wait_cause *cause)
{
    json_seconds(json, "seconds", cause->ns);
    json_boolean(json, "for_work", cause->is_for_work);
    write_link(json, profile, &cause->wait);
    if (!cause->behind.life) {
        json_null(json, "behind");
        return;
    }
    json_begin_object(json, "behind");
    json_seconds(json, "seconds", cause->behind_ns);
    write_link(json, profile, &cause->behind);
    json_end_object(json);
}

static void write_functions(struct json *json, struct profile *profile)
{
    struct call_tree tree;
    call_tree_init(&tree, &profile->frames);
    VECTOR_EACH(total, &profile->waits.totals)
        call_tree_add(&tree, paths_of_wait(&tree.paths, total->stack, total->kind), total->ns);
    call_tree_finish(&tree);
    json_begin_array(json, "functions");
    VECTOR_EACH(cost, &tree.functions) {
        json_begin_row(json, NULL);
        json_place(json, frames_function(&profile->frames, cost->function), cost->file, cost->line);
        json_seconds(json, "total_seconds", cost->total);
        json_end_object(json);
    }
    json_end_array(json);
    call_tree_deinit(&tree);
}

static void write_stand(struct json *json, struct profile *profile,
                        const struct standing_thread *thread)
{
    uint32_t awaited = thread->awaited ? thread->awaited->tid : thread->link.holder;
    json_integer_or_null(json, "waits_for", awaited, awaited);
    json_seconds_or_null(json, "seconds", thread->link.kind >= WAIT_LOCK, thread->ns);
    write_link(json, profile, &thread->link);
}

static void write_hang(struct json *json, struct profile *profile, const struct hang *hang)
{
    json_string(json, "kind", hang->kind == HANG_DEADLOCK ? "deadlock" : "stall");
    json_seconds(json, "seconds", hang->ns);
    json_begin_array(json, "absent_ranks");
    VECTOR_EACH(absent, &profile->waits.hangs.absence.ranks)
        json_integer(json, NULL, absent->rank);
    json_end_array(json);
    JSON_OBJECTS(json, "threads", &hang->threads, write_stand, json, profile);
}

void json_waits(struct json *json, struct profile *profile)
{
    const struct waits *waits = &profile->waits;
    uint64_t period_ns = profile_period_ns(profile);
    json_begin_object(json, "wait");
    json_boolean(json, "recorded", waits->is_recorded);
    json_seconds(json, "seconds", waits->total_ns);
    json_integer(json, "samples", (waits->with_stack_ns + period_ns / 2) / period_ns);
    json_integer(json, "complete", (waits->complete_ns + period_ns / 2) / period_ns);
    write_kinds(json, waits->by_kind);
    JSON_OBJECTS(json, "threads", &waits->threads, write_thread, json, profile);
    write_functions(json, profile);
    json_begin_object(json, "path");
    json_seconds(json, "seconds", waits->path.wall_ns);
    json_seconds(json, "running_seconds", waits->path.running_ns);
    json_seconds(json, "work_seconds", waits->path.work_ns);
    write_kinds(json, waits->path.by_kind);
    JSON_OBJECTS(json, "causes", &waits->path.causes, write_cause, json, profile);
    json_end_object(json);
    json_end_object(json);
    JSON_OBJECTS(json, "hangs", &waits->hangs.all, write_hang, json, profile);
}

static bool concerns_stacks(const struct note *note)
{
    return note->traits & FOR_STACKS;
}

void view_stacks_json(struct profile *profile, FILE *out)
{
    struct json json = {.out = out};
    standing_list list = {0};
    hangs_list_last_threads(profile, &list);
    json_begin_object(&json, NULL);
    json_integer(&json, "version", STACKS_VERSION);
    json_notes(&json, profile, concerns_stacks);
    JSON_OBJECTS(&json, "threads", &list, write_stand, &json, profile);
    json_end_object(&json);
    VECTOR_FREE(&list);
}
