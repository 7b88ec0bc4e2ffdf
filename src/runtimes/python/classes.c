#include "runtimes/python/classes.h"

#include "base/text.h"

/* Offsets within objects, in words. */
#define CLASS_DICTIONARY 33
#define CLASS_ORDER 43 /* tp_mro: a tuple of the class and its bases */
#define TUPLE_SIZE 2
#define TUPLE_ITEMS 3 /* from 3.14 on, a hash is here and the items are one word later */

#define MOST_ENTRIES 65536

struct dictionary {
    size_t references, type, used;
    uint64_t version;
    const void *keys;
};

struct keys_before_3_11 {
    size_t references, size, lookup, usable, count;
    char index[];
};

struct keys {
    size_t references;
    uint8_t log_size, log_index_bytes, has_only_strings;
    uint32_t version;
    size_t usable, count;
    char index[];
};

/* Each entry ends with a key and its value. */
struct entries {
    const void *const *words;
    size_t stride;
    size_t count;
};

static struct entries entries_of(const struct python_layout *layout, const void *class)
{
    const struct dictionary *dictionary = python_word(class, CLASS_DICTIONARY);
    if (!dictionary)
        return (struct entries){0};
    const struct keys_before_3_11 *old = dictionary->keys;
    const struct keys *keys = dictionary->keys;
    if (layout->style >= PYTHON_3_11)
        return (struct entries){(const void *)(keys->index + (1UL << keys->log_index_bytes % 32)),
                                keys->has_only_strings ? 2 : 3, keys->count % MOST_ENTRIES};
    size_t width = old->size <= UINT8_MAX ? 1 : old->size <= UINT16_MAX ? 2 : 4;
    return (struct entries){(const void *)(old->index + old->size * width), 3,
                            old->count % MOST_ENTRIES};
}

const void *python_class_module(const struct python_layout *layout, const void *class)
{
    struct entries entries = entries_of(layout, class);
    for (size_t i = 1; i <= entries.count; i++) {
        char text[sizeof "__module__" + 1];
        struct builder key = builder_over(text, sizeof text);
        const void *const *end = entries.words + i * entries.stride;
        if (end[-1])
            python_string_add(layout, end[-2], &key);
        if (text_equals(text, "__module__"))
            return end[-1];
    }
    return NULL;
}

const void *python_class_name_of(const struct python_layout *layout, const void *class,
                                 const void *value)
{
    const void *const *order = python_word(class, CLASS_ORDER);
    const void *const *bases = order + TUPLE_ITEMS + (order[TUPLE_ITEMS] != class);
    for (size_t base = 0; base < (uintptr_t)order[TUPLE_SIZE] % MOST_ENTRIES; base++) {
        struct entries entries = entries_of(layout, bases[base]);
        for (size_t i = 1; i <= entries.count; i++)
            if (entries.words[i * entries.stride - 1] == value)
                return entries.words[i * entries.stride - 2];
    }
    return NULL;
}
