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

/* Fails on anything else, such as the string of another C++ library. `builder` may be NULL. */
bool cpp_string_add(struct builder *builder, const struct cpp_string *string);
