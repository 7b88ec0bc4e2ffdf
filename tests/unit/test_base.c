#include "base/cursor.h"
#include "base/map.h"
#include "base/string_pool.h"
#include "base/text.h"
#include "symbols/demangle.h"
#include "symbols/ranges.h"
#include "unit.h"

static void assert_owned_equal(char *actual, const char *expected)
{
    assert_string_equal(actual, expected);
    free(actual);
}

TEST(leb128_matches_the_examples_in_the_dwarf_standard)
{
    struct cursor cursor = cursor_over("\xb9\x64\x80\x01\x7e\x81\x7f\xff\x7e", 9, false);
    assert_int_equal(cursor_uleb(&cursor), 12857);
    assert_int_equal(cursor_uleb(&cursor), 128);
    assert_int_equal(cursor_sleb(&cursor), -2);
    assert_int_equal(cursor_sleb(&cursor), -127);
    assert_int_equal(cursor_sleb(&cursor), -129);
    assert_false(cursor.failed);
}

TEST(a_cursor_fails_for_good_at_its_end)
{
    struct cursor cursor = cursor_over("\x01\x02\x83", 3, true);
    assert_int_equal(cursor_unsigned(&cursor, 2), 0x0102);
    assert_int_equal(cursor_uleb(&cursor), 0);
    assert_true(cursor.failed);
    assert_true(cursor_split(&cursor, 0).failed);
    assert_string_equal(cursor_string(&cursor), "");
}

TEST(a_map_agrees_with_an_array_through_random_changes)
{
    uint32_t model[512] = {0};
    struct map map = {0};
    unsigned seed = 1;
    for (uint32_t step = 1; step < 100000; step++) {
        unsigned key = (unsigned)rand_r(&seed) % COUNT_OF(model);
        if (rand_r(&seed) % 2) {
            model[key] = model[key] ? model[key] : step;
            assert_int_equal(map_intern(&map, key / 8, key % 8, step), model[key]);
        } else {
            assert_int_equal(map_remove(&map, key / 8, key % 8), model[key]);
            model[key] = 0;
        }
    }
    map_deinit(&map);
}

TEST(pooled_strings_are_equal_by_all_their_bytes)
{
    struct string_pool pool = {0};
    uint32_t first = string_pool_add_bytes(&pool, "a\0b", 3);
    assert_int_not_equal(string_pool_add_bytes(&pool, "a\0c", 3), first);
    assert_int_equal(string_pool_add_bytes(&pool, "a\0b", 3), first);
    assert_int_equal(string_pool_add(&pool, ""), 0);
    string_pool_deinit(&pool);
}

TEST(controls_and_bad_utf8_become_visible)
{
    assert_owned_equal(text_printable("a\033[2J\n\xff\xc3\xa9"), "a\\x1b[2J\\x0a\\xff\xc3\xa9");
    assert_owned_equal(text_printable("\xc2\x9b\xc0\xaf\xe2\x82"),
                       "\\xc2\\x9b\\xc0\\xaf\\xe2\\x82");
}

TEST(fitted_text_loses_whole_words_at_its_end)
{
    assert_owned_equal(text_fit("abc", 3), "abc");
    assert_owned_equal(text_fit("sm80_xmma_gemm_f32f32", 19), "sm80_xmma_gemm...");
    assert_owned_equal(text_fit("GammaBetaBackwardCUDAKernel", 25), "GammaBetaBackwardCUDA...");
    assert_owned_equal(text_fit("a call from train.py:1234", 24), "a call from...");
    assert_owned_equal(text_fit("abcdefghijklmnop", 11), "abcdefgh...");
    assert_owned_equal(text_fit("日本語日本語日本語", 11), "日本語日...");
}

TEST(symbols_read_as_their_source_does)
{
    assert_owned_equal(demangle("_ZN2ns3fooEi.isra.0.cold", false), "ns::foo");
    assert_owned_equal(demangle("_ZN2ns3fooEi", true), "ns::foo(int)");
    assert_owned_equal(demangle("_Znwm@plt", false), "operator new@plt");
    assert_owned_equal(demangle("memcpy@@GLIBC_2.14", false), "memcpy");
    assert_owned_equal(demangle("main.partition", false), "main.partition");
    assert_owned_equal(demangle("_ZN4core3fmt5write17h0123456789abcdefE.llvm.42", false),
                       "core::fmt::write");
    assert_owned_equal(demangle("_RNvNtCs1234_7mycrate3foo3bar", false), "mycrate::foo::bar");
}

TEST(the_innermost_range_is_found)
{
    range_set ranges = {0};
    ranges_add(&ranges, 200, 210, 3);
    ranges_add(&ranges, 10, 100, 1);
    ranges_add(&ranges, 20, 30, 2);
    ranges_sort(&ranges);
    assert_int_equal(ranges_find(&ranges, 29)->value, 2);
    assert_int_equal(ranges_find(&ranges, 30)->value, 1);
    assert_null(ranges_find(&ranges, 100));
    assert_null(ranges_find(&ranges, 9));
    VECTOR_FREE(&ranges);
}

RUN_TESTS(cmocka_unit_test(leb128_matches_the_examples_in_the_dwarf_standard),
          cmocka_unit_test(a_cursor_fails_for_good_at_its_end),
          cmocka_unit_test(a_map_agrees_with_an_array_through_random_changes),
          cmocka_unit_test(pooled_strings_are_equal_by_all_their_bytes),
          cmocka_unit_test(controls_and_bad_utf8_become_visible),
          cmocka_unit_test(fitted_text_loses_whole_words_at_its_end),
          cmocka_unit_test(symbols_read_as_their_source_does),
          cmocka_unit_test(the_innermost_range_is_found))
