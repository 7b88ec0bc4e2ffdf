/* Symbolizes places (code addresses), from a sealed journal or from the modules' files. */
#include "base/message.h"
#include "base/text.h"
#include "store/recording.h"
#include "symbols/shortage.h"

static void store_symbols(struct recording *recording, struct place *place,
                          const struct symbol *symbols, size_t count)
{
    place->first_symbol = (uint32_t)recording->symbols.count;
    place->symbol_count = (uint32_t)count;
    for (size_t i = 0; i < count; i++)
        *VECTOR_ADD(&recording->symbols) = symbols[i];
}

void recording_set_symbols(struct recording *recording, uint32_t place,
                           const struct symbol *symbols, size_t count)
{
    struct place *frame = &recording->places.items[place];
    if (!frame->symbol_count || frame->lacks_name)
        store_symbols(recording, frame, symbols, count);
    frame->lacks_name = false;
}

static struct symbolizer *symbolizer_for(struct recording *recording,
                                         struct recorded_module *module)
{
    if (module->searched)
        return module->symbolizer;
    const struct string_pool *strings = &recording->strings;
    struct module_identity identity = {
        .path = string_pool_text(strings, module->path),
        .stand_in = module->stand_in ? string_pool_text(strings, module->stand_in) : NULL,
        .build_id = string_pool_text(strings, module->build_id),
        .build_id_size = string_pool_size(strings, module->build_id),
        .file_size = module->file_size,
        .modified_ns = module->file_time,
        .code_hash = module->code_hash,
        .machine = module->machine,
        .content = string_pool_text(strings, module->content),
        .content_size = string_pool_size(strings, module->content),
    };
    progress("reading symbols of %s", text_basename(identity.path));
    module->searched = true;
    module->symbolizer = symbolizer_open(&identity, &recording->paths, &module->status);
    return module->symbolizer;
}

/* Sealed symbols are final, unless --symbols or --sysroot names files that may have more. */
static void resolve(struct recording *recording, struct place *place)
{
    struct recorded_module *module = &recording->modules.items[place->module];
    bool stored = place->symbol_count;
    place->resolved = true;
    if (stored && !recording->paths.symbols && !recording->paths.sysroot)
        return;
    struct symbol symbols[MAX_INLINE_DEPTH];
    symbols[0] = (struct symbol){.start = place->address};
    size_t count = 1;
    shortage_watch();
    if (place->module && symbolizer_for(recording, module))
        count = symbolizer_find(module->symbolizer, place->address, &recording->strings, symbols);
    else
        module->lacks_names |= place->lacks_name = place->module && !stored;
    if (shortage_came() && !module->is_doubtful) {
        module->is_doubtful = true;
        message("memory ran short while reading %s, so some of its names may be missing",
                recording_text(recording, module->path));
    }
    const struct symbol *old = stored ? &recording->symbols.items[place->first_symbol] : NULL;
    if (!old || symbols[0].file || (symbols[0].name && !old->file))
        store_symbols(recording, place, symbols, count);
}

const struct symbol *recording_symbols(struct recording *recording, uint32_t place, size_t *count)
{
    struct place *frame = &recording->places.items[place];
    if (!frame->resolved)
        resolve(recording, frame);
    *count = frame->symbol_count;
    return &recording->symbols.items[frame->first_symbol];
}

const char *recording_leaf_symbol(struct recording *recording, uint32_t stack)
{
    size_t count = 0;
    const struct symbol *symbols =
        recording_leaf(recording, stack)->module
            ? recording_symbols(recording, recording->stacks.items[stack].place, &count)
            : NULL;
    return count ? recording_text(recording, symbols[count - 1].name) : "";
}
