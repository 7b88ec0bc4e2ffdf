#include "journal/format.h"
#include "record/agent/memory.h"
#include "record/probes/cpp_tests/cpp_tests.h"

#include <string.h>

bool cpp_string_add(struct builder *builder, const struct cpp_string *string)
{
    if ((uintptr_t)string % sizeof(void *) ||
        !memory_is_readable((uintptr_t)string, sizeof *string) ||
        string->size > JOURNAL_MAX_STRING ||
        !memory_is_readable((uintptr_t)string->text, string->size + 1) ||
        string->text[string->size] || strlen(string->text) != string->size)
        return false;
    if (builder)
        builder_add(builder, string->text);
    return true;
}
