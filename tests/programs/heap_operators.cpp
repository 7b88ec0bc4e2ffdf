/* Each form of new, once freed and once not. As a library, it is loaded by a program in C. */
#include <cstdio>
#include <iostream>
#include <new>
#include <string>

/* NOLINTBEGIN(clang-analyzer-cplusplus.NewDeleteLeaks): it leaks on purpose. */
#define SITE __attribute__((noinline))

template <int size> struct Plain {
    char bytes[size];
};

template <int size> struct alignas(256) Aligned {
    char bytes[size];
};

template <typename Type> static Type *hide(Type *pointer)
{
    __asm__ volatile("" : "+r"(pointer));
    return pointer;
}

extern "C" {

#define FORM(name, made, freed)     \
    SITE void name(bool frees)      \
    {                               \
        auto *pointer = hide(made); \
        if (frees)                  \
            freed pointer;          \
    }

FORM(plain, new Plain<1001>, delete)
FORM(array, new char[1002], delete[])
FORM(nothrow, new (std::nothrow) Plain<1003>, delete)
FORM(nothrow_array, new (std::nothrow) char[1004], delete[])
FORM(aligned, new Aligned<1280>, delete)
FORM(aligned_array, new Aligned<512>[ 3 ], delete[])
FORM(aligned_nothrow, new (std::nothrow) Aligned<1792>, delete)

SITE void text(bool frees)
{
    auto *pointer = hide(new std::string(2000, 'x'));
    if (frees)
        delete pointer;
}

int exercise()
{
    for (auto *form :
         {plain, array, nothrow, nothrow_array, aligned, aligned_array, aligned_nothrow, text})
        for (int i = 0; i < 10; i++)
            form(i >= 3);
    std::set_new_handler([] {
        std::cout << "handler ";
        std::set_new_handler(nullptr);
    });
    try {
        volatile size_t size = ~size_t(0) / 4;
        hide(new char[size]);
    } catch (const std::bad_alloc &) {
        std::cout << "refused" << std::endl;
    }
    return 0;
}
}

int main()
{
    return exercise();
}
/* NOLINTEND(clang-analyzer-cplusplus.NewDeleteLeaks) */
