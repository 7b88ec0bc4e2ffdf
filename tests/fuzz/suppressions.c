/* A file of suppressions in any encoding. Its rules are tried on each other. */
#include "fuzz.h"

#include "analysis/memory/suppressions.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error;
    suppression_list rules = {0};
    suppressions_read(&rules, fuzz_file("input.supp", data, size), &error);
    VECTOR_EACH(rule, &rules) {
        REQUIRE(strpbrk(rule->pattern, "^$") || suppression_matches(rule, rule->pattern));
        suppression_matches(rule, rules.items->pattern);
    }
    suppressions_deinit(&rules);
    return 0;
}
