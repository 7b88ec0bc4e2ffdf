#pragma once

/* As runtimes_watch_lookup(). */
void *cuda_watch_lookup(void *library, const char *name, const void *caller);
