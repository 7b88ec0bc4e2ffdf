/* Messages that both the launcher and the report print. */
#pragma once

#define SENTENCE_MISPLACED_OPTION \
    "%s stands after the program's name, so it went to the program, not to Stackfall"
#define SENTENCE_CANNOT_MAP \
    "That file system cannot share a mapping; record to a tmpfs, such as /tmp or /dev/shm."
#define SENTENCE_DISK_BUDGET                                                                   \
    "Recording stopped to leave the program its disk space; the program ran on. Record where " \
    "there is more room with -o, or set a limit of your own with --max-size."
