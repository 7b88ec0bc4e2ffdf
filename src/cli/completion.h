/* The back end of the shell completion scripts. It reads the commands' option tables. */
#pragma once

#define COMPLETION_COMMAND "__complete"

/* `words` are the arguments after "stackfall", the last being the one to complete. The first line
 * printed is "words" (each further line is a candidate, a tab and its help), "files", or "command
 * N" (the words from the Nth on are another program's command line). */
void completion_print(char **words);
