#include "profile/leaks.h"

#include "base/hash.h"
#include "base/text.h"
#include "profile/profile.h"

/* What an object is taken to cost, apart from its bytes, when leaks are ranked. */
#define BYTES_PER_OBJECT 512
#define BYTES_PER_BLOCK 16

typedef VECTOR(struct suspect) suspect_list;

/* One of these, held from start to end, does no harm. */
static bool is_fixture(const char *kind)
{
    static const char *const kinds[] = {"cl_context", "cl_command_queue", "cl_program", "cl_kernel",
                                        "cl_device_id"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strcmp(kind, kinds[i]) == 0)
            return true;
    return false;
}

/* These keep what they have allocated, for reuse, until the process ends. */
const char *leaks_pool_of(const struct recording *recording, uint32_t stack)
{
    static const struct {
        const char *part; /* of a path */
        const char *name;
    } pools[] = {{"/libc10_cuda.", "PyTorch"},
                 {"/libtorch_cuda.", "PyTorch"},
                 {"/cupy/cuda/memory.", "CuPy"},
                 {"/libtensorflow_framework.", "TensorFlow"},
                 {"/xla_cuda_plugin.", "JAX"}};
    for (; stack; stack = recording->stacks.items[stack].callers) {
        uint32_t module = recording->places.items[recording->stacks.items[stack].place].module;
        const char *path = recording_text(recording, recording->modules.items[module].path);
        for (size_t i = 0; i < COUNT_OF(pools); i++)
            if (strstr(path, pools[i].part))
                return pools[i].name;
    }
    return NULL;
}

/* The child in a death test of GoogleTest exits from the middle of the test. */
static bool ran_to_its_end(const struct process *process)
{
    return (process->ending == ENDING_EXIT || process->ending == ENDING_EXEC) &&
           !process->image->live && !process->image->header.stop && !process->crash.number &&
           !strstr(process->command, "--gtest_internal_run_death_test");
}

static uint64_t site_key(struct profile *profile, const struct leak *leak)
{
    frame_list list = {0};
    site_frames(&profile->frames, leak->held.stack, "", &list);
    const struct frame *site = list.count ? &list.items[site_index(&profile->frames, &list)] : NULL;
    uint64_t key =
        site && site->line ? (uint64_t)site->function << 32 | site->line : leak->held.stack;
    VECTOR_FREE(&list);
    return hash_pair(hash_pair(key, leak->image), leak->held.kind);
}

/* A helper that makes the same thing for each test has a different stack each time. */
static void find_repeats_across_tests(struct profile *profile)
{
    struct verdicts *verdicts = &profile->ledger.verdicts;
    struct map first_at_site = {0};
    VECTOR_EACH(leak, &verdicts->leaks) {
        if (!profile->ledger.tests.all.items[leak->held.test].method ||
            !is_fixture(recording_text(profile->recording, leak->held.kind)))
            continue;
        size_t number = (size_t)(leak - verdicts->leaks.items) + 1;
        struct leak *first =
            &verdicts->leaks
                 .items[map_intern(&first_at_site, site_key(profile, leak), leak->detail, number) -
                        1];
        if (first->held.test != leak->held.test)
            first->made_once = leak->made_once = false;
    }
    map_deinit(&first_at_site);
}

/* All that a pattern may match in a finding. */
static void gather_names(struct profile *profile, uint32_t stack, uint32_t test,
                         struct string_pool *names)
{
    frame_list list = {0};
    site_frames(&profile->frames, stack, "", &list);
    VECTOR_EACH(frame, &list) {
        const struct function *function = frames_function(&profile->frames, frame->function);
        AUTO_FREE char *line = frame->file ? alloc_printf("%s:%u", frame->file, frame->line) : NULL;
        string_pool_add(names, function->name);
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

static void suppress(struct profile *profile)
{
    struct verdicts *verdicts = &profile->ledger.verdicts;
    size_t leaks = 0;
    size_t misuses = 0;
    size_t growths = 0;
    VECTOR_EXTEND(&verdicts->suppression_uses, profile->filter->suppressions.count);
    VECTOR_EACH(leak, &verdicts->leaks) {
        if (is_suppressed(profile, false, leak->held.stack, leak->held.test))
            leak_deinit(leak);
        else
            verdicts->leaks.items[leaks++] = *leak;
    }
    VECTOR_EACH(misuse, &verdicts->misuse)
        if (!is_suppressed(profile, true, misuse->stack, misuse->test))
            verdicts->misuse.items[misuses++] = *misuse;
    VECTOR_EACH(growth, &verdicts->growth)
        if (!is_suppressed(profile, false, growth->most.stack, 0))
            verdicts->growth.items[growths++] = *growth;
    verdicts->leaks.count = leaks;
    verdicts->misuse.count = misuses;
    verdicts->growth.count = growths;
}

static uint64_t cost_of(const struct leak *leak)
{
    return leak->held.bytes + leak->kept_bytes +
           leak->held.count * (leak->on_heap ? BYTES_PER_BLOCK : BYTES_PER_OBJECT);
}

/* A GPU's few leaks must not drown among the heap's many. */
static int compare_leaks(const void *left, const void *right)
{
    const struct leak *a = left;
    const struct leak *b = right;
    uint64_t a_bytes = cost_of(a);
    uint64_t b_bytes = cost_of(b);
    if (a->severity != b->severity)
        return COMPARE(a->severity, b->severity);
    if (a->on_heap != b->on_heap)
        return COMPARE(a->on_heap, b->on_heap);
    if (a_bytes != b_bytes)
        return COMPARE(b_bytes, a_bytes);
    if (a->held.count != b->held.count)
        return COMPARE(b->held.count, a->held.count);
    return a->held.stack != b->held.stack ? COMPARE(a->held.stack, b->held.stack)
                                          : COMPARE(a->held.test, b->held.test);
}

static int compare_growth(const void *left, const void *right)
{
    const struct share *a = &((const struct growth *)left)->most;
    const struct share *b = &((const struct growth *)right)->most;
    return a->bytes != b->bytes ? COMPARE(b->bytes, a->bytes) : COMPARE(b->count, a->count);
}

static int compare_peaks(const void *left, const void *right)
{
    const struct peak *a = left;
    const struct peak *b = right;
    return a->bytes != b->bytes ? COMPARE(b->bytes, a->bytes) : COMPARE(a->image, b->image);
}

static void sum_by_test(struct verdicts *verdicts)
{
    struct map index = {0};
    VECTOR_EACH(leak, &verdicts->leaks)
        if (leak->blamed && leak->severity != SEVERITY_NOTE)
            shares_add(&verdicts->left_by_tests, &index, 0,
                       &(struct share){.test = leak->blamed,
                                       .count = leak->held.count,
                                       .bytes = leak->held.bytes + leak->kept_bytes});
    map_deinit(&index);
    shares_sort(&verdicts->left_by_tests);
}

/* No program empties its heap before an exec. */
static bool is_harmless(const struct profile *profile, const struct process *process,
                        const struct leak *leak)
{
    if (leak->on_heap)
        return leak->made_once || process->ending == ENDING_EXEC;
    return leak->is_pooled || (leak->made_once && !leak->kept_bytes &&
                               is_fixture(recording_text(profile->recording, leak->held.kind)));
}

void leaks_judge(struct profile *profile)
{
    struct verdicts *verdicts = &profile->ledger.verdicts;
    find_repeats_across_tests(profile);
    suppress(profile);
    VECTOR_EACH(leak, &verdicts->leaks) {
        const struct process *process = &profile->processes.all.items[leak->image];
        leak->is_pooled = !leak->on_heap && leaks_pool_of(profile->recording, leak->held.stack);
        leak->severity = !ran_to_its_end(process)              ? SEVERITY_HELD_AT_DEATH
                         : is_harmless(profile, process, leak) ? SEVERITY_NOTE
                                                               : SEVERITY_LEAK;
    }
    VECTOR_SORT(&verdicts->leaks, compare_leaks);
    VECTOR_SORT(&verdicts->growth, compare_growth);
    VECTOR_SORT(&verdicts->peaks, compare_peaks);
    sum_by_test(verdicts);
    verdicts->uncertain = profile->lost_images || profile->recording->unreadable;
    VECTOR_EACH(process, &profile->processes.all) {
        const struct image *image = process->image;
        verdicts->uncertain |=
            process->selected && (image->header.lost || image->damaged || image->live);
    }
}

size_t leaks_failing(const struct verdicts *verdicts)
{
    size_t count = verdicts->misuse.count;
    VECTOR_EACH(leak, &verdicts->leaks)
        count += leak->severity == SEVERITY_LEAK;
    return count;
}

struct share leaks_total(const struct verdicts *verdicts, enum severity severity, bool on_heap)
{
    struct share total = {0};
    VECTOR_EACH(leak, &verdicts->leaks) {
        if (leak->severity != severity || leak->on_heap != on_heap)
            continue;
        total.kind = on_heap ? leak->held.kind : 0;
        total.count += leak->held.count;
        total.bytes += leak->held.bytes + leak->kept_bytes;
    }
    return total;
}

static bool is_same_test(const struct test *a, const struct test *b)
{
    return a->class_name == b->class_name && a->method == b->method;
}

/* Adds up the cases of each test, the worst first. */
static void sum_blame(const struct test *tests, const struct shortage *shortage, suspect_list *sums)
{
    struct map index = {0};
    VECTOR_EACH(share, &shortage->blame) {
        const struct test *test = &tests[share->test];
        uint32_t number = map_intern(&index, test->class_name, test->method, sums->count + 1);
        VECTOR_EXTEND(sums, number);
        struct suspect *sum = &sums->items[number - 1];
        if (!sum->bytes)
            *sum = (struct suspect){.test = share->test, .stack = share->stack};
        sum->several_cases |= sum->test != share->test;
        sum->bytes += share->bytes;
    }
    map_deinit(&index);
}

/* The test that failed often leaks what it held only because it failed. So it comes last, if the
 * others hold enough to matter: a tenth of the memory, or all that was missing. */
struct suspect leaks_culprit(const struct profile *profile, const struct shortage *shortage)
{
    const struct test *tests = profile->ledger.tests.all.items;
    uint64_t room = shortage->limit - LESSER(shortage->held_bytes, shortage->limit);
    uint64_t missing = shortage->wanted_bytes > room ? shortage->wanted_bytes - room : UINT64_MAX;
    uint64_t enough = LESSER(missing, shortage->held_bytes / 10);
    suspect_list sums = {0};
    sum_blame(tests, shortage, &sums);
    struct suspect other = {0};
    struct suspect itself = {0};
    uint64_t all_others = 0;
    VECTOR_EACH(sum, &sums) {
        if (!sum->test)
            continue;
        if (is_same_test(&tests[sum->test], &tests[shortage->test])) {
            itself = *sum;
            continue;
        }
        all_others += sum->bytes;
        other = sum->bytes > other.bytes ? *sum : other;
    }
    VECTOR_FREE(&sums);
    if (other.test && all_others >= enough && (all_others >= missing || all_others >= itself.bytes))
        return other;
    return itself.bytes >= enough ? itself : (struct suspect){0};
}
