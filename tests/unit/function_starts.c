/* Prints, for each address on standard input, where the symbolizer takes its function to start. */
#include "symbols/symbolizer.h"

#include <inttypes.h>
#include <stdio.h>

int main(int count, char **arguments)
{
    struct elf_file file;
    if (count != 2 || !elf_file_open(&file, arguments[1]))
        return 2;
    struct module_identity module = {arguments[1], .file_size = file.size,
                                     .modified_ns = file.modified_ns};
    elf_file_close(&file);
    enum module_status status;
    struct symbolizer *symbolizer = symbolizer_open(&module, &(struct symbol_paths){0}, &status);
    struct string_pool strings = {0};
    char line[32];
    while (symbolizer && fgets(line, sizeof line, stdin)) {
        struct symbol symbols[MAX_INLINE_DEPTH];
        symbolizer_find(symbolizer, strtoull(line, NULL, 10), &strings, symbols);
        printf("%" PRIu64 "\n", symbols[0].start);
    }
    string_pool_deinit(&strings);
    symbolizer_close(symbolizer);
    return status != MODULE_FOUND;
}
