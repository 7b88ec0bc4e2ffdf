/* Embeds the source lines around those in the stacks. A recording can name any file, and the page
 * may be shared, so only files with the suffix of a programming language are read. */
#include "base/text.h"
#include "base/text_file.h"
#include "views/html/parts.h"

#include <strings.h>
#include <sys/stat.h>

#define LINES_AROUND 6
#define MOST_MEGABYTES 8
#define MOST_LINE_WIDTH 200
#define TAB_WIDTH 4
#define STALE_AFTER_NS NS_PER_SECOND

static bool is_source(const char *path)
{
    static const char *const suffixes[] = {
        "c",  "h",  "cc", "cpp", "cxx", "hh", "hpp", "hxx", "inl", "tcc",  "cu", "cuh",
        "cl", "rs", "go", "py",  "pyx", "f",  "f90", "f95", "f03", "java", "kt", "scala"};
    const char *dot = strrchr(path, '.');
    for (size_t i = 0; dot && i < COUNT_OF(suffixes); i++)
        if (strcasecmp(dot + 1, suffixes[i]) == 0)
            return true;
    return false;
}

/* Frees `path`. If it is a source file, returns its real path, which the caller frees; or NULL. */
static char *try_path(char *path)
{
    char *real = realpath(path, NULL);
    free(path);
    struct stat status;
    if (real && is_source(real) && stat(real, &status) == 0 && S_ISREG(status.st_mode))
        return real;
    free(real);
    return NULL;
}

/* A Java class records only its file's base name, so derive the directory from the package. */
static char *find_java(const char *root, const char *file, const char *function)
{
    static const char *const trees[] = {"src/main/java", "src/test/java", "src", "."};
    AUTO_FREE char *package = alloc_printf("%s", function);
    for (int part = 0; part < 2; part++)
        *(strrchr(package, '.') ? strrchr(package, '.') : package) = '\0';
    for (char *c = package; (c = strchr(c, '.'));)
        *c = '/';
    char *found = NULL;
    for (size_t i = 0; !found && i < COUNT_OF(trees); i++)
        found = try_path(alloc_printf("%s/%s/%s/%s", root, trees[i], package, file));
    return found;
}

/* Tries ever shorter suffixes of `file` under the --source directory, then `file` itself. */
static char *find(const char *directory, const char *file, const char *function)
{
    char *found = NULL;
    bool is_bare_java = !strchr(file, '/') && text_ends_with(file, ".java");
    for (const char *tail = file; directory && tail && !found; tail = strchr(tail + 1, '/'))
        found = try_path(alloc_printf("%s/%s", directory, tail));
    if (!found && is_bare_java)
        found = find_java(directory ? directory : ".", file, function);
    return found ? found : try_path(alloc_printf("%s", file));
}

static void write_line(struct html *html, uint32_t number, const char *text, size_t *room)
{
    char line[MOST_LINE_WIDTH + TAB_WIDTH + 1];
    size_t size = 0;
    for (; *text && *text != '\n' && size < MOST_LINE_WIDTH; text++) {
        do
            line[size++] = (char)(*text == '\t' ? ' ' : *text);
        while (*text == '\t' && size % TAB_WIDTH);
    }
    line[size] = '\0';
    char key[sizeof "4294967295"];
    snprintf(key, sizeof key, "%u", number);
    json_name(&html->json, key, line);
    *room -= LESSER(*room, size + sizeof key);
}

static int compare_lines(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

void html_write_source(struct html *html, const char *file, const char *function, id_table *lines,
                       size_t *room)
{
    if (html->request->without_sources || !lines->count || !*room || !is_source(file))
        return;
    struct error unused;
    struct stat status;
    AUTO_FREE char *path = find(html->request->sources, file, function);
    AUTO_FREE char *text = path ? text_file_read(path, MOST_MEGABYTES, &unused) : NULL;
    if (!text || stat(path, &status) != 0)
        return;
    html->source_files++;
    uint64_t changed_ns = (uint64_t)status.st_mtim.tv_sec * NS_PER_SECOND;
    json_boolean(&html->json, "newer",
                 changed_ns > recording_start_wall_ns(html->profile->recording) + STALE_AFTER_NS);
    VECTOR_SORT(lines, compare_lines);
    json_begin_object(&html->json, "lines");
    const char *line = text;
    for (uint32_t number = 1, at = 0; *line && at < lines->count && *room; number++) {
        if ((uint64_t)number + LINES_AROUND >= lines->items[at])
            write_line(html, number, line, room);
        while (at < lines->count && number >= (uint64_t)lines->items[at] + LINES_AROUND)
            at++;
        line += strcspn(line, "\n");
        line += *line != '\0';
    }
    json_end_object(&html->json);
}
