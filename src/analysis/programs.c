#include "analysis/programs.h"

DEFINE_ORDER(compare_programs, struct program, DOWN(cpu_ns) ?: strcmp(a->name, b->name))

void programs_sum(const struct processes *processes, program_list *programs)
{
    struct string_pool names = {0};
    VECTOR_EACH(process, &processes->all) {
        if (!process->selected || (process->replaced && !process->samples))
            continue;
        uint32_t number = string_pool_add(&names, process->program);
        VECTOR_EXTEND(programs, number);
        struct program *sum = &programs->items[number - 1];
        *sum = (struct program){process->program, sum->processes + 1,
                                sum->cpu_ns + process_cpu_ns(process),
                                sum->first ? sum->first : process};
    }
    string_pool_deinit(&names);
    VECTOR_SORT(programs, compare_programs);
}
