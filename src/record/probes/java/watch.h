/* The part of the Java probe that is in every process: it notices a JVM. */
#pragma once

#include <stdbool.h>

/* In the probe's library. Takes JNI_CreateJavaVM, and returns what to call in its place. */
#define JAVA_WRAP_SYMBOL "stackfall_java_wrap"
typedef void *java_wrap_hook(void *create);

/* In the probe's library. Takes JNI_GetCreatedJavaVMs. Returns false to be retried later. */
#define JAVA_JOIN_SYMBOL "stackfall_java_join"
typedef bool java_join_hook(void *list);

/* See struct builtin_probe. */
void java_watch_start(char **environment);
void *java_watch_lookup(void *library, const char *name, const void *caller);
