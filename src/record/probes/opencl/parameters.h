/* Turns a list of (type, name) pairs into declarations, arguments and statements. */
#pragma once

/* clang-format off */
#define EACH_1(apply, join, a) apply a
#define EACH_2(apply, join, a, ...) apply a join() EACH_1(apply, join, __VA_ARGS__)
#define EACH_3(apply, join, a, ...) apply a join() EACH_2(apply, join, __VA_ARGS__)
#define EACH_4(apply, join, a, ...) apply a join() EACH_3(apply, join, __VA_ARGS__)
#define EACH_5(apply, join, a, ...) apply a join() EACH_4(apply, join, __VA_ARGS__)
#define EACH_6(apply, join, a, ...) apply a join() EACH_5(apply, join, __VA_ARGS__)
#define EACH_7(apply, join, a, ...) apply a join() EACH_6(apply, join, __VA_ARGS__)
#define EACH_8(apply, join, a, ...) apply a join() EACH_7(apply, join, __VA_ARGS__)
#define EACH_9(apply, join, a, ...) apply a join() EACH_8(apply, join, __VA_ARGS__)
#define EACH_10(apply, join, a, ...) apply a join() EACH_9(apply, join, __VA_ARGS__)
#define EACH_11(apply, join, a, ...) apply a join() EACH_10(apply, join, __VA_ARGS__)
#define EACH_12(apply, join, a, ...) apply a join() EACH_11(apply, join, __VA_ARGS__)
#define EACH_13(apply, join, a, ...) apply a join() EACH_12(apply, join, __VA_ARGS__)
#define EACH_14(apply, join, a, ...) apply a join() EACH_13(apply, join, __VA_ARGS__)
#define FIFTEENTH(a, b, c, d, e, f, g, h, i, j, k, l, m, n, chosen, ...) chosen
#define EACH(apply, join, ...) \
    FIFTEENTH(__VA_ARGS__, EACH_14, EACH_13, EACH_12, EACH_11, EACH_10, EACH_9, EACH_8, EACH_7, \
              EACH_6, EACH_5, EACH_4, EACH_3, EACH_2, EACH_1, )(apply, join, __VA_ARGS__)
/* clang-format on */

#define WITH_COMMA() ,
#define WITH_NOTHING()
#define AS_DECLARATION(type, name) type name
#define AS_ARGUMENT(type, name) name

#define DECLARATIONS(...) EACH(AS_DECLARATION, WITH_COMMA, __VA_ARGS__)
#define ARGUMENTS(...) EACH(AS_ARGUMENT, WITH_COMMA, __VA_ARGS__)
