/* NVTX's payload extension. Its ranges carry a structure in place of a name, and a schema says
 * which member is the message. Of the other members, only NCCL's size and communicator are
 * recorded. */
#include "base/builder.h"
#include "base/macros.h"
#include "record/probes/cuda/cuda.h"
#include "record/probes/cuda/nvtx.h"

#include <stdlib.h>
#include <string.h>

#define MODULE_PAYLOAD 2
#define FIRST_DYNAMIC_SCHEMA (1ULL << 32)

enum entry_type {
    TYPE_LAST_DESCRIBED = 27, /* the program supplies the sizes of the types up to this one */
    TYPE_STRING = 75,
    TYPE_UTF8,
    TYPE_UTF16,
    TYPE_UTF32,
    TYPE_REGISTERED_STRING = 80,
};

enum entry_flag {
    ENTRY_POINTER = 1 << 1,
    ENTRY_FROM_BASE = 1 << 2, /* this and the next: the member is an offset, not a pointer */
    ENTRY_FROM_HERE = 1 << 3,
    ENTRY_INDIRECT = ENTRY_POINTER | ENTRY_FROM_BASE | ENTRY_FROM_HERE,
    ENTRY_FIXED_ARRAY = 1 << 4,
    ENTRY_ENDS_IN_ZERO = 2 << 4,
    ENTRY_ARRAY = 7 << 4,
    ENTRY_MESSAGE = 1 << 10,
    ENTRY_MEANING = 3 << 10,
};

enum schema_member {
    HAS_NAME = 1 << 1,
    HAS_ENTRIES = 1 << 4,
    HAS_COUNT = 1 << 5,
    HAS_PACKING = 1 << 7,
    HAS_ID = 1 << 8,
};

struct entry {
    uint64_t flags;
    uint64_t type;
    const char *texts[2];
    uint64_t length;
    uint64_t offset; /* 0: as a compiler would place it */
    const void *unused[2];
};

struct schema_request {
    uint64_t members;
    const char *name;
    uint64_t unused[2];
    const struct entry *entries;
    size_t count;
    size_t size;
    size_t packing;
    uint64_t id;
};

struct shape {
    uint16_t size;
    uint16_t alignment;
};

struct module {
    uint16_t version;
    uint16_t size;
    uint16_t id;
    uint16_t compatibility;
    size_t segment_count;
    struct {
        size_t id;
        size_t slot_count;
        intptr_t *slots;
    } * segments;
    const void *unused;
    const struct shape *shapes;
};

struct schema {
    struct schema *next;
    const char *domain;
    uint64_t id;
    /* The members of interest. The type of one that was not found is 0. */
    struct entry message;
    struct entry bytes;
    struct entry group;
    char name[];
};

static struct schema *schemas;
static struct shape shapes[TYPE_REGISTERED_STRING + 1] = {
    [32] = {1, 1}, [33] = {16, 16}, [34] = {16, 16}, [42] = {2, 2}, [43] = {4, 4},
    [44] = {8, 8}, [45] = {16, 16}, [50] = {2, 2},   [52] = {4, 4}, [68] = {4, 4},
    [69] = {4, 4}, [70] = {8, 8},   [71] = {4, 4},   [72] = {8, 8}, [73] = {4, 4},
    [74] = {8, 8}, [75] = {1, 1},   [76] = {1, 1},   [77] = {2, 2}, [78] = {4, 4},
};

static bool is_string(uint64_t type)
{
    return type >= TYPE_STRING && type <= TYPE_UTF32;
}

static bool holds_address(const struct entry *entry)
{
    return entry->flags & ENTRY_INDIRECT || entry->type == TYPE_REGISTERED_STRING ||
           (is_string(entry->type) && !entry->length && !(entry->flags & ENTRY_ARRAY));
}

/* The size and alignment of one element of the entry. The size is 0 for a nested schema. */
static struct shape shape_of(const struct entry *entry)
{
    if (holds_address(entry))
        return (struct shape){sizeof(void *), _Alignof(void *)};
    return entry->type < COUNT_OF(shapes) ? shapes[entry->type] : (struct shape){0};
}

/* Returns the size of the whole entry, or 0 if that is variable or unknown. */
static uint64_t size_of(const struct entry *entry)
{
    uint64_t array = entry->flags & ENTRY_ARRAY;
    if (holds_address(entry) || (!array && !is_string(entry->type)))
        return shape_of(entry).size;
    return array <= ENTRY_FIXED_ARRAY ? shape_of(entry).size * entry->length : 0;
}

static void consider_member(struct schema *schema, const struct entry *entry)
{
    const char *name = entry->texts[0];
    bool is_word = name && !holds_address(entry) && size_of(entry) == sizeof(uint64_t);
    if ((entry->flags & ENTRY_MEANING) == ENTRY_MESSAGE && !schema->message.type)
        schema->message = *entry;
    else if (is_word && strcmp(name, "Message size [bytes]") == 0)
        schema->bytes = *entry;
    else if (is_word && strcmp(name, "NCCL communicator ID") == 0)
        schema->group = *entry;
}

static void find_members(struct schema *schema, const struct schema_request *request)
{
    size_t count = request->members & HAS_COUNT && request->count ? request->count : SIZE_MAX;
    size_t packing = request->members & HAS_PACKING && request->packing ? request->packing : 16;
    uint64_t end = 0;
    bool is_placed = true;
    for (size_t i = 0; request->members & HAS_ENTRIES && i < count && request->entries[i].type;
         i++) {
        struct entry entry = request->entries[i];
        uint64_t alignment = GREATER(LESSER(shape_of(&entry).alignment, packing), 1);
        is_placed |= entry.offset != 0;
        if (!entry.offset)
            entry.offset = (end + alignment - 1) / alignment * alignment;
        if (is_placed)
            consider_member(schema, &entry);
        end = entry.offset + size_of(&entry);
        is_placed &= end > entry.offset;
    }
}

static uint64_t register_schema(const char *domain, const struct schema_request *request)
{
    static uint64_t next_id = FIRST_DYNAMIC_SCHEMA;
    if (!request)
        return 0;
    const char *name = request->members & HAS_NAME && request->name ? request->name : "";
    struct schema *schema = calloc(1, sizeof *schema + strlen(name) + 1);
    if (!schema)
        return 0;
    schema->domain = domain;
    schema->id = request->members & HAS_ID && request->id
                     ? request->id
                     : __atomic_fetch_add(&next_id, 1, __ATOMIC_RELAXED);
    find_members(schema, request);
    memcpy(schema->name, name, strlen(name) + 1);
    schema->next = __atomic_load_n(&schemas, __ATOMIC_RELAXED);
    while (!__atomic_compare_exchange_n(&schemas, &schema->next, schema, true, __ATOMIC_RELEASE,
                                        __ATOMIC_RELAXED)) {
    }
    return schema->id;
}

static const struct schema *find_schema(const char *domain, uint64_t id)
{
    const struct schema *schema = __atomic_load_n(&schemas, __ATOMIC_ACQUIRE);
    while (schema && (schema->id != id || schema->domain != domain))
        schema = schema->next;
    return schema;
}

static const char *copy_text(uint64_t type, const char *from, size_t size, struct nvtx_text *room)
{
    struct builder text = builder_over(room->text, sizeof room->text);
    size_t width = shapes[type].size;
    for (size_t at = 0; width <= size - at && text.size + sizeof(uint32_t) < text.capacity;
         at += width) {
        uint32_t unit = 0; /* every machine that has CUDA is little-endian */
        memcpy(&unit, from + at, width);
        if (!unit)
            break;
        if (width == 1)
            builder_add_char(&text, (char)unit);
        else
            builder_add_unicode(&text, unit);
    }
    return room->text;
}

static const char *read_message(const struct entry *entry, const struct nvtx_payload *payload,
                                struct nvtx_text *room)
{
    uint64_t array = entry->flags & ENTRY_ARRAY;
    if ((!is_string(entry->type) && entry->type != TYPE_REGISTERED_STRING) || !payload->bytes ||
        array > ENTRY_ENDS_IN_ZERO || entry->offset + shape_of(entry).size > payload->size)
        return NULL;
    const char *text = payload->bytes + entry->offset;
    size_t size = payload->size - entry->offset;
    if (holds_address(entry)) {
        const char *base = entry->flags & ENTRY_FROM_HERE ? text : payload->bytes;
        intptr_t word;
        memcpy(&word, text, sizeof word);
        text =
            entry->flags & (ENTRY_FROM_BASE | ENTRY_FROM_HERE) ? base + word : (const char *)word;
        size = SIZE_MAX;
    }
    if (!text || entry->type == TYPE_REGISTERED_STRING)
        return text;
    if (entry->length && array != ENTRY_ENDS_IN_ZERO)
        size = LESSER(size, entry->length * shapes[entry->type].size);
    return copy_text(entry->type, text, size, room);
}

/* A payload's schema ID may be an entry type: the payload is then one value of that type. */
const char *nvtx_payload_message(const char *domain, const struct nvtx_payload *payloads,
                                 size_t count, struct nvtx_text *room)
{
    const char *name = NULL;
    for (size_t i = 0; payloads && i < count; i++) {
        const struct schema *schema = find_schema(domain, payloads[i].schema);
        struct entry plain = {.flags = ENTRY_ENDS_IN_ZERO, .type = payloads[i].schema};
        const char *message = read_message(schema ? &schema->message : &plain, &payloads[i], room);
        if (message)
            return message;
        if (!name && schema && schema->name[0])
            name = schema->name;
    }
    return name;
}

static void read_word(const struct entry *entry, const struct nvtx_payload *payload, uint64_t *word)
{
    if (entry->type && payload->bytes && entry->offset + sizeof *word <= payload->size)
        memcpy(word, payload->bytes + entry->offset, sizeof *word);
}

void nvtx_payload_read_traffic(const char *domain, const struct nvtx_payload *payloads,
                               size_t count)
{
    struct nvtx_traffic *traffic = nvtx_open_traffic(domain);
    for (size_t i = 0; traffic && payloads && i < count; i++) {
        const struct schema *schema = find_schema(domain, payloads[i].schema);
        if (!schema)
            continue;
        read_word(&schema->bytes, &payloads[i], &traffic->bytes);
        read_word(&schema->group, &payloads[i], &traffic->group);
    }
}

#define WITH_PAYLOAD(type, action)                                                            \
    static type action(const char *domain, const struct nvtx_payload *payloads, size_t count) \
    {                                                                                         \
        struct nvtx_text room;                                                                \
        return nvtx_##action(domain, nvtx_payload_message(domain, payloads, count, &room));   \
    }

WITH_PAYLOAD(int, mark)
WITH_PAYLOAD(int, push)
WITH_PAYLOAD(uint64_t, start)

static int pop(const char *domain, const struct nvtx_payload *payloads, size_t count)
{
    nvtx_payload_read_traffic(domain, payloads, count);
    return nvtx_pop(domain);
}

static void end(const char *domain, uint64_t id, const struct nvtx_payload *payloads, size_t count)
{
    (void)payloads, (void)count;
    nvtx_end(domain, id);
}

EXPORTED int InitializeInjectionNvtxExtension(const struct module *module)
{
    const intptr_t functions[] = {[0] = (intptr_t)register_schema,
                                  [2] = (intptr_t)mark,
                                  [3] = (intptr_t)push,
                                  [4] = (intptr_t)pop,
                                  [5] = (intptr_t)start,
                                  [6] = (intptr_t)end};
    if (module->id != MODULE_PAYLOAD || module->size < sizeof *module || !module->segment_count ||
        !injection_join())
        return 0;
    if (module->shapes)
        memcpy(shapes + 1, module->shapes + 1, TYPE_LAST_DESCRIBED * sizeof *shapes);
    for (size_t i = 0; i < LESSER(COUNT_OF(functions), module->segments->slot_count); i++)
        if (functions[i])
            module->segments->slots[i] = functions[i];
    return 1;
}
