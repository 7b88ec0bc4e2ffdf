/* The part of the CUDA probe that is in every process. See struct builtin_probe. */
#pragma once

void cuda_watch_offer(char *const *initial);
void *cuda_watch_lookup(void *library, const char *name, const void *caller);
