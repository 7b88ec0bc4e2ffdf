/* Compresses finished journals, and stores the names that they need. */
#pragma once

#include "store/recording.h"

/* Seals each journal that no one writes any more. A damaged one is left as it is, and so is a
 * sealed one, unless the recording has paths to more symbols. Afterwards, the recording's images
 * tell which are sealed, live or damaged. Stops at the first error; the journal concerned stays
 * readable. */
bool seal_recording(struct recording *recording, struct error *error);
