/* Descriptors of programs and libraries that were deleted or replaced while they ran, or of copies
 * of them. The recorder keeps them open so that it can symbolize their code when it seals. */
#pragma once

#include <stddef.h>

/* The descriptor stays open for as long as this process lives. */
void kept_files_add(int fd);

/* Returns the descriptor at `index`, or -1 past the last one. */
int kept_files_get(size_t index);
