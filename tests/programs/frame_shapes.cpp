// Runs through each shape of frame that compilers make, and through some of the C and C++
// libraries. With an argument, it leaves out the libraries and the exception, which take longest.
#include <algorithm>
#include <alloca.h>
#include <cmath>
#include <csetjmp>
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <pthread.h>
#include <regex.h>
#include <stdexcept>
#include <string>
#include <unistd.h>

#define APART static __attribute__((noinline))

static volatile int sink;
static volatile int rounds = 6;
static jmp_buf escape;

APART int leaf(int value)
{
    for (int i = 0; i < rounds; i++)
        value = value * 3 + sink;
    return value;
}

APART void fill(volatile char *bytes, int size)
{
    bytes[0] = bytes[size - 1] = (char)leaf(size);
}

APART int shrink_wrapped(int value)
{
    if (__builtin_expect(value < 3, 1))
        return value;
    return leaf(value) + leaf(value + 1);
}

APART int with_alloca(int size)
{
    if (size == 1)
        return 0;
    char *bytes = (char *)alloca(size);
    fill(bytes, size);
    for (int i = 1; i < 3; i++) {
        char array[size * i];
        fill(array, size * i);
    }
    return bytes[0];
}

template <int SIZE> APART int with_frame_of()
{
    char bytes[SIZE];
    fill(bytes, SIZE);
    return bytes[0];
}

APART int big_leaf(int at)
{
    volatile char bytes[70000];
    bytes[at] = 1;
    return bytes[at];
}

APART int realigned(int value)
{
    alignas(64) char bytes[64];
    fill(bytes, 64);
    return bytes[0] + value;
}

APART int tail_call(int value)
{
    return value & 1                                     ? shrink_wrapped(value)
           : abs((int)strtol("12", nullptr, 10) + value) ? (int)strtol("7", nullptr, 10)
                                                         : leaf(value);
}

APART int tail_call_through(int (*function)(int), int value)
{
    return function(value + leaf(value));
}

#define CASES(otherwise, call)          \
    switch (value) {                    \
    case 0:                             \
        return call(sink) + 1;          \
    case 1:                             \
        return sink * 5;                \
    case 2:                             \
        return call(sink + 7) ^ sink;   \
    case 3:                             \
        sink = 9;                       \
        return 2;                       \
    case 4:                             \
        return sink >> 2;               \
    case 5:                             \
        return call(call(sink) - sink); \
    default:                            \
        otherwise;                      \
    }

APART int table(int value){CASES(return -1, leaf)}

APART int leaf_table(int value){CASES(return -1, -)}

APART int unchecked_table(int value){CASES(__builtin_unreachable(), leaf)}

APART int loop_then_table(int value)
{
    for (int i = 0; i < rounds; i++)
        sink = i;
    CASES(__builtin_unreachable(), -)
}

APART int interpret(const unsigned char *code)
{
    static const void *const labels[] = {&&add, &&call, &&stop};
    int total = 0;
    goto *labels[*code++];
add:
    total += sink;
    goto *labels[*code++];
call:
    total += leaf(total);
    goto *labels[*code++];
stop:
    return total;
}

APART __attribute__((noreturn)) void jump_out(int value)
{
    char bytes[40];
    fill(bytes, 40);
    longjmp(escape, value + 1);
}

APART __attribute__((noreturn)) void jump_out_with_alloca(int size)
{
    for (;; size++) {
        fill((char *)alloca(size), size);
        if (size > 20)
            jump_out(size);
    }
}

APART void count_down(volatile char *bytes)
{
    static int turns;
    bytes[0] = 0;
    if (++turns % 5 == 0)
        longjmp(escape, 1);
}

// These loop as a daemon does, and are left only by longjmp.
template <int FIXED_SIZE> APART void serve_and_grow(int size)
{
    char first;
    for (char *bytes = &first;;) {
        count_down(bytes);
        if (__builtin_expect(sink++ & 1, 0))
            bytes = (char *)alloca(FIXED_SIZE ? FIXED_SIZE : size);
    }
}

APART void serve_by_table(int value)
{
    for (char bytes[70000];; value++) {
        for (int i = 0; i < 2; i++)
            sink = i;
        switch (value % 6) {
        case 0:
            sink = sink * 3;
            break;
        case 1:
            sink = sink + 7;
            break;
        case 2:
            count_down(bytes);
            break;
        case 3:
            sink = sink ^ 5;
            break;
        case 4:
            sink = sink >> 1;
            break;
        default:
            sink = value;
        }
    }
}

APART int may_give_up(int value)
{
    if (value > 3)
        jump_out_with_alloca(value + 12);
    return value;
}

APART double sum(int count, ...)
{
    va_list values;
    va_start(values, count);
    double total = 0;
    while (count--)
        total += sqrt(va_arg(values, double)) + sin(total);
    va_end(values);
    return total;
}

APART int recurse(int depth)
{
    return depth ? recurse(depth - 1) * recurse(depth / 4) + sink : leaf(depth);
}

APART void thrower(int value)
{
    std::string text(value + 20, 'x');
    if (value)
        throw std::runtime_error(text);
}

APART int compare(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

APART void use_libraries()
{
    int numbers[40];
    std::map<std::string, int> counts;
    for (int &number : numbers) {
        char text[64];
        number = (int)random() % 1000;
        snprintf(text, sizeof text, "%d %.3f", number % 9, number / 7.0);
        counts[text] += (int)strtod(text, nullptr);
    }
    qsort(numbers, 40, sizeof *numbers, compare);
    std::stable_sort(numbers, numbers + 40, [](int a, int b) { return a % 7 < b % 7; });
    regex_t pattern;
    regcomp(&pattern, "([0-9]+) (a|b)*", REG_EXTENDED);
    sink = regexec(&pattern, "12 abba", 0, nullptr, 0) + (int)counts.size();
    regfree(&pattern);
    try {
        thrower(rounds);
    } catch (const std::exception &error) {
        sink = (int)strlen(error.what());
    }
}

APART void *use_shapes(void *)
{
    static const unsigned char code[] = {0, 1, 0, 0, 1, 2};
    for (volatile int i = 0; i < rounds; i = i + 1) {
        sink = shrink_wrapped(i) + with_alloca(i + 1) + realigned(i) + tail_call(i) + big_leaf(i);
        sink = with_frame_of<3000>() + with_frame_of<40000>() + with_frame_of<100000>();
        sink = table(i) + leaf_table(i) + unchecked_table(i) + interpret(code + i % 2);
        sink = tail_call_through(i & 1 ? leaf : table, i) + recurse(i) + (int)sum(2, 1.0 * i, 2.0);
        sink = loop_then_table(i);
        if (!setjmp(escape))
            sink = may_give_up(i);
        static void (*const servers[])(int) = {serve_and_grow<0>, serve_and_grow<48>,
                                               serve_by_table};
        if (i < 3 && !setjmp(escape))
            servers[i](24);
    }
    return nullptr;
}

static void on_signal(int number)
{
    sink = with_alloca(number) + table(2);
}

static void on_signal_with_context(int number, siginfo_t *, void *)
{
    sink = recurse(number % 3);
    kill(getpid(), SIGUSR1);
    sink = 0;
}

int main(int argc, char **)
{
    use_shapes(nullptr);
    struct sigaction action = {};
    action.sa_sigaction = on_signal_with_context;
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGUSR2, &action, nullptr);
    signal(SIGUSR1, on_signal);
    raise(SIGUSR2);
    pthread_t thread;
    pthread_create(&thread, nullptr, use_shapes, nullptr);
    pthread_join(thread, nullptr);
    if (argc == 1)
        use_libraries();
    exit(0);
}
