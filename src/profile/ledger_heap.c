/* The heap's events. A free of a block that is not known is no mistake: it may be inherited, older
 * than the agent, or not among the samples. */
#include "profile/ledger.h"

static void end_block(struct ledger *ledger, const struct block *block)
{
    if (!block->address)
        return;
    ledger_count_out(ledger, block->origin, block->count, block->bytes);
    ledger->origins.items[block->origin].followed--;
    struct turnover *turnover = &ledger->origins.items[block->origin].turnover;
    if (ledger->heap_clock - block->birth < SHORT_LIFE) {
        turnover->brief_count += block->count;
        turnover->brief_bytes += block->bytes;
    }
}

/* A program is often killed in the middle of a large realloc. So the old block counts as held until
 * the call is known to have worked, though its address may be reused before that. */
static struct block take_moving(struct ledger *ledger, uint32_t thread)
{
    if (thread >= ledger->moving.count)
        return (struct block){0};
    struct block block = ledger->moving.items[thread];
    ledger->moving.items[thread].address = 0;
    return block;
}

static void put_block(struct ledger *ledger, const struct block *block)
{
    struct block unseen = blocks_put(&ledger->blocks, block);
    end_block(ledger, &unseen);
}

static void allocate(struct ledger *ledger, const struct event *event, bool selected)
{
    const uint64_t *fields = event->fields;
    uint64_t size = fields[RESOURCE_BYTES];
    uint64_t weight = size ? fields[RESOURCE_WEIGHT] : 0;
    struct block block = {
        .address = fields[RESOURCE_HANDLE],
        .bytes = weight ? weight : size,
        .count = weight > size ? (uint32_t)LESSER((weight + size / 2) / size, UINT32_MAX) : 1,
        .origin = ledger_origin_for(ledger, event, selected),
    };
    struct origin *origin = &ledger->origins.items[block.origin];
    if (!block.address || origin->caller.keeper == KEPT_BY_STACKFALL)
        return;
    block.birth = ledger->heap_clock += block.count;
    put_block(ledger, &block);
    ledger_count_in(ledger, block.origin, block.count, block.bytes, event->time_ns);
    origin->followed++;
    origin->turnover.made.count += block.count;
    origin->turnover.made.bytes += block.bytes;
}

bool ledger_observe_heap(struct ledger *ledger, const struct event *event, bool selected)
{
    if (event->kind == RECORD_SHORTAGE && event->fields[RESOURCE_KIND] == ledger->heap_kind) {
        struct block kept = take_moving(ledger, event->thread);
        if (kept.address)
            put_block(ledger, &kept);
        if (selected)
            ledger_record_shortage(ledger, event);
        return true;
    }
    if (event->kind < RECORD_ALLOCATE || event->kind > RECORD_MOVE)
        return false;
    struct block block = take_moving(ledger, event->thread);
    end_block(ledger, &block);
    if (event->kind == RECORD_ALLOCATE) {
        allocate(ledger, event, selected);
        return true;
    }
    block = blocks_take(&ledger->blocks, event->fields[RESOURCE_HANDLE]);
    if (event->kind == RECORD_MOVE) {
        VECTOR_EXTEND(&ledger->moving, (size_t)event->thread + 1);
        ledger->moving.items[event->thread] = block;
    } else {
        end_block(ledger, &block);
    }
    return true;
}

void ledger_conclude_heap(struct ledger *ledger)
{
    struct verdicts *verdicts = &ledger->verdicts;
    VECTOR_EACH(origin, &ledger->origins) {
        const struct share *held = &origin->existing;
        if (!origin->turnover.on_heap || !origin->selected || !held->count)
            continue;
        const struct heap_caller *caller = &origin->caller;
        bool is_bounded = !caller->most_bytes || (origin->followed <= caller->most_blocks &&
                                                  held->bytes <= caller->most_bytes);
        if (caller->keeper == KEPT_BY_RUNTIME && is_bounded) {
            verdicts->runtime_blocks.count += held->count;
            verdicts->runtime_blocks.bytes += held->bytes;
            continue;
        }
        *VECTOR_ADD(&verdicts->leaks) = (struct leak){
            .image = ledger->image,
            .held = *held,
            .blamed = held->test,
            .on_heap = true,
            .made_once = caller->keeper == KEPT_BY_LOADING && is_bounded,
        };
    }
}
