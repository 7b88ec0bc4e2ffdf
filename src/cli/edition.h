/* What differs between the whole command and the static one for a board, which only records. The
 * build picks edition_full.c or edition_board.c. */
#pragma once

#include "cli/options.h"
#include "record/launch/launch.h"

extern const struct command *const edition_commands[]; /* ends with NULL */
extern const char edition_introduction[];
extern const char edition_examples[];
extern const char edition_run_description[];
extern const char edition_record_description[];

/* For a command's name that is not in the list. Returns false if it means nothing here either. */
bool edition_run_unlisted(char **arguments, int *status);

/* What follows once the program has ended. */
void edition_conclude(const struct launch *launch, const struct launch_outcome *outcome,
                      bool wants_report);
