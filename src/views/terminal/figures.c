#include "views/terminal/figures.h"

#include "base/macros.h"

#include <inttypes.h>
#include <stdio.h>

struct figure figure_count(uint64_t count)
{
    char digits[24];
    int size = snprintf(digits, sizeof digits, "%" PRIu64, count);
    struct figure figure = {0};
    for (int i = 0, at = 0; i < size; i++) {
        if (i && (size - i) % 3 == 0)
            figure.text[at++] = ',';
        figure.text[at++] = digits[i];
    }
    return figure;
}

struct figure figure_time(uint64_t nanoseconds)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    double value = (double)nanoseconds;
    size_t unit = 0;
    for (; value >= 999.5 && unit + 1 < COUNT_OF(units); unit++)
        value /= 1000;
    struct figure figure;
    int decimals = !unit || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    snprintf(figure.text, sizeof figure.text, "%.*f %s", decimals, value,
             nanoseconds ? units[unit] : "s");
    return figure;
}

struct figure figure_bytes(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double value = (double)bytes;
    size_t unit = 0;
    for (; value >= 1024; unit++)
        value /= 1024;
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, "%.*g %s", value < 999.5 ? 3 : 4, value, units[unit]);
    return figure;
}

struct figure figure_share(uint64_t part, uint64_t whole)
{
    double percent = whole ? 100.0 * (double)part / (double)whole : 0;
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, "%.1f%%", LESSER(percent, 999.9));
    return figure;
}
