/* Finds Stackfall's own files, relative to the running command, so that the tree can be moved. */
#pragma once

#include "base/error.h"

/* Both return an absolute path, to be freed; or NULL. */
char *installation_command(void);
char *installation_library(const char *name, struct error *error);
