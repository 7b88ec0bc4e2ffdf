#include "symbols/file_tree.h"

#include "base/hash.h"
#include "base/message.h"
#include "base/vector.h"

#include <elfutils/libdwelf.h>
#include <fts.h>

#define MOST_ENTRIES 200000

struct tree {
    char *directory;
    VECTOR(struct tree_file {
        char *path;
        uint64_t key;
    })
    files;
};

static VECTOR(struct tree) trees;

/* Returns a hash of the file's build ID or else of its code; 0 if it has neither. */
static uint64_t key_of(const char *path)
{
    struct elf_file file;
    if (!elf_file_open(&file, path))
        return 0;
    const void *id;
    ssize_t size = dwelf_elf_gnu_build_id(file.elf, &id);
    uint64_t key = size > 0 ? hash_bytes(id, (size_t)size) : elf_file_code_hash(&file);
    elf_file_close(&file);
    return key;
}

static void read_tree(struct tree *tree)
{
    FTS *walk = fts_open((char *[]){tree->directory, NULL},
                         FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_XDEV, NULL);
    size_t count = 0;
    for (const FTSENT *entry; walk && count < MOST_ENTRIES && (entry = fts_read(walk)); count++) {
        progress("searching %s: %zu files", tree->directory, count);
        uint64_t key =
            entry->fts_info == FTS_F || entry->fts_info == FTS_SL ? key_of(entry->fts_path) : 0;
        if (key)
            *VECTOR_ADD(&tree->files) =
                (struct tree_file){alloc_printf("%s", entry->fts_path), key};
    }
    if (count == MOST_ENTRIES)
        message("only the first %d files in %s were searched; name a directory further down",
                MOST_ENTRIES, tree->directory);
    if (walk)
        fts_close(walk);
}

static const struct tree *tree_of(const char *directory)
{
    VECTOR_EACH(tree, &trees)
        if (strcmp(tree->directory, directory) == 0)
            return tree;
    struct tree *tree = VECTOR_ADD(&trees);
    *tree = (struct tree){.directory = alloc_printf("%s", directory)};
    read_tree(tree);
    return tree;
}

const char *file_tree_next(const char *directory, const struct module_identity *module,
                           size_t *position)
{
    uint64_t key = module->build_id_size ? hash_bytes(module->build_id, module->build_id_size)
                                         : module->code_hash;
    const struct tree *tree = key ? tree_of(directory) : NULL;
    while (tree && *position < tree->files.count)
        if (tree->files.items[(*position)++].key == key)
            return tree->files.items[*position - 1].path;
    return NULL;
}
