/* What is particular to tensors. A program is meant to hold some to its end, such as its model. So
 * a tensor is suspect only if a test left it behind, or its line holds more with each step. */
#include "analysis/memory/ledger.h"
#include "model/pytorch.h"

/* A program that was killed may have had few steps. One that ended well must show more. */
#define LEAST_STEPS_BEFORE_DEATH 3
#define LEAST_STEPS_BEFORE_EXIT 8
#define NOTABLE_BYTES (64U << 20)

/* Python first collects its garbage, and then clears its modules. */
bool ledger_is_python_cleaning_up(struct ledger *ledger, const struct gpu_object *object,
                                  const struct event *event)
{
    return event->resource.stack && ledger_origin(ledger, object)->kind == ledger->tensor_kind &&
           !stack_has_symbol(ledger->recording, event->resource.stack, "PyGC_Collect");
}

/* The callers of the outermost nn.Module, or else the whole stack. */
static uint32_t outside_modules(const struct recording *recording, uint32_t stack)
{
    for (uint32_t module; (module = pytorch_module_in(recording, stack));)
        stack = recording->stacks.items[module].callers;
    return stack;
}

static bool builds_model(const struct recording *recording, uint32_t stack)
{
    for (; stack; stack = recording->stacks.items[stack].callers)
        if (python_leaf_is(recording, stack, "/torch/nn/modules/module.py", "_apply") ||
            (python_leaf_is(recording, stack, "", "__init__") &&
             strstr(place_text(recording, recording_leaf(recording, stack), PLACE_FILE) ?: "",
                    "/torch/nn/modules/")))
            return true;
    return false;
}

/* A model's layers share stacks, so within one forward pass such a site also holds more and more.
 * The steps are therefore counted by the first tensor that the model made. */
uint64_t *ledger_find_growing(struct ledger *ledger, enum resource resource, unsigned least_steps)
{
    const struct growth_watch *watch = &ledger->pools[resource].growth;
    uint64_t *growing = alloc_zeroed(ledger->origins.count + 1, sizeof *growing);
    struct map first_sites = {0};
    VECTOR_EACH(origin, &ledger->origins) {
        if (origin->resource != resource || !resources[resource].has_tensors)
            continue;
        uint32_t first = map_intern(&first_sites, outside_modules(ledger->recording, origin->stack),
                                    0, (size_t)origin->site + 1);
        uint64_t steps =
            LESSER(watch->sites.items[first - 1].made, watch->sites.items[origin->site].made);
        if (steps >= least_steps && growth_goes_on(watch, origin->site) &&
            !builds_model(ledger->recording, origin->stack))
            growing[origin - ledger->origins.items] = origin->bytes / steps;
    }
    map_deinit(&first_sites);
    return growing;
}

/* PyTorch makes these at their first use, in whichever test that is, and keeps them. */
static bool is_pytorchs_own(struct recording *recording, uint32_t stack)
{
    static const char *const makers[] = {"*CUDABlasHandle*", "*Workspace*", "*CUDAGeneratorState*",
                                         "*get_dropout_state*"};
    for (size_t i = 0; i < COUNT_OF(makers); i++)
        if (stack_has_symbol(recording, stack, makers[i]))
            return true;
    return recording->stacks.items[stack].is_importing;
}

static void judge_leaks(struct ledger *ledger, enum resource resource)
{
    bool has_exited = ledger->recording->images.items[ledger->image].header.ending == ENDING_EXIT;
    AUTO_FREE uint64_t *growing = ledger_find_growing(
        ledger, resource, has_exited ? LEAST_STEPS_BEFORE_EXIT : LEAST_STEPS_BEFORE_DEATH);
    uint64_t notable = LESSER(NOTABLE_BYTES, ledger->pools[resource].peak_bytes / 100 *
                                                 resources[resource].notable_percent);
    VECTOR_EACH(origin, &ledger->origins) {
        if (origin->resource != resource || !origin->leak)
            continue;
        struct leak *leak = &ledger->verdicts.leaks.items[origin->leak - 1];
        leak->held.step_bytes = growing[origin - ledger->origins.items];
        leak->made_once = ledger->tests.all.items[origin->test].method
                              ? is_pytorchs_own(ledger->recording, origin->stack)
                              : !leak->held.step_bytes || origin->bytes < notable;
    }
}

void ledger_conclude_tensors(struct ledger *ledger)
{
    struct tensor_pool pool = {ledger->image, ledger->pools[GPU_TENSORS].bytes};
    for (size_t device = 0; device < MOST_DEVICES; device++)
        pool.reserved_bytes += ledger->reserved[device];
    if (ledger->pools[GPU_TENSORS].peak_bytes)
        *VECTOR_ADD(&ledger->verdicts.tensor_pools) = pool;
    RESOURCES_EACH(resource)
        if (resources[resource].has_tensors && ledger->pools[resource].peak_bytes)
            judge_leaks(ledger, resource);
}
