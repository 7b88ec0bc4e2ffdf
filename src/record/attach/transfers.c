#include "record/attach/transfers.h"

#include "record/attach/arch/arch.h"
#include "record/attach/remainders.h"

#include <sys/ptrace.h>

#define ROOM_FOR_CODE 96 /* at the end of a mapping */
#define RED_ZONE 128

static size_t code_size(void)
{
    return (uintptr_t)arch_finishing_end - (uintptr_t)arch_finishing_code;
}

static bool poke(int tid, uintptr_t address, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size; done += sizeof(long)) {
        long word = 0;
        memcpy(&word, (const char *)bytes + done, LESSER(sizeof word, size - done));
        if (syscall(SYS_ptrace, PTRACE_POKETEXT, tid, address + done, word) != 0)
            return false;
    }
    return true;
}

/* Returns where the finishing code goes in this mapping, or 0. */
static uintptr_t room_in(const struct mapping *mapping)
{
    return mapping && mapping->is_described && mapping->arch == arch_unwinders[0] &&
                   mapping->unwind.code.address + mapping->unwind.code.size <=
                       mapping->range.end - ROOM_FOR_CODE
               ? (uintptr_t)mapping->range.end - ROOM_FOR_CODE
               : 0;
}

/* Finds room in the caller's mapping or the vDSO: neither can be unloaded during the call. Go gets
 * none, since it retries short transfers itself and its stacks have no room for a frame. */
static uintptr_t room_near(struct space *space, struct binaries *binaries, int tid, uintptr_t pc)
{
    struct mapping *caller = space_mapping_at(space, pc);
    if (caller && space_describe(space, binaries, tid, caller) && caller->unwind.go.data)
        return 0;
    if (room_in(caller))
        return room_in(caller);
    VECTOR_EACH(mapping, &space->mappings)
        if (mapping->binary && mapping->binary->is_vdso &&
            space_describe(space, binaries, tid, mapping))
            return room_in(mapping);
    return 0;
}

static bool has_code_at(struct space *space, int tid, uintptr_t code)
{
    uint8_t bytes[ROOM_FOR_CODE];
    return code && space_peek(space, tid, code, bytes, sizeof bytes) == sizeof bytes &&
           memcmp(bytes, arch_finishing_code, code_size()) == 0;
}

/* `space` may date from before an exec, so read the maps again before writing any code. On a board
 * that takes longer than a sampling period, so first see whether the code is there already. */
static uintptr_t install_code(struct space *space, struct binaries *binaries,
                              const struct stop *stop)
{
    uintptr_t known = room_near(space, binaries, stop->tid, (uintptr_t)stop->registers.pc);
    if (has_code_at(space, stop->tid, known))
        return known;
    struct space now = {0};
    space_read(&now, binaries, stop->pid, stop->tid);
    uintptr_t code = room_near(&now, binaries, stop->tid, (uintptr_t)stop->registers.pc);
    space_deinit(&now);
    return code && poke(stop->tid, code, arch_finishing_code, code_size()) ? code : 0;
}

/* If the thread is in the finishing code, reads its frame and returns the code's address; or 0. */
static uintptr_t find_frame(struct space *space, const struct stop *stop,
                            struct finishing_frame *frame)
{
    uint64_t pc = stop->registers.pc;
    uint64_t sp = stop->registers.values[arch_unwinders[0]->sp];
    const struct mapping *mapping = space_mapping_at(space, pc);
    uintptr_t code = mapping ? (uintptr_t)mapping->range.end - ROOM_FOR_CODE : 0;
    return pc >= code && pc + ARCH_FINISHING_JUMP_SIZE < code + code_size() &&
                   has_code_at(space, stop->tid, code) &&
                   space_peek(space, stop->tid, sp, frame, sizeof *frame) == sizeof *frame
               ? code
               : 0;
}

/* The frame and the remainder's lists go below the thread's stack pointer. The thread is unaffected
 * until the last step sets its registers, so the recorder may die at any point. */
void transfers_finish(struct space *space, struct binaries *binaries, struct stop *stop)
{
    if (!arch_can_undo_interruptions())
        return;
    struct finishing_frame frame;
    struct remainder rest;
    struct traced_call *call = &rest.call;
    bool has_call = !stop->signal && arch_get_call(stop->tid, &stop->registers, call);
    uintptr_t code = find_frame(space, stop, &frame);
    if (code) {
        if (stop->expected_pc == stop->registers.pc)
            stop->expected_pc = frame.pc;
        stop->registers.pc = frame.pc;
        stop->registers.values[arch_unwinders[0]->sp] = frame.sp;
    } else if (has_call) {
        frame = (struct finishing_frame){.pc = call->pc, .sp = call->sp};
        memcpy(frame.arguments, call->arguments, sizeof frame.arguments);
    }
    if (!has_call || !remainder_find(space, stop->pid, stop->tid, &rest))
        return;
    /* If the call is cut short again, alternate between two places to keep the old frame whole. */
    frame.size = code ? frame.size : (sizeof frame + rest.lists_size + 15) & -16UL;
    uintptr_t frame_at = (frame.sp - RED_ZONE - frame.size) & -16UL;
    frame_at -= call->sp == frame_at ? frame.size : 0;
    remainder_place(&rest, frame_at + sizeof frame);
    frame.done += (unsigned long)call->result;
    frame.number = (unsigned long)call->number;
    memcpy(frame.stack_arguments, call->arguments, sizeof call->arguments);
    call->pc = code ? code : install_code(space, binaries, stop);
    call->sp = frame_at;
    if (call->pc && poke(stop->tid, frame_at + sizeof frame, &rest.lists, rest.lists_size) &&
        poke(stop->tid, frame_at, &frame, sizeof frame))
        arch_set_call(stop->tid, call);
}
