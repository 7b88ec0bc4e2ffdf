/* Answers the shells' completion scripts, from the commands' own tables. */
#pragma once

#define COMPLETION_COMMAND "__complete"

/* `words` follow "stackfall" and end with the one that is being typed. The first line printed is
 * "words", with a line for each and its help after a tab; "files"; or "command N", if the words
 * from the Nth on are another program's. */
void completion_print(char **words);
