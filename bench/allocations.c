/* Replaces random blocks with others of random sizes, from stacks of different depths.
 * Usage: allocations COUNT [STACKS]. It makes that many for each line of input. With STACKS, each
 * stack has one size: heaptrack 1.4 runs out of memory on very many pairs of stack and size. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define SLOTS 10000
#define USUAL_STACKS 64
#define LARGEST 1024
#define NOT_INLINED __attribute__((noinline))

static char *slots[SLOTS];
static uint64_t state = 1;
static size_t fixed_size;

static uint32_t next_random(void)
{
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (uint32_t)(state >> 33);
}

static void descend(uint32_t path);

/* The stores keep the calls from becoming jumps, and the two functions from becoming one. */
static NOT_INLINED void go_left(uint32_t path)
{
    descend(path);
    slots[0] = NULL;
}

static NOT_INLINED void go_right(uint32_t path)
{
    descend(path);
    slots[1] = NULL;
}

static NOT_INLINED void descend(uint32_t path)
{
    if (path > 1) {
        (path % 2 ? go_left : go_right)(path / 2);
        return;
    }
    char **slot = &slots[2 + next_random() % (SLOTS - 2)];
    free(*slot);
    *slot = malloc(fixed_size ? fixed_size : 1 + next_random() % LARGEST);
    if (!*slot)
        abort();
    **slot = 1;
}

int main(int count, char **arguments)
{
    uint32_t stacks = count > 2 ? (uint32_t)strtoul(arguments[2], NULL, 10) : USUAL_STACKS;
    for (char line[64]; stacks && count > 1 && fgets(line, sizeof line, stdin); fflush(stdout)) {
        for (long left = strtol(arguments[1], NULL, 10); left > 0; left--) {
            uint32_t path = 1 + next_random() % stacks;
            fixed_size = count > 2 ? 1 + path * 2654435761U % LARGEST : 0;
            descend(path);
        }
        puts("done");
    }
    for (size_t i = 0; i < SLOTS; i++)
        free(slots[i]);
    return 0;
}
