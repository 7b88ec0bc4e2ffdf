/* Programs and libraries that were deleted or replaced while they ran. The recorder holds them
 * open, or copies of them, so that it can still name their code when it seals the recording. */
#pragma once

#include <stddef.h>

/* The descriptor stays open for as long as this process lives. */
void kept_files_add(int fd);

/* Returns -1 past the last. */
int kept_files_get(size_t index);
