#include "store/recording.h"

#include "base/builder.h"
#include "base/hash.h"
#include "base/message.h"
#include "base/text.h"
#include "journal/front.h"
#include "store/directory.h"
#include "store/nvvp.h"

#include <errno.h>
#include <unistd.h>

static uint64_t host_key(const struct image *image)
{
    return hash_bytes(image->header.host, strlen(image->header.host));
}

static uint64_t pid_space(const struct image *image)
{
    return hash_pair(host_key(image), image->header.pid_namespace);
}

static int compare_starts(const void *left, const void *right)
{
    const struct image *a = left;
    const struct image *b = right;
    uint64_t a_start = a->header.start_ns - a->origin_ns;
    uint64_t b_start = b->header.start_ns - b->origin_ns;
    return a_start != b_start ? COMPARE(a_start, b_start) : strcmp(a->path, b->path);
}

/* Hosts are lined up by their wall clocks. Images of one host share a monotonic clock, which is
 * kept as it is, unless it is far off: after a reboot, or in a time namespace. */
static void align_clocks(struct recording *recording)
{
    struct map first_of_host = {0};
    uint64_t earliest = UINT64_MAX;
    VECTOR_EACH(image, &recording->images) {
        size_t number = (size_t)(image - recording->images.items) + 1;
        const struct journal_header *first =
            &recording->images.items[map_intern(&first_of_host, host_key(image), 0, number) - 1]
                 .header;
        uint64_t own = image->header.start_wall_ns - image->header.start_ns;
        uint64_t shared = first->start_wall_ns - first->start_ns;
        uint64_t to_wall = own - shared + NS_PER_SECOND < 2 * NS_PER_SECOND ? shared : own;
        image->origin_ns = 0 - to_wall;
        earliest = LESSER(earliest, image->header.start_ns + to_wall);
    }
    VECTOR_EACH(image, &recording->images)
        image->origin_ns += earliest;
    map_deinit(&first_of_host);
}

static bool is_exec_of(const struct image *image, const struct image *earlier)
{
    if (image->header.flags & JOURNAL_FORKED || image_is_launcher(image))
        return false;
    if (image->header.process_birth && earlier->header.process_birth)
        return image->header.process_birth == earlier->header.process_birth &&
               (earlier->header.ending == ENDING_EXEC || earlier->header.ending == ENDING_UNKNOWN);
    return earlier->header.ending == ENDING_EXEC;
}

static bool is_beside_agent(const struct image *image)
{
    return image->header.flags & JOURNAL_BESIDE_AGENT;
}

/* The agent's image that was running at the last sample, or that was being loaded then. */
static size_t find_host(const struct recording *recording, const struct image *guest)
{
    size_t host = 0;
    for (size_t number = recording_find_image(recording, guest, guest->header.pid); number;
         number = recording->images.items[number - 1].same_pid) {
        const struct image *image = &recording->images.items[number - 1];
        if (image_is_from_outside(image))
            continue;
        host = number;
        if (image->header.start_ns <= guest->header.end_ns)
            break;
    }
    return host;
}

static void link_images(struct recording *recording)
{
    for (size_t i = 0; i < recording->images.count; i++) {
        struct image *image = &recording->images.items[i];
        if (image_is_launcher(image) || is_beside_agent(image))
            continue;
        image->same_pid = map_remove(&recording->image_index, pid_space(image), image->header.pid);
        map_intern(&recording->image_index, pid_space(image), image->header.pid, i + 1);
        if (image->same_pid && is_exec_of(image, &recording->images.items[image->same_pid - 1]))
            image->previous = image->same_pid;
    }
    VECTOR_EACH(image, &recording->images)
        if (is_beside_agent(image))
            image->host = find_host(recording, image);
}

size_t recording_find_image(const struct recording *recording, const struct image *neighbour,
                            uint32_t pid)
{
    return map_get(&recording->image_index, pid_space(neighbour), pid);
}

/* A journal's name is HOST.PID.TIME. */
static bool is_on_host_of(const char *launcher, const char *path)
{
    return strncmp(text_basename(path), launcher, strcspn(launcher, ".") + 1) == 0;
}

static bool is_under(const char *launcher, const struct journal_header *header)
{
    const char *pid = launcher + strcspn(launcher, ".");
    pid += *pid != '\0';
    return header->launcher_pid == scan_number(&pid, 10);
}

/* One bad file does not hide the others. But a journal that is sound and only beyond this
 * release or this user must not be passed over. */
static bool add_images(struct recording *recording, const path_list *journals, const char *launcher,
                       struct error *error)
{
    size_t refused = 0;
    VECTOR_EACH(path, journals) {
        progress("opening journal %zu of %zu", (size_t)(path - journals->items) + 1,
                 journals->count);
        if (launcher && !is_on_host_of(launcher, *path))
            continue;
        struct journal_front front;
        enum journal_status status = journal_front_open(&front, *path, error);
        /* Another rank takes its journal away if its program cannot be started. */
        if (status == JOURNAL_REFUSED && (!launcher || error->code != ENOENT))
            return false;
        if (status != JOURNAL_OPENED) {
            recording->unreadable += !launcher;
            refused += status == JOURNAL_FOREIGN;
            continue;
        }
        close(front.fd);
        if (!launcher || is_under(launcher, &front.header))
            *VECTOR_ADD(&recording->images) = (struct image){
                .path = alloc_printf("%s", *path), .header = front.header, .live = front.live};
    }
    return refused < journals->count;
}

bool recording_open(struct recording *recording, const char *path, const struct symbol_paths *paths,
                    struct error *error)
{
    return recording_open_part(recording, path, NULL, paths, error);
}

bool recording_open_part(struct recording *recording, const char *path, const char *launcher,
                         const struct symbol_paths *paths, struct error *error)
{
    *recording = (struct recording){.paths = *paths};
    path_list journals = {0};
    bool opened = nvvp_is_database(path) ? nvvp_open(path, VECTOR_ADD(&recording->images), error)
                                         : directory_list(path, &journals, error) &&
                                               add_images(recording, &journals, launcher, error);
    path_list_deinit(&journals);
    if (!opened) {
        recording_close(recording);
        return false;
    }
    align_clocks(recording);
    VECTOR_SORT(&recording->images, compare_starts);
    link_images(recording);
    VECTOR_EXTEND(&recording->threads, 1);
    VECTOR_EXTEND(&recording->modules, 1);
    VECTOR_EXTEND(&recording->places, 1);
    VECTOR_EXTEND(&recording->stacks, 1);
    return true;
}

void recording_add_new_images(struct recording *recording, const char *path)
{
    struct string_pool known = {0};
    path_list journals = {0};
    struct error unused;
    VECTOR_EACH(image, &recording->images)
        string_pool_add(&known, image->path);
    size_t old = recording->images.count;
    if (directory_list(path, &journals, &unused))
        VECTOR_EACH(journal, &journals)
            if (string_pool_add(&known, *journal) > old)
                add_images(recording, &(path_list){journal, 1}, NULL, &unused);
    for (size_t i = old; i < recording->images.count; i++) {
        struct image *image = &recording->images.items[i];
        image->origin_ns = recording_start_wall_ns(recording) -
                           (image->header.start_wall_ns - image->header.start_ns);
    }
    path_list_deinit(&journals);
    string_pool_deinit(&known);
}

void recording_close(struct recording *recording)
{
    VECTOR_EACH(image, &recording->images) {
        free(image->path);
        map_deinit(&image->extent);
    }
    VECTOR_EACH(module, &recording->modules)
        symbolizer_close(module->symbolizer);
    VECTOR_FREE(&recording->images);
    VECTOR_FREE(&recording->threads);
    VECTOR_FREE(&recording->modules);
    VECTOR_FREE(&recording->places);
    VECTOR_FREE(&recording->stacks);
    VECTOR_FREE(&recording->symbols);
    VECTOR_FREE(&recording->replayed_places);
    string_pool_deinit(&recording->strings);
    map_deinit(&recording->image_index);
    map_deinit(&recording->thread_index);
    map_deinit(&recording->module_index);
    map_deinit(&recording->place_index);
    map_deinit(&recording->stack_index);
}

uint32_t recording_add_thread(struct recording *recording, uint32_t image, uint32_t id)
{
    uint32_t thread = map_intern(&recording->thread_index, image, id, recording->threads.count);
    if (thread == recording->threads.count)
        *VECTOR_ADD(&recording->threads) = (struct recorded_thread){.image = image, .id = id};
    return thread;
}

uint32_t recording_add_module(struct recording *recording, const struct recorded_module *module)
{
    uint32_t id =
        map_intern(&recording->module_index, (uint64_t)module->path << 32 | module->build_id,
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

static bool is_importer(const struct recording *recording, uint32_t name)
{
    const char *function = recording_text(recording, name);
    size_t file = strlen(function) + 1;
    return file < string_pool_size(&recording->strings, name) &&
           text_starts_with(function + file, "<frozen importlib._bootstrap");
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
    stack.is_importing |= frame->kind == FRAME_PYTHON && is_importer(recording, frame->name);
    stack.callers = callers;
    stack.place = place;
    stack.depth++;
    *VECTOR_ADD(&recording->stacks) = stack;
    return id;
}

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
    if (!recording->places.items[place].symbol_count)
        store_symbols(recording, &recording->places.items[place], symbols, count);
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

/* Stored symbols stand, unless the user has pointed to files, which may tell more. */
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
    if (place->module && symbolizer_for(recording, module))
        count = symbolizer_find(module->symbolizer, place->address, &recording->strings, symbols);
    else
        module->lacks_names |= place->module && !stored;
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
