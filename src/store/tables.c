/* The tables that give equal threads, modules, places and stacks one ID. */
#include "base/hash.h"
#include "store/imports.h"
#include "store/recording.h"

uint32_t recording_add_thread(struct recording *recording, uint32_t image, uint32_t id)
{
    uint32_t thread = map_intern(&recording->thread_index, image, id, recording->threads.count);
    if (thread == recording->threads.count)
        *VECTOR_ADD(&recording->threads) = (struct recorded_thread){.image = image, .id = id};
    return thread;
}

/* A launcher knows a file by its resolved path, and an agent by the loader's. So a launcher's
 * module is the first that has its build ID, and goes by that one's path. */
uint32_t recording_add_module(struct recording *recording, const struct recorded_module *module)
{
    struct map *index = &recording->module_index;
    uint64_t file = hash_pair(hash_pair(module->file_size, module->code_hash), module->file_time);
    bool ignores_path = module->build_id && (recording->has_two_views || module->is_from_launcher);
    uint32_t namesake = module->build_id ? map_get(index, module->build_id, file) : 0;
    bool takes_over = namesake && recording->modules.items[namesake].is_from_launcher &&
                      !module->is_from_launcher;
    uint32_t id =
        map_intern(index, (ignores_path ? 0 : (uint64_t)module->path << 32) | module->build_id,
                   file, takes_over ? namesake : recording->modules.count);
    if (id == recording->modules.count)
        *VECTOR_ADD(&recording->modules) = *module;
    if (module->build_id)
        map_intern(index, module->build_id, file, id);
    if (takes_over) {
        struct recorded_module *known = &recording->modules.items[namesake];
        known->path = module->path;
        known->is_from_launcher = false;
        known->owners = 0;
    }
    recording->modules.items[id].flags |= module->flags;
    if (module->content)
        recording->modules.items[id].content = module->content;
    if (module->stand_in)
        recording->modules.items[id].stand_in = module->stand_in;
    return id;
}

uint32_t recording_add_place(struct recording *recording, enum frame_kind kind, uint32_t owner,
                             uint64_t address)
{
    uint32_t id = map_intern(&recording->place_index, (uint64_t)kind << 32 | owner, address,
                             recording->places.count);
    if (id == recording->places.count)
        *VECTOR_ADD(&recording->places) = (struct place){.kind = kind,
                                                         .module = frame_is_named(kind) ? 0 : owner,
                                                         .name = frame_is_named(kind) ? owner : 0,
                                                         .address = address};
    if (recording->places.items[id].last_replay != recording->replays) {
        recording->places.items[id].last_replay = recording->replays;
        *VECTOR_ADD(&recording->replayed_places) = id;
    }
    return id;
}

const char *place_text(const struct recording *recording, const struct place *place,
                       enum place_part part)
{
    const char *text = recording_text(recording, place->name);
    const char *end = text + string_pool_size(&recording->strings, place->name);
    for (; part && text < end; part--)
        text += strlen(text) + 1;
    return text < end ? text : NULL;
}

uint32_t recording_add_stack(struct recording *recording, uint32_t callers, uint32_t place)
{
    struct stack stack = recording->stacks.items[callers];
    if (stack.depth > JOURNAL_MAX_DEPTH)
        return callers; /* deeper than any writer goes */
    uint32_t id = stack.first_callee;
    if (!id)
        id = recording->stacks.items[callers].first_callee = (uint32_t)recording->stacks.count;
    else if (recording->stacks.items[id].place != place)
        id = map_intern(&recording->stack_index, callers, place, recording->stacks.count);
    if (id < recording->stacks.count)
        return id;
    stack.first_callee = 0;
    const struct place *frame = &recording->places.items[place];
    if (frame->kind == FRAME_TRUNCATED)
        stack.truncation =
            (uint8_t)(frame->address - 1 < TRUNCATION_KINDS - 1 ? frame->address
                                                                : TRUNCATION_BAD_STACK);
    stack.has_python |= frame->kind == FRAME_PYTHON;
    stack.is_backward |= frame->kind == FRAME_FORWARD;
    stack.is_importing |= imports_own(recording, frame);
    stack.callers = callers;
    stack.place = place;
    stack.depth++;
    *VECTOR_ADD(&recording->stacks) = stack;
    return id;
}
