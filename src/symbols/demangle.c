#include "symbols/demangle.h"

#include "base/alloc.h"
#include "base/text.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

#define PLT_SUFFIX "@plt"
/* Back-references let a short mangled name expand to terabytes, so the output is capped. */
#define LONGEST_NAME 65536

struct spelling {
    jmp_buf too_long;
    size_t size;
    char text[LONGEST_NAME + 1];
};

static void strip_suffixes(char *name)
{
    static const char *const copies[] = {"cold",     "isra",       "constprop",  "part",
                                         "lto_priv", "llvm",       "localalias", "__uniq",
                                         "__part",   "specialized"};
    name[strcspn(name, "@")] = '\0';
    for (char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.')) {
        size_t size = strcspn(dot + 1, ".");
        for (size_t i = 0; dot > name && dot[-1] != '.' && i < COUNT_OF(copies); i++) {
            if (size == strlen(copies[i]) && text_starts_with(dot + 1, copies[i])) {
                *dot = '\0';
                return;
            }
        }
    }
}

static void append(const char *text, size_t size, void *context)
{
    struct spelling *spelling = context;
    if (size > LONGEST_NAME - spelling->size)
        longjmp(spelling->too_long, 1);
    if (size)
        memcpy(spelling->text + spelling->size, text, size);
    spelling->size += size;
    spelling->text[spelling->size] = '\0';
}

/* Rust's older scheme is valid C++ mangling too, so it is tried first. */
static bool spell(struct spelling *spelling, const char *mangled, int options)
{
    if (setjmp(spelling->too_long))
        return false;
    spelling->size = 0;
    if (rust_demangle_callback(mangled, 0, append, spelling))
        return spelling->size;
    spelling->size = 0;
    return cplus_demangle_v3_callback(mangled, options, append, spelling) && spelling->size;
}

char *demangle(const char *symbol, bool with_parameters)
{
    AUTO_FREE char *bare = alloc_printf("%s", symbol);
    strip_suffixes(bare);
    struct spelling spelling;
    bool is_mangled = spell(&spelling, bare, DMGL_ANSI | (with_parameters ? DMGL_PARAMS : 0));
    const char *name = is_mangled ? spelling.text : bare[0] ? bare : symbol;
    return alloc_printf("%s%s", name,
                        bare[0] && text_ends_with(symbol, PLT_SUFFIX) ? PLT_SUFFIX : "");
}
