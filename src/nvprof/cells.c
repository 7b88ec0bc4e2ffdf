#include "base/text.h"
#include "nvprof/parts.h"

#include <ctype.h>

#define LARGEST_UNIT 3
#define DECIMALS 6
#define EXPONENT_WIDTH 6 /* of "1.e+03" */

static double step_of(enum quantity quantity)
{
    return quantity == QUANTITY_TIME ? 1000 : 1024;
}

int cell_unit_for(enum quantity quantity, double value)
{
    int unit = 0;
    for (; value >= 1000 && unit < LARGEST_UNIT; unit++)
        value /= step_of(quantity);
    return unit;
}

const char *cell_unit_name(enum quantity quantity, int unit)
{
    static const char *const names[][LARGEST_UNIT + 1] = {
        [QUANTITY_TIME] = {"ns", "us", "ms", "s"},
        [QUANTITY_SIZE] = {"B", "KB", "MB", "GB"},
        [QUANTITY_RATE] = {"B/s", "KB/s", "MB/s", "GB/s"},
    };
    return names[quantity][unit];
}

int cell_column_unit(const struct nvprof_style *style, enum quantity quantity, double greatest)
{
    return quantity == QUANTITY_TIME && style->unit <= UNIT_S ? (int)style->unit
                                                              : cell_unit_for(quantity, greatest);
}

/* Rounds half up, subject to the floating-point error of `value * scale`. */
static double rounded(double value, int decimals)
{
    double scale = 1;
    while (decimals--)
        scale *= 10;
    return (double)(uint64_t)(value * scale + 0.5) / scale;
}

static struct cell with_exponent(double value, int width)
{
    int decimals = GREATER(width - EXPONENT_WIDTH, 0);
    int exponent = 0;
    for (; value >= 10; exponent++)
        value /= 10;
    for (; value < 1; exponent--)
        value *= 10;
    value = rounded(value, decimals);
    struct cell cell;
    snprintf(cell.text, sizeof cell.text, "%.*fe%+03d", decimals, value < 10 ? value : 1,
             exponent + (value >= 10));
    return cell;
}

/* The arithmetic follows nvprof's step by step, since otherwise the last digit would differ. */
struct cell cell_number(enum quantity quantity, double value, int unit, int width)
{
    static const double time_factors[] = {1, 1e-3, 1e-6, 1e-9};
    static const double size_factors[] = {1, 0x1p-10, 0x1p-20, 0x1p-30};
    struct cell cell;
    value *= (quantity == QUANTITY_TIME ? time_factors : size_factors)[unit];
    double too_large = quantity == QUANTITY_RATE ? 10000 : 1000;
    if (!unit && quantity != QUANTITY_RATE && value < too_large) {
        snprintf(cell.text, sizeof cell.text, "%.0f", value);
    } else if (!width) {
        snprintf(cell.text, sizeof cell.text, "%f", value);
    } else if (value >= too_large || (value > 0 && value < 0.01)) {
        return with_exponent(value, width);
    } else {
        int whole_digits = snprintf(NULL, 0, "%d", (int)value);
        int decimals = LESSER(width - whole_digits - 1, DECIMALS);
        snprintf(cell.text, sizeof cell.text, "%.*f", decimals, rounded(value, decimals));
        cell.text[width] = '\0';
    }
    return cell;
}

struct cell cell_with_suffix(enum quantity quantity, double value, int width)
{
    int unit = cell_unit_for(quantity, value);
    const char *suffix = cell_unit_name(quantity, unit);
    struct cell cell = cell_number(quantity, value, unit, width ? width - (int)strlen(suffix) : 0);
    size_t size = strlen(cell.text);
    snprintf(cell.text + size, sizeof cell.text - size, "%s", suffix);
    return cell;
}

struct cell cell_in_column(const struct nvprof_style *style, enum quantity quantity, double value,
                           int unit, int width)
{
    return cell_has_suffix(style) ? cell_with_suffix(quantity, value, width)
                                  : cell_number(quantity, value, unit, style->csv ? 0 : width);
}

static bool is_formula(const char *text)
{
    return *text && strchr("=+-@", *text) &&
           !(strchr("+-", *text) && isdigit((unsigned char)text[1]));
}

/* A CSV reader also splits non-table lines at commas, so escape quotes and defuse formulas. */
char *nvprof_loose_text(const struct nvprof_style *style, const char *text)
{
    char *printable = text_printable(text);
    if (!style->csv)
        return printable;
    char *safe = alloc_zeroed(strlen(printable) + 1, sizeof "\\x22");
    char *end = safe;
    for (const char *at = printable; *at; at++) {
        if (*at == '"')
            end = stpcpy(end, "\\x22");
        else
            *end++ = *at;
        if (*at == ',' && is_formula(at + 1))
            *end++ = '\'';
    }
    free(printable);
    return safe;
}

/* Unlike nvprof, escapes CSV text so that it cannot end its field or be run as a formula. */
void cell_print_text(const struct nvprof *view, const char *text, int width)
{
    AUTO_FREE char *printable = text_printable(text);
    if (!view->style->csv) {
        fprintf(view->out, "%*s", width, printable);
        return;
    }
    fputs(*printable && strchr("=+-@", *printable) ? "\"'" : "\"", view->out);
    for (const char *at = printable; *at; at++) {
        if (*at == '"')
            fputc('"', view->out);
        fputc(*at, view->out);
    }
    fputc('"', view->out);
}
