/* The hook call is inserted before a method's bytecode, padded to a multiple of four bytes. So
 * relative jumps and the padding of switches stay valid, and only tables of absolute offsets need
 * updating. The format is in chapter 4 of the Java Virtual Machine Specification. */
#include "record/probes/java/class_file.h"

#include "base/cursor.h"
#include "base/macros.h"

#include <stdlib.h>
#include <string.h>

#define MAGIC 0xcafebabe
#define PREFIX_SIZE 8
#define PREFIX_STACK 2
#define ROOM_TO_GROW 256
#define ADDED_CONSTANTS 4
#define PRIVATE_STATIC_NATIVE_SYNTHETIC 0x110a

enum constant_tag {
    CONSTANT_UTF8 = 1,
    CONSTANT_LONG = 5,
    CONSTANT_DOUBLE = 6,
    CONSTANT_METHOD = 10,
    CONSTANT_NAME_AND_TYPE = 12,
};

enum opcode {
    OP_NOP = 0x00,
    OP_BIPUSH = 0x10,
    OP_ALOAD_0 = 0x2a,
    OP_INVOKESTATIC = 0xb8,
};

/* The kinds of stack map frame, by the first byte of each range. */
enum frame_type {
    FRAME_SAME = 0,
    FRAME_ONE_ITEM = 64,
    FRAME_RESERVED = 128,
    FRAME_ONE_ITEM_EXTENDED = 247,
    FRAME_SAME_EXTENDED = 251,
    FRAME_FULL = 255,
};

enum item_tag {
    ITEM_OBJECT = 7,
    ITEM_UNINITIALISED = 8,
};

struct rewrite {
    struct cursor file;
    uint8_t *out;
    size_t size;
    size_t capacity;
    const uint8_t **texts; /* by constant index: a UTF-8 constant's length field, or NULL */
    unsigned constants;    /* the original constant_pool_count: the first new one's index */
};

static void put_bytes(struct rewrite *to, const void *bytes, size_t size)
{
    if (!bytes || size > to->capacity - to->size) {
        cursor_fail(&to->file);
        return;
    }
    memcpy(to->out + to->size, bytes, size);
    to->size += size;
}

static void put_number(struct rewrite *to, uint64_t value, unsigned size)
{
    while (size--)
        put_bytes(to, &(uint8_t){(uint8_t)(value >> 8 * size)}, 1);
}

static void set_number(struct rewrite *to, size_t offset, uint64_t value, unsigned size)
{
    while (size-- && !to->file.failed)
        to->out[offset++] = (uint8_t)(value >> 8 * size);
}

static void copy(struct rewrite *to, uint64_t size)
{
    put_bytes(to, cursor_take(&to->file, size), size);
}

/* Copies a number of `size` bytes, adding `increase`. Returns the original value. */
static unsigned copy_number(struct rewrite *to, unsigned size, unsigned increase)
{
    unsigned value = (unsigned)cursor_unsigned(&to->file, size);
    put_number(to, value + increase, size);
    return value;
}

static bool constant_starts_with(const struct rewrite *to, uint64_t constant, const char *text)
{
    const uint8_t *found = constant < to->constants ? to->texts[constant] : NULL;
    return found && !to->file.failed && (size_t)(found[0] << 8 | found[1]) >= strlen(text) &&
           memcmp(found + 2, text, strlen(text)) == 0;
}

static bool constant_is(const struct rewrite *to, uint64_t constant, const char *text)
{
    return constant_starts_with(to, constant, text) &&
           (size_t)(to->texts[constant][0] << 8 | to->texts[constant][1]) == strlen(text);
}

static void copy_constants(struct rewrite *to)
{
    static const uint8_t sizes[] = {
        [3] = 4,  [4] = 4,  [5] = 8,  [6] = 8,  [7] = 2,  [8] = 2,  [9] = 4,  [10] = 4,
        [11] = 4, [12] = 4, [15] = 3, [16] = 2, [17] = 4, [18] = 4, [19] = 2, [20] = 2};
    for (unsigned constant = 1; constant < to->constants && !to->file.failed; constant++) {
        unsigned tag = copy_number(to, 1, 0);
        if (tag == CONSTANT_UTF8) {
            to->texts[constant] = to->file.at;
            copy(to, copy_number(to, 2, 0));
        } else if (tag < COUNT_OF(sizes) && sizes[tag]) {
            copy(to, sizes[tag]);
        } else {
            cursor_fail(&to->file);
        }
        constant += tag == CONSTANT_LONG || tag == CONSTANT_DOUBLE;
    }
}

static void put_text(struct rewrite *to, const char *text)
{
    put_number(to, CONSTANT_UTF8, 1);
    put_number(to, strlen(text), 2);
    put_bytes(to, text, strlen(text));
}

/* Appends four constants: the hook's name, its signature, their NameAndType, and the Methodref. */
static void add_constants(struct rewrite *to)
{
    struct cursor ahead = to->file;
    cursor_take(&ahead, 2);
    put_text(to, HOOK_NAME);
    put_text(to, HOOK_SIGNATURE);
    put_number(to, CONSTANT_NAME_AND_TYPE, 1);
    put_number(to, to->constants, 2);
    put_number(to, to->constants + 1, 2);
    put_number(to, CONSTANT_METHOD, 1);
    put_number(to, cursor_unsigned(&ahead, 2), 2);
    put_number(to, to->constants + 2, 2);
}

static void move_items(struct rewrite *to, unsigned count)
{
    while (count-- && !to->file.failed) {
        unsigned tag = copy_number(to, 1, 0);
        if (tag == ITEM_OBJECT || tag == ITEM_UNINITIALISED)
            copy_number(to, 2, tag == ITEM_UNINITIALISED ? PREFIX_SIZE : 0);
    }
}

/* Each frame's offset is relative to the one before, so only the first moves. */
static void move_stack_map(struct rewrite *to)
{
    unsigned count = copy_number(to, 2, 0);
    for (unsigned shift = PREFIX_SIZE; count-- && !to->file.failed; shift = 0) {
        unsigned type = cursor_byte(&to->file);
        bool is_short = type < FRAME_RESERVED;
        if (is_short && shift) {
            put_number(to, type < FRAME_ONE_ITEM ? FRAME_SAME_EXTENDED : FRAME_ONE_ITEM_EXTENDED,
                       1);
            put_number(to, type % FRAME_ONE_ITEM + shift, 2);
        } else {
            put_number(to, type, 1);
        }
        if (!is_short)
            copy_number(to, 2, shift);
        if (type == FRAME_FULL) {
            move_items(to, copy_number(to, 2, 0));
            move_items(to, copy_number(to, 2, 0));
        } else if (type > FRAME_SAME_EXTENDED) {
            move_items(to, type - FRAME_SAME_EXTENDED);
        } else {
            move_items(to, is_short ? type >= FRAME_ONE_ITEM : type == FRAME_ONE_ITEM_EXTENDED);
        }
    }
}

/* Shifts a table whose rows hold `offsets` 2-byte code offsets, followed by `rest` other bytes. */
static void move_table(struct rewrite *to, unsigned offsets, unsigned rest)
{
    for (unsigned rows = copy_number(to, 2, 0); rows && !to->file.failed; rows--) {
        for (unsigned i = 0; i < offsets; i++)
            copy_number(to, 2, PREFIX_SIZE);
        copy(to, rest);
    }
}

/* Other attributes, such as type annotations, are copied unchanged: the JVM ignores them. */
static void move_code_attribute(struct rewrite *to)
{
    unsigned name = copy_number(to, 2, 0);
    size_t length_at = to->size;
    unsigned length = copy_number(to, 4, 0);
    if (constant_is(to, name, "StackMapTable"))
        move_stack_map(to);
    else if (constant_is(to, name, "LineNumberTable"))
        move_table(to, 1, 2);
    else if (constant_is(to, name, "LocalVariableTable") ||
             constant_is(to, name, "LocalVariableTypeTable"))
        move_table(to, 1, 8);
    else
        copy(to, length);
    set_number(to, length_at, to->size - length_at - 4, 4);
}

static void hook_code(struct rewrite *to, const struct class_hook *hook)
{
    unsigned method = to->constants + 3;
    const uint8_t prefix[PREFIX_SIZE] = {
        OP_ALOAD_0 + hook->local, OP_BIPUSH,       hook->code, OP_INVOKESTATIC,
        (uint8_t)(method >> 8),   (uint8_t)method, OP_NOP,     OP_NOP};
    copy_number(to, 2, PREFIX_STACK);
    copy(to, 2);
    unsigned code_size = copy_number(to, 4, PREFIX_SIZE);
    if (code_size > UINT16_MAX - PREFIX_SIZE)
        cursor_fail(&to->file);
    put_bytes(to, prefix, sizeof prefix);
    copy(to, code_size);
    move_table(to, 3, 2);
    for (unsigned count = copy_number(to, 2, 0); count && !to->file.failed; count--)
        move_code_attribute(to);
}

/* Copies a field or a method. Returns whether it got a hook. */
static bool copy_member(struct rewrite *to, const char *class_name, const struct class_hook *hooks,
                        size_t count)
{
    copy(to, 2);
    unsigned name = copy_number(to, 2, 0);
    unsigned signature = copy_number(to, 2, 0);
    const struct class_hook *hook = NULL;
    for (size_t i = 0; i < count; i++)
        if (strcmp(hooks[i].class_name, class_name) == 0 &&
            constant_is(to, name, hooks[i].method) &&
            constant_starts_with(to, signature, hooks[i].signature))
            hook = &hooks[i];
    bool hooked = false;
    for (unsigned left = copy_number(to, 2, 0); left && !to->file.failed; left--) {
        bool is_code = constant_is(to, copy_number(to, 2, 0), "Code");
        size_t length_at = to->size;
        unsigned length = copy_number(to, 4, 0);
        if (hook && is_code) {
            hook_code(to, hook);
            set_number(to, length_at, to->size - length_at - 4, 4);
            hooked = true;
        } else {
            copy(to, length);
        }
    }
    return hooked;
}

static bool is_hooked_already(const struct rewrite *to)
{
    for (unsigned constant = 1; constant < to->constants; constant++)
        if (constant_is(to, constant, HOOK_NAME))
            return true;
    return false;
}

static bool copy_body(struct rewrite *to, const char *class_name, const struct class_hook *hooks,
                      size_t count)
{
    copy(to, 6); /* access_flags, this_class and super_class */
    copy(to, 2ULL * copy_number(to, 2, 0));
    for (unsigned fields = copy_number(to, 2, 0); fields && !to->file.failed; fields--)
        copy_member(to, class_name, hooks, 0);
    bool hooked = false;
    for (unsigned methods = copy_number(to, 2, 1); methods && !to->file.failed; methods--)
        hooked |= copy_member(to, class_name, hooks, count);
    put_number(to, PRIVATE_STATIC_NATIVE_SYNTHETIC, 2);
    put_number(to, to->constants, 2);
    put_number(to, to->constants + 1, 2);
    put_number(to, 0, 2);
    copy(to, cursor_left(&to->file));
    return hooked;
}

uint8_t *class_file_add_hooks(const uint8_t *bytes, size_t *size, const char *class_name,
                              const struct class_hook *hooks, size_t count)
{
    struct rewrite to = {.file = cursor_over(bytes, *size, true), .capacity = *size + ROOM_TO_GROW};
    to.out = malloc(to.capacity);
    if (!to.out)
        return NULL;
    bool sound = copy_number(&to, 4, 0) == MAGIC;
    copy(&to, 4);
    to.constants = copy_number(&to, 2, ADDED_CONSTANTS);
    to.texts = calloc(to.constants + 1, sizeof *to.texts);
    sound &= to.texts && to.constants <= UINT16_MAX - ADDED_CONSTANTS;
    if (sound) {
        copy_constants(&to);
        add_constants(&to);
        sound =
            !is_hooked_already(&to) && copy_body(&to, class_name, hooks, count) && !to.file.failed;
    }
    free(to.texts);
    if (!sound) {
        free(to.out);
        return NULL;
    }
    *size = to.size;
    return to.out;
}
