/* Takes out the findings that a suppression matches. */
#include "analysis/profile.h"

/* Collects the strings that a pattern may match: functions, modules, files, lines and the test. */
static void gather_names(struct profile *profile, uint32_t stack, uint32_t test,
                         struct string_pool *names)
{
    frame_list list = {0};
    site_frames(&profile->frames, stack, "", &list);
    VECTOR_EACH(frame, &list) {
        const struct function *function = frames_function(&profile->frames, frame->function);
        AUTO_FREE char *line = frame->file ? alloc_printf("%s:%u", frame->file, frame->line) : NULL;
        string_pool_add(names, function->name);
        string_pool_add(names, function->name + function->class_size);
        string_pool_add(names, function->module);
        string_pool_add(names, frame->file);
        string_pool_add(names, line);
    }
    VECTOR_FREE(&list);
    const struct test *named = &profile->ledger.tests.all.items[test];
    const char *name =
        recording_text(profile->recording, named->name ? named->name : named->class_name);
    const char *parameters = recording_text(profile->recording, named->parameters);
    AUTO_FREE char *with_case = *parameters ? alloc_printf("%s[%s]", name, parameters) : NULL;
    string_pool_add(names, name);
    string_pool_add(names, with_case);
}

static bool matches_any(const struct suppression *rule, const struct string_pool *names)
{
    VECTOR_EACH(name, &names->strings)
        if (suppression_matches(rule, name->text))
            return true;
    return false;
}

static bool is_suppressed(struct profile *profile, bool is_misuse, uint32_t stack, uint32_t test)
{
    const suppression_list *rules = &profile->filter->suppressions;
    struct verdicts *verdicts = &profile->ledger.verdicts;
    struct string_pool names = {0};
    bool suppressed = false;
    if (rules->count)
        gather_names(profile, stack, test, &names);
    for (size_t i = 0; i < rules->count; i++) {
        if (rules->items[i].for_misuse != is_misuse || !matches_any(&rules->items[i], &names))
            continue;
        verdicts->suppression_uses.items[i]++;
        suppressed = true;
    }
    string_pool_deinit(&names);
    verdicts->suppressed += suppressed;
    return suppressed;
}

static bool free_if_suppressed(struct profile *profile, struct leak *leak)
{
    bool suppressed = is_suppressed(profile, false, leak->held.stack, leak->held.test);
    if (suppressed)
        leak_deinit(leak);
    return suppressed;
}

void leaks_suppress(struct profile *profile)
{
    struct verdicts *verdicts = &profile->ledger.verdicts;
    VECTOR_EXTEND(&verdicts->suppression_uses, profile->filter->suppressions.count);
    VECTOR_KEEP(leak, &verdicts->leaks, !free_if_suppressed(profile, leak));
    VECTOR_KEEP(misuse, &verdicts->misuse,
                !is_suppressed(profile, true, misuse->stack, misuse->test));
    VECTOR_KEEP(growth, &verdicts->growth, !is_suppressed(profile, false, growth->most.stack, 0));
}
