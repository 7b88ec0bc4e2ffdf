/* Threads create, retain and release at random, and share their objects. Each writes what it is
 * about to do, and then that it is done, into a file, for a model to replay.
 * Arguments: the file, a seed, and the number of steps for each thread. */
#include "opencl.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#define THREADS 4
#define SLOTS 64

enum action {
    CREATE_SMALL = 1,
    CREATE_LARGE,
    CREATE_PART,
    RETAIN,
    RELEASE
};

struct step {
    uint32_t object;
    uint32_t size_or_parent;
    uint32_t action;
    uint32_t done;
};

static struct slot {
    pthread_mutex_t lock;
    cl_mem handle;
    uint32_t object;
    uint32_t references;
    int is_part;
} slots[SLOTS];

static struct step *steps;
static uint32_t step_count;
static uint32_t seed;

static void announce(struct step *step, enum action action, uint32_t object, uint32_t detail)
{
    step->object = object;
    step->size_or_parent = detail;
    __atomic_store_n(&step->action, action, __ATOMIC_SEQ_CST);
}

static void create(struct step *step, struct slot *slot, uint32_t choice)
{
    struct slot *parent = &slots[choice / 8 % SLOTS];
    uint32_t size = 256 + choice % 4001;
    int has_parent = parent != slot && choice % 2 && pthread_mutex_trylock(&parent->lock) == 0;
    slot->object = (uint32_t)(step - steps) + 1;
    slot->references = 1;
    slot->is_part = has_parent && parent->references && !parent->is_part;
    if (slot->is_part) {
        announce(step, CREATE_PART, slot->object, parent->object);
        slot->handle = PART_OF(parent->handle); /* a part */
    } else if (choice & 2) {
        announce(step, CREATE_SMALL, slot->object, size);
        slot->handle = BUFFER(size); /* a small one */
    } else {
        announce(step, CREATE_LARGE, slot->object, size * 16);
        slot->handle = clCreateBufferWithProperties(/* a large one */ context, NULL, 0, size * 16UL,
                                                    NULL, NULL);
    }
    MUST(!slot->handle);
    __atomic_store_n(&step->done, 1, __ATOMIC_SEQ_CST);
    if (has_parent)
        pthread_mutex_unlock(&parent->lock);
}

static void *run(void *first)
{
    uint64_t state = seed * 1000003ULL + (uint64_t)((struct step *)first - steps);
    for (struct step *step = first; step < (struct step *)first + step_count; step++) {
        state = state * 6364136223846793005ULL + 1442695040888963407ULL;
        uint32_t choice = (uint32_t)(state >> 40);
        struct slot *slot = &slots[(state >> 30) % SLOTS];
        pthread_mutex_lock(&slot->lock);
        if (choice % 499 == 0)
            slot->references = 0;
        if (!slot->references) {
            create(step, slot, choice);
        } else if (choice % 3 == 0) {
            announce(step, RETAIN, slot->object, 0);
            MUST(clRetainMemObject(slot->handle));
            slot->references++;
        } else {
            announce(step, RELEASE, slot->object, 0);
            MUST(clReleaseMemObject(slot->handle));
            slot->references--;
        }
        __atomic_store_n(&step->done, 1, __ATOMIC_SEQ_CST);
        pthread_mutex_unlock(&slot->lock);
    }
    return NULL;
}

int main(int count, char **arguments)
{
    seed = (uint32_t)strtoul(arguments[2], NULL, 10);
    step_count = (uint32_t)strtoul(arguments[3], NULL, 10);
    size_t size = (size_t)THREADS * step_count * sizeof *steps;
    int fd = open(arguments[1], O_RDWR | O_CREAT, 0600);
    MUST(ftruncate(fd, (off_t)size));
    steps = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    open_device();
    printf("%d\n", getpid());
    fflush(stdout);
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        MUST(pthread_create(&threads[i], NULL, run, steps + i * step_count));
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    close_device();
}
