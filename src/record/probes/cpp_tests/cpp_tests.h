/* The C++ test frameworks. */
#pragma once

#include "record/agent/test_polling.h"

extern const struct test_framework gtest_framework;
extern const struct test_framework catch2_framework;

/* std::string, as libstdc++ lays it out. */
struct cpp_string {
    const char *text;
    size_t size;
    char inside[16];
};

/* Appends the string to `builder`, which may be NULL. Returns false unless `string` points to a
 * valid libstdc++ string, so another C++ library's strings fail. */
bool cpp_string_add(struct builder *builder, const struct cpp_string *string);
