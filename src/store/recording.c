#include "store/recording.h"

#include "base/builder.h"
#include "base/hash.h"
#include "base/message.h"
#include "base/text.h"
#include "journal/front.h"
#include "store/directory.h"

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

/* Aligns hosts by their wall clocks. Images on one host share a monotonic clock, and so one offset,
 * unless an image is a second or more off: after a reboot, or in a time namespace. */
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

/* 1 + the index of the agent's image that was running, or loading, at `guest`'s last sample. */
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

static void index_image(struct recording *recording, size_t index)
{
    struct image *image = &recording->images.items[index];
    if (image_is_launcher(image) || is_beside_agent(image))
        return;
    image->same_pid = map_remove(&recording->image_index, pid_space(image), image->header.pid);
    map_intern(&recording->image_index, pid_space(image), image->header.pid, index + 1);
}

static void link_images(struct recording *recording)
{
    for (size_t i = 0; i < recording->images.count; i++) {
        struct image *image = &recording->images.items[i];
        index_image(recording, i);
        if (image->same_pid && is_exec_of(image, &recording->images.items[image->same_pid - 1]))
            image->previous = image->same_pid;
    }
    VECTOR_EACH(image, &recording->images) {
        if (is_beside_agent(image))
            image->host = find_host(recording, image);
        recording->has_two_views |= image->header.stop == STOP_SANDBOX;
    }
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

/* A damaged or foreign file is skipped, so that it does not hide the others. But a valid journal
 * that this release or this user cannot read is an error. */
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
        /* Ignore ENOENT: another rank removes its journal if its program fails to start. */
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

bool recording_open(struct recording *recording, const char *path, const char *launcher,
                    const struct symbol_paths *paths, struct error *error)
{
    *recording = (struct recording){.paths = *paths};
    path_list journals = {0};
    bool opened =
        directory_list(path, &journals, error) && add_images(recording, &journals, launcher, error);
    path_list_deinit(&journals);
    (opened ? recording_prepare : recording_close)(recording);
    return opened;
}

void recording_prepare(struct recording *recording)
{
    align_clocks(recording);
    VECTOR_SORT(&recording->images, compare_starts);
    link_images(recording);
    VECTOR_EXTEND(&recording->threads, 1);
    VECTOR_EXTEND(&recording->modules, 1);
    VECTOR_EXTEND(&recording->places, 1);
    VECTOR_EXTEND(&recording->stacks, 1);
}

bool recording_is_python(const struct recording *recording, const struct recorded_module *module)
{
    const char *file = text_basename(recording_text(recording, module->path));
    return module->flags & MODULE_HAS_INTERPRETER &&
           (text_starts_with(file, "python") || text_starts_with(file, "libpython"));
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
        index_image(recording, i);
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
