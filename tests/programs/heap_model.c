/* Allocates at random, keeps its own books, and prints them: a line for each process and site.
 * Usage: heap_model SEED STEPS THREADS [fork|kill] */
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SLOTS 4096
#define MOST_THREADS 8
/* NOLINTBEGIN(clang-analyzer-unix.Malloc): it leaks on purpose. */
#define SITE __attribute__((noinline))
#define SITES(X) \
    X(by_malloc) X(by_calloc) X(by_realloc) X(by_posix_memalign) X(by_aligned_alloc) X(by_memalign)

#define NUMBER(name) SITE_##name,
#define NAME(name) #name,
enum {
    SITES(NUMBER) SITE_COUNT
};
static const char *const names[] = {SITES(NAME)};

static struct books {
    unsigned long long count, bytes, left_count, left_bytes;
} books[MOST_THREADS][SITE_COUNT];

/* Any thread may free what another has allocated. */
static struct slot {
    pthread_mutex_t lock;
    void *block;
    size_t size;
    int site; /* -1 if it is inherited */
} slots[SLOTS];

static unsigned long long held, peak; /* right with one thread only */
static unsigned seed;
static long steps;

#define KEEP(block) __asm__ volatile("" : "+r"(block))
#define DEFINE_SITE(name, call)                    \
    static SITE void *name(void *old, size_t size) \
    {                                              \
        void *block = old;                         \
        call;                                      \
        KEEP(block);                               \
        return block;                              \
    }
DEFINE_SITE(by_malloc, block = malloc(size))
DEFINE_SITE(by_calloc, block = calloc(size / 8, 8))
DEFINE_SITE(by_realloc, block = realloc(block, size))
DEFINE_SITE(by_posix_memalign, if (posix_memalign(&block, 64, size)) abort())
DEFINE_SITE(by_aligned_alloc, block = aligned_alloc(8, size))
DEFINE_SITE(by_memalign, block = memalign(128, size))

#define FUNCTION(name) name,
static void *(*const functions[])(void *, size_t) = {SITES(FUNCTION)};

/* Each site has sizes of its own: from a few bytes to beyond what sampling follows for sure. */
static size_t size_for(int site, unsigned *state)
{
    static const size_t most[] = {600, 4000, 3000, 1000, 40, 2000};
    size_t limit = site == SITE_by_memalign && rand_r(state) % 500 == 0 ? 600000 : most[site];
    return 8 * (1 + (size_t)rand_r(state) % (limit / 8));
}

static void step(struct books *own, unsigned *state)
{
    struct slot *slot = &slots[rand_r(state) % SLOTS];
    int site = rand_r(state) % SITE_COUNT;
    size_t size = size_for(site, state);
    pthread_mutex_lock(&slot->lock);
    if (slot->block && slot->site >= 0) {
        own[slot->site].left_count--;
        own[slot->site].left_bytes -= slot->size;
        held -= slot->size;
    }
    if (site != SITE_by_realloc) {
        free(slot->block);
        slot->block = NULL;
    }
    slot->block = functions[site](slot->block, size);
    slot->size = size;
    slot->site = site;
    own[site] = (struct books){own[site].count + 1, own[site].bytes + size,
                               own[site].left_count + 1, own[site].left_bytes + size};
    held += size;
    peak = held > peak ? held : peak;
    pthread_mutex_unlock(&slot->lock);
}

static void *work(void *number)
{
    unsigned state = seed * MOST_THREADS + (unsigned)(uintptr_t)number;
    for (long i = 0; i < steps; i++)
        step(books[(uintptr_t)number], &state);
    return NULL;
}

static void run(uintptr_t threads)
{
    pthread_t ids[MOST_THREADS];
    for (uintptr_t i = 1; i < threads; i++)
        pthread_create(&ids[i], NULL, work, (void *)i);
    work(NULL);
    for (uintptr_t i = 1; i < threads; i++)
        pthread_join(ids[i], NULL);
    for (int site = 0; site < SITE_COUNT; site++) {
        struct books sum = {0};
        for (uintptr_t i = 0; i < threads; i++) {
            const struct books *part = &books[i][site];
            sum = (struct books){sum.count + part->count, sum.bytes + part->bytes,
                                 sum.left_count + part->left_count,
                                 sum.left_bytes + part->left_bytes};
        }
        printf("%d %s %llu %llu %llu %llu %llu\n", getpid(), names[site], sum.count, sum.bytes,
               sum.left_count, sum.left_bytes, peak);
    }
    fflush(stdout);
}

int main(int count, char **arguments)
{
    seed = (unsigned)strtol(arguments[1], NULL, 10);
    steps = strtol(arguments[2], NULL, 10);
    uintptr_t threads = (uintptr_t)strtol(arguments[3], NULL, 10);
    const char *ending = count > 4 ? arguments[4] : "";
    run(threads);
    if (strcmp(ending, "kill") == 0)
        raise(SIGKILL);
    if (strcmp(ending, "fork") == 0 && fork() == 0) {
        memset(books, 0, sizeof books);
        held = peak = 0;
        seed++;
        for (size_t i = 0; i < SLOTS; i++)
            slots[i].site = -1;
        run(threads);
        _exit(0);
    }
    wait(NULL);
    return 0;
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */
