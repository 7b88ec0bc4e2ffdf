/* fixed_work KIND ROUNDS. "mixed" computes and walks through memory, and is slowed by whatever
 * shares its core and caches. "chain" multiplies one number, and hardly is. */
#include <stdint.h>
#include <stdlib.h>

#define CELLS (1U << 20)
#define STEPS 1500000

static uint32_t cells[CELLS];
static volatile uint64_t result;

static __attribute__((noinline)) void compute(void)
{
    uint64_t a = result, b = 1, c = 2, d = 3;
    for (uint64_t i = 0; i < 2ULL * STEPS; i++) {
        a += b ^ i;
        b += c >> 3;
        c ^= d + i;
        d += a << 1;
    }
    result = a + b + c + d;
}

static __attribute__((noinline)) void walk(void)
{
    for (uint32_t i = 0; i < STEPS; i++)
        cells[i * 2654435761U % CELLS] += i;
    result += cells[result % CELLS];
}

static __attribute__((noinline)) void chain(void)
{
    uint64_t a = result | 1;
    for (uint64_t i = 0; i < 2ULL * STEPS; i++)
        a = a * a + i;
    result = a;
}

int main(int count, char **arguments)
{
    for (long rounds = count == 3 ? strtol(arguments[2], NULL, 10) : 0; rounds; rounds--) {
        if (*arguments[1] == 'c') {
            chain();
        } else {
            compute();
            walk();
        }
    }
    return 0;
}
