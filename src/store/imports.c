#include "store/imports.h"

#include "base/text.h"

#define FROZEN "<frozen "

static bool is_importlib(const struct recording *recording, const struct place *place)
{
    static const char *const frozen[] = {FROZEN "importlib._bootstrap", FROZEN "zipimport", NULL};
    const char *file = place_text(recording, place, PLACE_FILE);
    return file && (text_starts_with_any(file, frozen) ||
                    (text_ends_with(file, "/importlib/__init__.py") &&
                     text_equals(recording_text(recording, place->name), "import_module")));
}

bool imports_own(const struct recording *recording, const struct place *place)
{
    const char *name = recording_text(recording, place->name);
    return place->kind == FRAME_PYTHON &&
           (text_equals(name, NAME_IMPORT) || text_starts_with(name, IMPORT_PREFIX) ||
            is_importlib(recording, place));
}

/* The part of a file's path that names its module. Outside Python's own directories, nothing shows
 * where the packages begin, so only the last name is kept. */
static const char *module_path(const char *file)
{
    static const char *const roots[] = {"-packages/", "/lib/python3", "/lib64/python3"};
    for (size_t i = 0; i < COUNT_OF(roots); i++) {
        const char *root = strstr(file, roots[i]);
        const char *slash = root ? strchr(root + strlen(roots[i]) - 1, '/') : NULL;
        if (slash)
            return slash + 1;
    }
    return text_short_path(file);
}

/* The caller frees the result. */
static char *module_name(const char *file)
{
    if (text_starts_with(file, FROZEN))
        return alloc_printf("%.*s", (int)strcspn(file + strlen(FROZEN), ">"),
                            file + strlen(FROZEN));
    char *name = alloc_printf("%s", module_path(file));
    const char *suffix = text_ends_with(name, "/__init__.py") ? "/__init__.py"
                         : text_ends_with(name, ".py")        ? ".py"
                                                              : "";
    name[strlen(name) - strlen(suffix)] = '\0';
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '.';
    return name;
}

uint32_t imports_add_stack(struct recording *recording, uint32_t callers, uint32_t place)
{
    struct place frame = recording->places.items[place];
    bool follows_importlib = text_equals(
        recording_text(recording, recording_leaf(recording, callers)->name), NAME_IMPORT);
    const char *file = place_text(recording, &frame, PLACE_FILE);
    if (is_importlib(recording, &frame)) {
        if (follows_importlib)
            return callers;
        place = recording_add_place(recording, FRAME_PYTHON,
                                    string_pool_add(&recording->strings, NAME_IMPORT), 0);
    } else if (follows_importlib && file &&
               text_equals(recording_text(recording, frame.name), "<module>")) {
        AUTO_FREE char *module = module_name(file);
        AUTO_FREE char *text = alloc_printf(IMPORT_PREFIX "%s%c%s", module, '\0', file);
        size_t size = strlen(text) + 1 + strlen(file);
        place = recording_add_place(recording, FRAME_PYTHON,
                                    string_pool_add_bytes(&recording->strings, text, size),
                                    frame.address);
        callers = recording->stacks.items[callers].callers;
    }
    return recording_add_stack(recording, callers, place);
}
