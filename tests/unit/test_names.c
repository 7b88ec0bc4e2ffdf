#include "model/short_names.h"
#include "unit.h"

#include <stdio.h>

#define ANONYMOUS "at::native::(anonymous namespace)::"

struct example {
    const char *whole;
    const char *expected;
    enum language language;
};

static void check(const struct example *examples, size_t count, bool together)
{
    struct short_names names = {0};
    for (size_t i = 0; together && i < count; i++)
        short_names_add(&names, examples[i].whole, examples[i].language);
    for (size_t i = 0; i < count; i++) {
        short_names_add(&names, examples[i].whole, examples[i].language);
        assert_string_equal(short_names_get(&names, examples[i].whole), examples[i].expected);
        if (!together)
            short_names_deinit(&names);
    }
    short_names_deinit(&names);
}

#define ALONE(...) \
    check((struct example[]){__VA_ARGS__}, COUNT_OF(((struct example[]){__VA_ARGS__})), false)
#define TOGETHER(...) \
    check((struct example[]){__VA_ARGS__}, COUNT_OF(((struct example[]){__VA_ARGS__})), true)

TEST(return_type_parameters_and_namespaces_go)
{
    ALONE({"void a::b::scale<float>(float*, int)", "scale"},
          {"std::vector<int, std::allocator<int> > ns::load(char const*)", "load"},
          {"geometry::Mesh::refine", "Mesh::refine"}, {ANONYMOUS "helper", "helper"},
          {"std::vector<int, std::allocator<int> >::push_back", "vector::push_back"},
          {"ns::Text::str[abi:cxx11]() const", "Text::str"},
          {"ns::parser::~parser", "parser::~parser"}, {"at::_ops::addmm::call", "addmm::call"});
}

TEST(operators_and_lambdas_keep_their_owner)
{
    ALONE({"ns::less::operator()(int, int) const", "less::operator()"},
          {"ns::Big::operator< <int>(int)", "Big::operator<"},
          {"ns::Pointer::operator->", "Pointer::operator->"},
          {"ns::Flag::operator unsigned int", "Flag::operator unsigned int"},
          {"operator new[]", "operator new[]"},
          {"ns::solve(int)::{lambda(int)#2}::operator()", "solve::lambda"},
          {"best<rank()::<lambda(const Item&)> >", "best<rank>"});
}

TEST(a_kernel_keeps_what_it_does)
{
    ALONE(
        {"void at::native::vectorized_elementwise_kernel<4, at::native::CUDAFunctor_add<float>, "
         "std::array<char*, 3ul> >(int, at::native::CUDAFunctor_add<float>)",
         "vectorized_elementwise_kernel<add>"},
        {"void at::native::k<4, at::native::BinaryFunctor<c10::Half, c10::Half, "
         "at::native::binary_internal::MulFunctor<float> > >(int)",
         "k<Mul>"},
        {"void " ANONYMOUS "apply<" ANONYMOUS "TensorListMetadata<2>, std::plus<float>, float>()",
         "native::apply<plus>"},
        {"void k<128, at::gpu_kernel_impl<at::direct_copy_kernel_cuda(at::Iterator&)::{lambda()#3}"
         "::operator()() const::{lambda(float)#1}>(at::Iterator&)::{lambda(int)#1}>(int)",
         "k<direct_copy>"});
}

TEST(other_languages_lose_their_packages)
{
    ALONE({"org.example.deep.Shop.checkout", "Shop.checkout", LANGUAGE_JAVA},
          {"github.com/acme/shop/cart.(*Cart).Add", "cart.(*Cart).Add", LANGUAGE_GO},
          {"<alloc::vec::Vec<T> as core::ops::drop::Drop>::drop", "Vec::drop", LANGUAGE_RUST},
          {"core::str::<impl str>::parse", "str::parse", LANGUAGE_RUST},
          {"alloc::slice::<impl [T]>::sort", "[T]::sort", LANGUAGE_RUST},
          {"app::largest::<u32>", "largest", LANGUAGE_RUST},
          {"app::parse::{{closure}}", "parse::{{closure}}", LANGUAGE_RUST},
          {"import torch.nn", "import torch.nn", LANGUAGE_PYTHON},
          {"<module>", "<module>", LANGUAGE_PYTHON}, {"[CUDA memcpy HtoD]", "[CUDA memcpy HtoD]"},
          {"libstdc++.so.6+0x1a40", "libstdc++.so.6+0x1a40"}, {"a::b<c", "a::b<c"});
}

TEST(names_that_would_be_alike_get_back_what_differs)
{
    TOGETHER({"app::json::parse", "json::parse"}, {"app::xml::parse", "xml::parse"});
    TOGETHER({"void tile<int, 16, true>(int*)", "tile<16>"},
             {"void tile<int, 32, true>(int*)", "tile<32>"}, {"tile<int, 32, true>", "tile<32>"});
    TOGETHER({"ns::area(ns::Circle const&)", "area(Circle)"}, {"ns::area(double)", "area(double)"});
    TOGETHER({"step(int*)", "step"}, {"step", "step"});
    TOGETHER({"std::list<std::pair<int, char> >::sort", "list<pair<int, char>>::sort"},
             {"std::list<std::pair<int, long> >::sort", "list<pair<int, long>>::sort"});
    TOGETHER({"f()::{lambda()#1}::operator()", "f::lambda#1"},
             {"f()::{lambda()#2}::operator()", "f::lambda#2"});
}

TEST(a_long_name_loses_its_last_words_unless_they_tell_it_apart)
{
#define LONG "sm80_xmma_gemm_f32f32_f32f32_f32_nn_n_tilesize32x32x8_"
    ALONE({LONG "stage3", "sm80_xmma_gemm_f32f32_f32f32_f32_nn_n..."});
    TOGETHER({LONG "stage3", LONG "stage3"}, {LONG "stage4", LONG "stage4"});
}

TEST(any_text_gets_a_name)
{
    static const char *const pieces[] = {"<",  ">", "(",        ")",       "{",  "}", "::", " ",
                                         ", ", "&", "operator", "{lambda", "Ab", "x", "[",  "#",
                                         "->", "/", " as ",     "[abi:",   ".",  "_"};
    struct short_names names = {0};
    unsigned seed = 1;
    for (int round = 0; round < 20000; round++) {
        char text[128] = "";
        for (size_t size = 0, left = 1 + (size_t)rand_r(&seed) % 12; left; left--)
            size += (size_t)snprintf(text + size, sizeof text - size, "%s",
                                     pieces[(size_t)rand_r(&seed) % COUNT_OF(pieces)]);
        short_names_add(&names, text, (enum language)(round % LANGUAGES));
        assert_true(*short_names_get(&names, text));
        if (round % 50 == 0)
            short_names_deinit(&names);
    }
    short_names_deinit(&names);
}

RUN_TESTS(cmocka_unit_test(return_type_parameters_and_namespaces_go),
          cmocka_unit_test(operators_and_lambdas_keep_their_owner),
          cmocka_unit_test(a_kernel_keeps_what_it_does),
          cmocka_unit_test(other_languages_lose_their_packages),
          cmocka_unit_test(names_that_would_be_alike_get_back_what_differs),
          cmocka_unit_test(a_long_name_loses_its_last_words_unless_they_tell_it_apart),
          cmocka_unit_test(any_text_gets_a_name))
