/* The expected bytes follow from chapter 4 of the Java Virtual Machine Specification. */
#include "record/probes/java/class_file.h"
#include "unit.h"

#include <stdlib.h>
#include <string.h>

/* clang-format off */
#define CONSTANTS "\1\0\1A" "\7\0\1" "\1\0\3run" "\1\0\3()V" "\1\0\4Code" \
    "\1\0\15StackMapTable" "\5" "12345678"
#define CLASS "\0\41" "\0\2" "\0\0" "\0\0" "\0\0"
#define METHOD "\0\1" "\0\3" "\0\4" "\0\1" "\0\5"

static const char plain[] =
    "\xca\xfe\xba\xbe\0\0\0\64" "\0\11" CONSTANTS CLASS "\0\1" METHOD "\0\0\0\45"
    "\0\1\0\1" "\0\0\0\1" "\xb1"
    "\0\1" "\0\0\0\1\0\1\0\0"                  /* a handler */
    "\0\1" "\0\6" "\0\0\0\12" "\0\2"           /* two frames: */
    "\x7e" "\10\0\3"                           /* at 62, with what a `new` at 3 made */
    "\xfc\0\5" "\1"                            /* 5 later, with one more local */
    "\0\0";

static const char hooked[] =
    "\xca\xfe\xba\xbe\0\0\0\64" "\0\15" CONSTANTS
    "\1\0\16" HOOK_NAME "\1\0\26" HOOK_SIGNATURE "\14\0\11\0\12" "\12\0\2\0\13"
    CLASS "\0\2" METHOD "\0\0\0\57"
    "\0\3\0\1" "\0\0\0\11" "\x2a\x10\7\xb8\0\14\0\0" "\xb1"
    "\0\1" "\0\10\0\11\0\11\0\0"
    "\0\1" "\0\6" "\0\0\0\14" "\0\2"
    "\xf7\0\106" "\10\0\13"
    "\xfc\0\5" "\1"
    "\x11\x0a\0\11\0\12\0\0"
    "\0\0";
/* clang-format on */

/* The copy lets AddressSanitizer see a read past the end. */
static uint8_t *rewrite(const char *bytes, size_t *size, const char *method)
{
    const struct class_hook hook = {"A", method, "()V", 0, 7};
    uint8_t *copy = memcpy(malloc(*size ? *size : 1), bytes, *size);
    uint8_t *result = class_file_add_hooks(copy, size, "A", &hook, 1);
    free(copy);
    return result;
}

TEST(every_offset_moves_with_the_code)
{
    size_t size = sizeof plain - 1;
    uint8_t *result = rewrite(plain, &size, "run");
    assert_int_equal(size, sizeof hooked - 1);
    assert_memory_equal(result, hooked, size);
    free(result);
}

TEST(what_cannot_be_hooked_is_left_alone)
{
    assert_null(rewrite(plain, &(size_t){sizeof plain - 1}, "other"));
    assert_null(rewrite(hooked, &(size_t){sizeof hooked - 1}, "run"));
    for (size_t cut = 0; cut < sizeof plain - 3; cut++)
        assert_null(rewrite(plain, &(size_t){cut}, "run"));
}

RUN_TESTS(cmocka_unit_test(every_offset_moves_with_the_code),
          cmocka_unit_test(what_cannot_be_hooked_is_left_alone))
