/* Which test is to blame for a shortage of memory. */
#include "analysis/profile.h"

typedef VECTOR(struct suspect) suspect_list;

static bool is_same_test(const struct test *a, const struct test *b)
{
    return a->class_name == b->class_name && a->method == b->method;
}

/* Sums the blame over each test's cases. It is sorted, so each sum names its largest share. */
static void sum_blame(const struct test *tests, const struct shortage *shortage, suspect_list *sums)
{
    struct map index = {0};
    VECTOR_EACH(share, &shortage->blame) {
        const struct test *test = &tests[share->test];
        struct suspect *sum =
            VECTOR_ENTRY(sums, &index, test->class_name, test->method, (struct suspect){0});
        if (!sum->bytes)
            *sum = (struct suspect){.test = share->test, .stack = share->stack};
        sum->several_cases |= sum->test != share->test;
        sum->bytes += share->bytes;
    }
    map_deinit(&index);
}

/* The failing test often leaks only because it failed. So blame another test if the others together
 * leaked the missing bytes, or a tenth of the memory and no less than the failing test. */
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
