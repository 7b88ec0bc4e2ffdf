/* CUPTI keeps a buffer for as long as one of its records is unfinished, which under a hung or
 * faulting kernel is for ever. But after a flush, the records before that one can be read in place.
 * So each buffer remembers how far it has been journalled. */
#include "base/macros.h"
#include "probes/cuda/cuda.h"

#include <pthread.h>
#include <stdlib.h>

#define BUFFER_SIZE (256 * 1024UL)

struct loan {
    struct loan *next;
    uint8_t *buffer;
    CUpti_Activity *written; /* the last record that was journalled */
};

/* `reading` keeps a buffer from being freed. `lending` guards the list, and is all that a
 * launching thread waits for. */
static pthread_mutex_t reading = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t lending = PTHREAD_MUTEX_INITIALIZER;
static struct loan *loans; /* the newest first */

static void lend(uint8_t **buffer, size_t *size, size_t *most_records)
{
    struct loan *loan = malloc(sizeof *loan);
    *buffer = loan ? calloc(1, BUFFER_SIZE) : NULL;
    *size = *buffer ? BUFFER_SIZE : 0;
    *most_records = 0;
    if (!*buffer) {
        free(loan);
        return;
    }
    pthread_mutex_lock(&lending);
    *loan = (struct loan){loans, *buffer};
    loans = loan;
    pthread_mutex_unlock(&lending);
}

static void write_records(struct loan *loan, size_t size, bool is_final, size_t dropped)
{
    struct agent_thread *thread = agent->enter();
    if (!thread)
        return;
    uint64_t now = agent->now();
    CUpti_Activity *record = loan->written;
    while (cupti.ActivityGetNextRecord(loan->buffer, size, &record) == CUPTI_SUCCESS &&
           record->kind != CUPTI_ACTIVITY_KIND_INVALID &&
           activities_write(thread, record, now, is_final))
        loan->written = record;
    agent->count_loss(thread, (uint32_t)LESSER(dropped, UINT32_MAX));
    agent->leave(thread);
}

static struct loan *end_loan(const uint8_t *buffer)
{
    pthread_mutex_lock(&lending);
    struct loan **link = &loans;
    while (*link && (*link)->buffer != buffer)
        link = &(*link)->next;
    struct loan *loan = *link;
    if (loan)
        *link = loan->next;
    pthread_mutex_unlock(&lending);
    return loan;
}

/* A buffer that is not on loan is another profiler's, and not ours to free. */
static void take_back(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t used)
{
    (void)size;
    size_t dropped = 0;
    cupti.ActivityGetNumDroppedRecords(context, stream, &dropped);
    pthread_mutex_lock(&reading);
    struct loan *loan = end_loan(buffer);
    write_records(loan ? loan : &(struct loan){.buffer = buffer}, used, true, dropped);
    pthread_mutex_unlock(&reading);
    if (loan)
        free(buffer);
    free(loan);
}

void buffers_peek(void)
{
    pthread_mutex_lock(&reading);
    pthread_mutex_lock(&lending);
    struct loan *newest = loans;
    pthread_mutex_unlock(&lending);
    for (struct loan *loan = newest; loan; loan = loan->next)
        write_records(loan, BUFFER_SIZE, false, 0);
    pthread_mutex_unlock(&reading);
}

CUptiResult buffers_start(void)
{
    return cupti.ActivityRegisterCallbacks(lend, take_back);
}
