/* A symbol, through both demanglers. */
#include "fuzz.h"

#include "nvprof/demangle.h"
#include "symbols/demangle.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *symbol = fuzz_text(data, size);
    AUTO_FREE char *name = demangle(symbol, size % 2);
    REQUIRE(name);
    free(demangle_as_nvprof(symbol));
    return 0;
}
