#include "symbols/demangle.h"

#include "base/alloc.h"
#include "base/text.h"

#include <libiberty/demangle.h>
#include <string.h>

#define PLT_SUFFIX "@plt"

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

char *demangle(const char *symbol, bool with_parameters)
{
    AUTO_FREE char *bare = alloc_printf("%s", symbol);
    strip_suffixes(bare);
    /* Rust's older scheme is valid C++ mangling too, so it is tried first. */
    AUTO_FREE char *plain = rust_demangle(bare, 0);
    if (!plain)
        plain = cplus_demangle_v3(bare, DMGL_ANSI | (with_parameters ? DMGL_PARAMS : 0));
    const char *name = plain ? plain : bare[0] ? bare : symbol;
    return alloc_printf("%s%s", name,
                        bare[0] && text_ends_with(symbol, PLT_SUFFIX) ? PLT_SUFFIX : "");
}
