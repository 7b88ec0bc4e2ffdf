#include "cli/sealing.h"

#include "base/message.h"
#include "store/seal.h"

#define MOST_NAMED 5

static void name_leftovers(const struct recording *recording, const char *path,
                           struct sealing_outcome *outcome)
{
    VECTOR_EACH(image, &recording->images) {
        outcome->programs += !image_is_launcher(image);
        if (image->damaged)
            message("%s is cut short or damaged, and is left as it is", image->path);
        if (image->live && !image_is_launcher(image) && ++outcome->live <= MOST_NAMED)
            message("process %u (%s) is still running, and still being recorded", image->header.pid,
                    recording_text(recording, image->command));
    }
    if (outcome->live > MOST_NAMED)
        message_more("So are %zu more.", outcome->live - MOST_NAMED);
    if (outcome->live)
        message_more("Once it has ended: stackfall seal %s", path);
}

struct sealing_outcome sealing_run(const char *path, const struct reading *reading)
{
    struct sealing_outcome outcome = {.opened = true};
    struct error error;
    struct recording recording;
    if (!reading_open(&recording, path, reading, &error)) {
        message_error(&error);
        return (struct sealing_outcome){.failed = true};
    }
    outcome.failed = !seal_recording(&recording, &error);
    if (outcome.failed && error.code)
        message("%s is readable, but could not be sealed: %s", path, strerror(error.code));
    else if (outcome.failed)
        message_error(&error);
    name_leftovers(&recording, path, &outcome);
    recording_close(&recording);
    progress_end();
    return outcome;
}

int sealing_warn(struct profile *profile, void *unused)
{
    (void)unused;
    VECTOR_EACH(note, &profile->notes.all)
        if (note->traits & IS_URGENT)
            message("%s", note->text);
    return 0;
}
