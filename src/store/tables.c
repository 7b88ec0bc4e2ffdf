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

uint32_t recording_add_module(struct recording *recording, const struct recorded_module *module)
{
    uint64_t path = module->build_id && recording->has_two_views ? 0 : module->path;
    uint32_t id =
        map_intern(&recording->module_index, path << 32 | module->build_id,
                   hash_pair(hash_pair(module->file_size, module->code_hash), module->file_time),
                   recording->modules.count);
    if (id == recording->modules.count)
        *VECTOR_ADD(&recording->modules) = *module;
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
