/* A board's recorder seals nothing. */
#include "record/attach/rescue.h"

void rescue_from_process(struct binaries *seen, int pid)
{
    (void)seen, (void)pid;
}

void rescue_loaded(const struct binaries *binaries)
{
    (void)binaries;
}
