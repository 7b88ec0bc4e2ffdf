#include "profile/paths.h"

#include "base/text.h"
#include "profile/profile.h"

#include <strings.h>

void paths_init(struct paths *paths, struct profile *profile)
{
    *paths = (struct paths){.profile = profile};
    VECTOR_EXTEND(&paths->frames, 1);
    VECTOR_EXTEND(&paths->all, 1);
}

void paths_deinit(struct paths *paths)
{
    VECTOR_FREE(&paths->frames);
    VECTOR_FREE(&paths->all);
    VECTOR_FREE(&paths->of_stack);
    VECTOR_FREE(&paths->scratch);
    map_deinit(&paths->frame_index);
    map_deinit(&paths->index);
    map_deinit(&paths->sites);
    map_deinit(&paths->activities);
}

const struct function *paths_function(const struct paths *paths, const struct path_frame *frame)
{
    return frames_function(&paths->profile->frames, frame->frame.function);
}

const char *language_name(enum language language)
{
    static const char *const names[LANGUAGES] = {
        "native", "C", "C++", "Rust", "Go", "Fortran", "Python", "Java", "kernel", "GPU", "mark"};
    return names[language];
}

static enum language language_of(const struct function *function, const struct frame *frame)
{
    static const struct {
        const char *suffix;
        enum language language;
    } suffixes[] = {
        {".rs", LANGUAGE_RUST},     {".go", LANGUAGE_GO},       {".f", LANGUAGE_FORTRAN},
        {".f90", LANGUAGE_FORTRAN}, {".f95", LANGUAGE_FORTRAN}, {".f03", LANGUAGE_FORTRAN},
        {".cpp", LANGUAGE_CPP},     {".cc", LANGUAGE_CPP},      {".cxx", LANGUAGE_CPP},
        {".hpp", LANGUAGE_CPP},     {".cu", LANGUAGE_CPP},      {".s", LANGUAGE_NATIVE}};
    if (frame_is_named(frame->kind))
        return frame->kind == FRAME_PYTHON ? LANGUAGE_PYTHON
               : frame->kind == FRAME_JAVA ? LANGUAGE_JAVA
                                           : LANGUAGE_KERNEL;
    if (!function->module)
        return LANGUAGE_MARK;
    const char *suffix = frame->file ? strrchr(frame->file, '.') : NULL;
    for (size_t i = 0; suffix && i < COUNT_OF(suffixes); i++)
        if (strcasecmp(suffix, suffixes[i].suffix) == 0)
            return suffixes[i].language;
    return strstr(function->name, "::") ? LANGUAGE_CPP : frame->file ? LANGUAGE_C : LANGUAGE_NATIVE;
}

uint32_t paths_add(struct paths *paths, uint32_t callers, uint32_t frame)
{
    uint32_t path = map_intern(&paths->index, callers, frame, paths->all.count);
    if (path == paths->all.count)
        *VECTOR_ADD(&paths->all) = (struct path){callers, frame};
    return path;
}

static uint32_t add_frame(struct paths *paths, uint32_t callers, const struct frame *frame)
{
    uint32_t id =
        map_intern(&paths->frame_index, (uint64_t)frame->function << 32 | frame->line,
                   (uint64_t)(uintptr_t)frame->file << 2 | frame->is_part << 1 | frame->inlined,
                   paths->frames.count);
    if (id == paths->frames.count)
        *VECTOR_ADD(&paths->frames) = (struct path_frame){
            *frame, language_of(frames_function(&paths->profile->frames, frame->function), frame)};
    return paths_add(paths, callers, id);
}

uint32_t paths_add_mark(struct paths *paths, uint32_t callers, const char *name)
{
    return add_frame(paths, callers,
                     &(struct frame){.function = frames_mark(&paths->profile->frames, name)});
}

static uint32_t add_gpu_mark(struct paths *paths, uint32_t callers, const char *name)
{
    uint32_t path = paths_add_mark(paths, callers, name);
    paths->frames.items[paths->all.items[path].frame].language = LANGUAGE_GPU;
    return path;
}

static uint32_t path_of_stack(struct paths *paths, uint32_t stack)
{
    VECTOR_EXTEND(&paths->of_stack, (size_t)stack + 1);
    if (stack && !paths->of_stack.items[stack]) {
        struct stack frame = paths->profile->recording->stacks.items[stack];
        uint32_t path = path_of_stack(paths, frame.callers);
        frame_list *list = &paths->scratch;
        list->count = 0;
        frames_at_place(&paths->profile->frames, frame.place, list);
        if (path && frame_continues(&list->items[list->count - 1],
                                    &paths->frames.items[paths->all.items[path].frame].frame))
            path = paths->all.items[path].callers;
        for (size_t i = list->count; i-- && !list->items[i].in_stackfall;)
            path = add_frame(paths, path, &list->items[i]);
        paths->of_stack.items[stack] = path + 1;
    }
    return stack ? paths->of_stack.items[stack] - 1 : 0;
}

static bool ends_in_stackfall(const struct recording *recording, uint32_t stack)
{
    uint32_t module = recording->places.items[recording->stacks.items[stack].place].module;
    return recording->modules.items[module].flags & MODULE_IS_STACKFALL;
}

/* The agent makes its own system calls through syscall(). The program's pass it by a tail call. */
static bool is_agents_call(struct paths *paths, uint32_t stack)
{
    const struct stack *frame = &paths->profile->recording->stacks.items[stack];
    if (!frame->callers || !ends_in_stackfall(paths->profile->recording, frame->callers))
        return false;
    paths->scratch.count = 0;
    frames_at_place(&paths->profile->frames, frame->place, &paths->scratch);
    return text_equals(
        frames_function(&paths->profile->frames, paths->scratch.items->function)->name, "syscall");
}

uint32_t paths_of_sample(struct paths *paths, uint32_t stack)
{
    const struct recording *recording = paths->profile->recording;
    stack = is_agents_call(paths, stack) ? recording->stacks.items[stack].callers : stack;
    uint32_t path = path_of_stack(paths, stack);
    return ends_in_stackfall(recording, stack) ? paths_add_mark(paths, path, NAME_STACKFALL) : path;
}

/* A site's frames are the outer part of its stack's. */
uint32_t paths_of_site(struct paths *paths, uint32_t stack, uint32_t api)
{
    uint32_t known = map_get(&paths->sites, stack, api);
    if (known)
        return known - 1;
    uint32_t path = path_of_stack(paths, stack);
    paths->scratch.count = 0;
    for (size_t inner =
             site_frames(&paths->profile->frames, stack,
                         recording_text(paths->profile->recording, api), &paths->scratch);
         inner; inner--)
        path = paths->all.items[path].callers;
    map_intern(&paths->sites, stack, api, (size_t)path + 1);
    return path;
}

uint32_t paths_of_activity(struct paths *paths, uint32_t stack, uint32_t api, uint32_t name)
{
    const struct recording *recording = paths->profile->recording;
    uint32_t path = map_get(&paths->activities, (uint64_t)stack << 32 | api, name);
    if (path)
        return path;
    AUTO_FREE char *plain = gpu_name(recording, name);
    path = stack ? add_gpu_mark(paths, paths_of_site(paths, stack, api),
                                recording_text(recording, api))
                 : paths_add_mark(paths, 0, NAME_TRUNCATED);
    return map_intern(&paths->activities, (uint64_t)stack << 32 | api, name,
                      add_gpu_mark(paths, path, plain));
}

uint32_t paths_of_memory(struct paths *paths, uint32_t stack, uint32_t kind)
{
    uint32_t path = paths_of_site(paths, stack, 0);
    if (path && kind == paths->profile->ledger.heap_kind)
        return path;
    AUTO_FREE char *name = alloc_printf("[%s]", recording_text(paths->profile->recording, kind));
    return add_gpu_mark(paths, path, name);
}

static void add_load(load_list *loads, uint32_t path, uint64_t weight, uint64_t count)
{
    VECTOR_EXTEND(loads, (size_t)path + 1);
    loads->items[path].weight += weight;
    loads->items[path].count += count;
}

static void weigh_cpu(struct paths *paths, load_list *loads)
{
    const struct cpu_profile *cpu = &paths->profile->cpu;
    for (uint32_t stack = 1; stack < cpu->stacks.count; stack++) {
        const struct stack_time *time = &cpu->stacks.items[stack];
        if (time->all_ns)
            add_load(loads, paths_of_sample(paths, stack), time->all_ns, time->samples);
    }
    if (cpu->unsampled_ns)
        add_load(loads, paths_add_mark(paths, 0, NAME_UNSAMPLED), cpu->unsampled_ns, 0);
}

void paths_weigh(struct paths *paths, enum weight weight, load_list *loads)
{
    const struct verdicts *verdicts = &paths->profile->ledger.verdicts;
    if (weight == WEIGHT_CPU)
        weigh_cpu(paths, loads);
    if (weight == WEIGHT_GPU)
        VECTOR_EACH(work, &paths->profile->gpu.work)
            add_load(loads, paths_of_activity(paths, work->stack, work->api, work->symbol),
                     work->total_ns, work->timed);
    if (weight == WEIGHT_ALLOCATED)
        VECTOR_EACH(site, &verdicts->turnover)
            add_load(loads, paths_of_memory(paths, site->made.stack, site->made.kind),
                     site->made.bytes, site->made.count);
    if (weight == WEIGHT_LEAKED)
        VECTOR_EACH(leak, &verdicts->leaks)
            if (leak->severity != SEVERITY_NOTE)
                add_load(loads, paths_of_memory(paths, leak->held.stack, leak->held.kind),
                         leak->held.bytes + leak->kept_bytes, leak->held.count);
}
