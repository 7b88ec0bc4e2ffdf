#include "runtimes/python/classes.h"

#include "base/text.h"

/* Offsets within objects, in words. */
#define OBJECT_CLASS 1
#define OBJECT_DICTIONARY (-3) /* from 3.11 on */
#define OBJECT_VALUES (-4)     /* in 3.11 */
#define CLASS_INSTANCE_SIZE 4
#define CLASS_FLAGS 21
#define CLASS_DICTIONARY 33
#define CLASS_DICTIONARY_OFFSET 36
#define CLASS_SHARED_KEYS 109 /* in 3.11; one word later from 3.12 on */
#define FUNCTION_CODE_3_9 2
#define FUNCTION_CODE_3_10 6
#define CLASS_ORDER 43 /* tp_mro: a tuple of the class and its bases */
#define TUPLE_SIZE 2
#define TUPLE_ITEMS 3 /* from 3.14 on, a hash is here and the items are one word later */

#define HAS_INLINE_VALUES (1 << 2)
#define HAS_MANAGED_DICTIONARY (1 << 4)
#define IS_HEAP_TYPE (1 << 9)

#define MOST_ENTRIES 65536

struct dictionary {
    size_t references, type, used;
    uint64_t version;
    const void *keys;
    const void *const *values; /* NULL unless the keys are shared between instances */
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

static struct entries entries_in(const struct python_layout *layout, const void *any_keys)
{
    const struct keys_before_3_11 *old = any_keys;
    const struct keys *keys = any_keys;
    if (!any_keys)
        return (struct entries){0};
    if (layout->style >= PYTHON_3_11)
        return (struct entries){(const void *)(keys->index + (1UL << keys->log_index_bytes % 32)),
                                keys->has_only_strings ? 2 : 3, keys->count % MOST_ENTRIES};
    size_t width = old->size <= UINT8_MAX ? 1 : old->size <= UINT16_MAX ? 2 : 4;
    return (struct entries){(const void *)(old->index + old->size * width), 3,
                            old->count % MOST_ENTRIES};
}

static struct entries entries_of(const struct python_layout *layout, const void *class)
{
    const struct dictionary *dictionary = python_word(class, CLASS_DICTIONARY);
    return entries_in(layout, dictionary ? dictionary->keys : NULL);
}

/* `values` is NULL if the entries have their own. */
static const void *look_up(const struct python_layout *layout, struct entries entries,
                           const void *const *values, const char *name)
{
    for (size_t i = 0; i < entries.count; i++) {
        const void *const *end = entries.words + (i + 1) * entries.stride;
        if (end[-2] && python_string_equals(layout, end[-2], name))
            return values ? values[i] : end[-1];
    }
    return NULL;
}

bool python_has_type(const void *object, const char *name)
{
    return object &&
           text_equals(PYTHON_POINTER(python_word(object, OBJECT_CLASS), PYTHON_TYPE_NAME), name);
}

const void *python_class_module(const struct python_layout *layout, const void *class)
{
    return look_up(layout, entries_of(layout, class), NULL, "__module__");
}

const void *python_attribute(const struct python_layout *layout, const void *object,
                             const char *name)
{
    const uintptr_t *words = object;
    const uintptr_t *class = python_word(object, OBJECT_CLASS);
    bool is_managed = layout->values && class[CLASS_FLAGS] & HAS_MANAGED_DICTIONARY;
    if (!is_managed && (intptr_t) class[CLASS_DICTIONARY_OFFSET] <= 0)
        return NULL;
    uintptr_t slot = is_managed ? words[OBJECT_DICTIONARY]
                                : PYTHON_MEMBER(uintptr_t, object, class[CLASS_DICTIONARY_OFFSET]);
    size_t header = layout->values == PYTHON_VALUES_INLINE;
    if (slot && slot % 2 == 0) {
        const struct dictionary *dictionary = (const void *)slot;
        return look_up(layout, entries_in(layout, dictionary->keys),
                       dictionary->values ? dictionary->values + header : NULL, name);
    }
    uintptr_t values = !is_managed                              ? 0
                       : layout->values == PYTHON_VALUES_BEFORE ? words[OBJECT_VALUES]
                       : slot                                   ? slot + 1
                       : header && class[CLASS_FLAGS] & HAS_INLINE_VALUES
                           ? (uintptr_t)object + class[CLASS_INSTANCE_SIZE]
                           : 0;
    if (!values)
        return NULL;
    const void *keys = python_word(class, CLASS_SHARED_KEYS + (layout->style > PYTHON_3_11));
    return look_up(layout, entries_in(layout, keys), (const void *const *)values + header, name);
}

/* Searches the attributes of a class and its bases. Returns the matching entry's key, or NULL. */
static const void *search(const struct python_layout *layout, const void **class,
                          bool (*matches)(const struct python_layout *, const void *, const void *),
                          const void *wanted)
{
    const void *const *order = python_word(*class, CLASS_ORDER);
    const void *const *bases = order + TUPLE_ITEMS + (order[TUPLE_ITEMS] != *class);
    for (size_t base = 0; base < (uintptr_t)order[TUPLE_SIZE] % MOST_ENTRIES; base++) {
        struct entries entries = entries_of(layout, *class = bases[base]);
        for (size_t i = 1; i <= entries.count; i++)
            if (matches(layout, entries.words[i * entries.stride - 1], wanted))
                return entries.words[i * entries.stride - 2];
    }
    return NULL;
}

static bool is_same(const struct python_layout *layout, const void *value, const void *wanted)
{
    (void)layout;
    return value == wanted;
}

static bool has_code(const struct python_layout *layout, const void *value, const void *code)
{
    return python_has_type(value, "function") &&
           python_word(value, layout->style == PYTHON_3_9 ? FUNCTION_CODE_3_9
                                                          : FUNCTION_CODE_3_10) == code;
}

const char *python_class_with_method(const struct python_layout *layout, const void *object,
                                     const void *code)
{
    const void *class = object ? python_word(object, OBJECT_CLASS) : NULL;
    return class && ((const uintptr_t *)class)[CLASS_FLAGS] & IS_HEAP_TYPE &&
                   search(layout, &class, has_code, code)
               ? PYTHON_POINTER(class, PYTHON_TYPE_NAME)
               : NULL;
}

const void *python_class_name_of(const struct python_layout *layout, const void *class,
                                 const void *value)
{
    return search(layout, &class, is_same, value);
}
