/* Only a thread itself changes its chain of frames, and each frame keeps its code alive. So the
 * chain is sound whenever the interpreter has called out, with or without the GIL.
 *
 * A signal can also land while a frame is linked or unlinked. Then the first two links may be stale
 * or not yet set, so those are probed. What is left is the runtime's shutdown, which unmaps the
 * frames of daemon threads as they run. That is looked for first, and memory_try() covers the race.
 */
#include "probes/python/frames.h"

#include "agent/agent.h"
#include "agent/interpreter.h"
#include "agent/memory.h"
#include "base/macros.h"
#include "base/text.h"
#include "probes/python/code.h"

#include <limits.h>
#include <pthread.h>

#define DOUBTFUL_LINKS 2
#define MISSES_PER_SEARCH 64 /* on a thread that runs no Python */
#define MOST_LINKS (2 * JOURNAL_MAX_DEPTH)
#define REFERENCE_TAG 1 /* from 3.14 on, in a frame's pointer to its code */
#define TYPE_NAME (3 * sizeof(void *))

enum frame_owner {
    OWNED_BY_GENERATOR = 1,
    OWNED_BY_LOOP = 3, /* or more */
};

static struct {
    const struct python_layout *layout;
    const void *const *finalizing;
    pthread_key_t state_key;
    const void *code_type;
} python;

struct reader {
    struct agent_thread *thread;
    size_t count;
    unsigned doubts; /* how many more links need a probe */
    uintptr_t probed_page;
};

void python_frames_start(const struct python_layout *layout, const void *const *finalizing)
{
    python.layout = layout;
    python.finalizing = finalizing;
    python.state_key = PTHREAD_KEYS_MAX;
}

static bool probe(struct reader *reader, const void *object, size_t size)
{
    const struct stack_extent *stack = &reader->thread->stack;
    uintptr_t start = (uintptr_t)object;
    if (start % sizeof(void *))
        return false;
    if ((start >= stack->readable && start < stack->top && size <= stack->top - start) ||
        (reader->probed_page && start - reader->probed_page <= agent.page_size - size))
        return true;
    reader->probed_page = memory_is_readable(start, size) ? start & -agent.page_size : 0;
    return reader->probed_page;
}

static inline bool can_read(struct reader *reader, const void *object, size_t size)
{
    return object && (LIKELY(!reader->doubts) || probe(reader, object, size));
}

static bool is_own_state(const void *state)
{
    return PYTHON_MEMBER(unsigned long, state, python.layout->thread.id) ==
           (unsigned long)pthread_self();
}

/* The runtime keeps each thread's state under a key, whose own place moves between patch releases.
 * It takes a new one after a fork, and another library may then get the old. */
static __attribute__((noinline)) const void *search_state(struct reader *reader)
{
    for (pthread_key_t key = 0; key < PTHREAD_KEYS_MAX; key++) {
        const void *state = pthread_getspecific(key);
        if (state && probe(reader, state, python.layout->thread.id + sizeof(long)) &&
            is_own_state(state)) {
            __atomic_store_n(&python.state_key, key, __ATOMIC_RELAXED);
            return state;
        }
    }
    return NULL;
}

static const void *find_state(struct reader *reader)
{
    static __thread const void *known;
    static __thread unsigned misses;
    pthread_key_t key = __atomic_load_n(&python.state_key, __ATOMIC_RELAXED);
    const void *state = key < PTHREAD_KEYS_MAX ? pthread_getspecific(key) : NULL;
    if (UNLIKELY(!state && key < PTHREAD_KEYS_MAX && ++misses % MISSES_PER_SEARCH != 1))
        return NULL;
    if (UNLIKELY(!state || state != known))
        state = known = search_state(reader);
    misses = state ? 0 : misses;
    const void *finalizing = __atomic_load_n(python.finalizing, __ATOMIC_RELAXED);
    return !finalizing || finalizing == state ? state : NULL;
}

/* A program that embeds Python may have the type in its own data, in place of the library's. */
static __attribute__((noinline)) bool learn_code_type(struct reader *reader, const void *type)
{
    const char *name =
        probe(reader, type, TYPE_NAME + sizeof name) ? PYTHON_POINTER(type, TYPE_NAME) : NULL;
    if (!memory_is_readable((uintptr_t)name, sizeof "code") || !text_equals(name, "code"))
        return false;
    __atomic_store_n(&python.code_type, type, __ATOMIC_RELAXED);
    return true;
}

static inline bool is_code(struct reader *reader, const struct python_object *code)
{
    return LIKELY(code->type &&
                  code->type == __atomic_load_n(&python.code_type, __ATOMIC_RELAXED)) ||
           learn_code_type(reader, code->type);
}

static __attribute__((noinline)) uint64_t define_frame(struct agent_thread *thread,
                                                       const void *code, long instruction)
{
    struct builder text = builder_over(thread->text, sizeof thread->text);
    python_code_describe(python.layout, code, &text);
    return definitions_python_frame(&thread->definitions, &thread->writer, text.text, text.size,
                                    python_code_line(python.layout, code, instruction));
}

/* In bytes. */
static inline long instruction_of(const struct python_layout *layout, const void *frame,
                                  const void *code)
{
    if (layout->style >= PYTHON_3_11)
        return (long)(PYTHON_MEMBER(uintptr_t, frame, layout->frame.instruction) -
                      ((uintptr_t)code + layout->code.size));
    long index = PYTHON_MEMBER(int, frame, layout->frame.instruction);
    return layout->style == PYTHON_3_9 ? index : index * PYTHON_INSTRUCTION_SIZE;
}

/* Python hides a frame that is still being set up. Its own helper frames never get further. */
static inline bool is_hidden(const struct python_layout *layout, const void *frame,
                             const void *code, long instruction)
{
    return layout->style >= PYTHON_3_11 &&
           instruction < (long)PYTHON_MEMBER(int, code, layout->code.first_traceable) *
                             PYTHON_INSTRUCTION_SIZE &&
           PYTHON_MEMBER(char, frame, layout->frame.owner) != OWNED_BY_GENERATOR;
}

/* Neighbouring frames mostly have the same file. */
struct last_file {
    const struct python_object *name;
    uint64_t hash;
};

/* Returns false if this is no frame. */
static inline bool add_frame(struct reader *reader, const struct python_layout *layout,
                             const void *frame, struct last_file *file)
{
    struct agent_thread *thread = reader->thread;
    uintptr_t address =
        PYTHON_MEMBER(uintptr_t, frame, layout->frame.code) & ~(uintptr_t)REFERENCE_TAG;
    const struct python_object *code = (const void *)address;
    long instruction = instruction_of(layout, frame, code);
    struct code_entry *entry =
        &thread->definitions.code[hash_pair(address + (uintptr_t)instruction, 0) % CODE_SLOTS];
    bool was_seen = address && entry->code == address;
    if ((!was_seen && !can_read(reader, code, layout->code.size)) || !is_code(reader, code) ||
        (UNLIKELY(reader->doubts) && layout->style >= PYTHON_3_11 &&
         (instruction < -PYTHON_INSTRUCTION_SIZE ||
          instruction > code->length * PYTHON_INSTRUCTION_SIZE)))
        return false;
    if (is_hidden(layout, frame, code, instruction))
        return true;

    const struct python_object *name = PYTHON_POINTER(code, layout->code.file);
    if (name != file->name)
        *file = (struct last_file){name, name->hash != -1 ? (uint64_t)name->hash
                                                          : python_string_hash(layout, name)};
    uint64_t fingerprint = python_code_fingerprint(layout, code) ^ file->hash;
    if (UNLIKELY(!was_seen || entry->instruction != (uintptr_t)instruction ||
                 entry->fingerprint != fingerprint || !entry->frame))
        *entry = (struct code_entry){address, (uintptr_t)instruction, fingerprint,
                                     define_frame(thread, code, instruction)};
    if (entry->frame)
        thread->interpreted[reader->count++] = (struct interpreted_frame){entry->frame};
    return true;
}

/* The frames so far are run by the native frame that holds `anchor`. */
static inline void end_loop(struct reader *reader, uintptr_t anchor)
{
    struct interpreted_frame *last = &reader->thread->interpreted[reader->count - !!reader->count];
    if (reader->count && !last->anchor)
        last->anchor = anchor;
}

static void read_frames(void *argument)
{
    struct reader *reader = argument;
    const struct python_layout *layout = python.layout;
    const void *state = find_state(reader);
    if (!state)
        return;
    size_t loop_size = layout->loop.previous + sizeof(void *);
    const void *loop = layout->thread.loop ? PYTHON_POINTER(state, layout->thread.loop) : NULL;
    const void *frame = layout->thread.frame ? PYTHON_POINTER(state, layout->thread.frame)
                        : loop               ? PYTHON_POINTER(loop, layout->loop.frame)
                                             : NULL;
    struct last_file file = {0};
    for (size_t links = 0; links < MOST_LINKS && reader->count < JOURNAL_MAX_DEPTH &&
                           can_read(reader, frame, layout->frame.size);
         links++) {
        if (layout->style == PYTHON_3_12 &&
            PYTHON_MEMBER(char, frame, layout->frame.owner) >= OWNED_BY_LOOP) {
            end_loop(reader, (uintptr_t)frame);
        } else if (!add_frame(reader, layout, frame, &file)) {
            break;
        } else if (layout->style <= PYTHON_3_10 ||
                   (layout->style == PYTHON_3_11 &&
                    PYTHON_MEMBER(char, frame, layout->frame.is_entry))) {
            bool has_loop = can_read(reader, loop, loop_size);
            end_loop(reader, has_loop ? (uintptr_t)loop : ANCHOR_NEXT_LOOP);
            loop = has_loop ? PYTHON_POINTER(loop, layout->loop.previous) : NULL;
        }
        frame = PYTHON_POINTER(frame, layout->frame.previous);
        reader->doubts -= !!reader->doubts;
    }
}

size_t python_frames_capture(struct agent_thread *thread, bool interrupted)
{
    struct reader reader = {thread, .doubts = interrupted ? DOUBTFUL_LINKS : 0};
    return memory_try(read_frames, &reader) ? reader.count : 0;
}
