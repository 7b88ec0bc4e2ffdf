/* Shows a Python import as one frame, "import torch", in place of importlib's many. */
#pragma once

#include "store/recording.h"

/* The frame for importlib's own work: finding and loading a module, before its code runs. */
#define NAME_IMPORT "[import]"
#define IMPORT_PREFIX "import "

/* Whether the place is importlib's, or is one of the frames that replace those. */
bool imports_own(const struct recording *recording, const struct place *place);

/* Like recording_add_stack(), for the place of a Python frame. */
uint32_t imports_add_stack(struct recording *recording, uint32_t callers, uint32_t place);
