/* Walks from several places in one module, over a stack that is full of its addresses. */
#pragma once

#include "fuzz.h"

#include "base/hash.h"
#include "unwind/rule_cache.h"
#include "unwind/walk.h"

#define CODE 0x1000
#define STACK 0x7f000000
#define STACK_BYTES 1024
#define MOST_FRAMES 16
#define WALKS 6

struct fuzzed_target {
    struct unwind_target target;
    const struct unwind_module *module;
};

static bool read_code(struct unwind_target *target, uint64_t address, void *out, size_t size)
{
    const struct unwind_view *code = &((struct fuzzed_target *)target)->module->code;
    struct cursor cursor = unwind_view_at(code, address, false);
    const uint8_t *bytes = cursor_take(&cursor, size);
    return bytes && memcpy(out, bytes, size);
}

static const struct unwind_module *find_module(struct unwind_target *target, uint64_t address)
{
    const struct unwind_module *module = ((struct fuzzed_target *)target)->module;
    return address - module->code.address < module->code.size ? module : NULL;
}

static uint64_t some_address(const struct unwind_module *module, uint64_t random, unsigned mode)
{
    return random % 4 ? CODE + (random >> 8) % module->code.size / 4 * 4 + mode
                      : STACK + (random >> 8) % STACK_BYTES / 8 * 8;
}

/* `mode` is added to code addresses. */
static void walk_about(const struct unwind_arch *arch, const struct unwind_module *module,
                       uint64_t seed, unsigned mode)
{
    static struct rule_cache cache;
    static uint64_t salt;
    salt += 1ULL << 32; /* which empties the cache */
    AUTO_FREE uint8_t *stack = alloc_zeroed(STACK_BYTES, 1);
    for (size_t at = 0; at < STACK_BYTES; at++) {
        size_t byte = at % arch->word_size;
        uint64_t word = some_address(module, hash_pair(seed, at - byte), mode);
        stack[at] = (uint8_t)(word >> 8 * (arch->big_endian ? arch->word_size - 1 - byte : byte));
    }
    struct fuzzed_target fuzzed = {{arch,
                                    &cache,
                                    {stack, STACK, STACK_BYTES},
                                    .cache_salt = salt,
                                    .read = read_code,
                                    .find_module = find_module},
                                   module};
    for (uint64_t walk = 0; walk < WALKS; walk++) {
        struct unwind_registers registers = {some_address(module, hash_pair(walk, seed) | 1, mode)};
        for (unsigned number = 0; number < UNWIND_REGISTERS; number++)
            registers_set(&registers, number, some_address(module, hash_pair(seed, number), mode));
        registers_set(&registers, arch->sp, STACK);
        uint64_t frames[MOST_FRAMES];
        size_t depth = unwind_walk(&fuzzed.target, &registers, frames, MOST_FRAMES).depth;
        REQUIRE(depth >= 1 && depth <= MOST_FRAMES);
    }
}
