/* The record-only build for boards never seals a recording, so it need not keep deleted files. */
#include "record/attach/rescue.h"

void rescue_from_process(struct binaries *seen, int pid)
{
    (void)seen, (void)pid;
}

void rescue_loaded(const struct binaries *binaries)
{
    (void)binaries;
}
