/* An ELF file, as the sampler from outside, the launcher and the symbolizer each read it. */
#include "fuzz.h"

#include "record/attach/elf_image.h"
#include "record/launch/program_file.h"
#include "symbols/symbolizer.h"
#include "unwind/fde.h"

#define PLACES 8

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    program_file_kind(fuzz_file("input.elf", data, size));

    struct elf_image image;
    uint64_t start = 0;
    uint64_t stride = size / PLACES;
    if (elf_image_parse(&image, data, size)) {
        const struct elf_segment *code = elf_image_segment(&image, PT_LOAD, PF_X);
        const char *name = elf_image_soname(&image);
        REQUIRE(!name || strlen(name) < size);
        start = code->address;
        stride = code->file_size / PLACES;
    }
    enum module_status status;
    struct module_identity module = {.path = "input", .content = data, .content_size = size};
    struct symbolizer *symbolizer = symbolizer_open(&module, &(struct symbol_paths){0}, &status);
    struct string_pool strings = {0};
    for (uint64_t i = 0; i <= PLACES; i++) {
        uint64_t address = i < PLACES ? start + i * stride : image.entry;
        struct symbol symbols[MAX_INLINE_DEPTH];
        struct go_function function;
        struct fde fde;
        REQUIRE(!fde_find(&image.cfi, address, &fde) || address >= fde.start);
        if (go_function_at(&image.go, address, &function))
            go_value_at(&image.go, &function, function.frame_sizes, address);
        REQUIRE(!symbolizer || symbolizer_find(symbolizer, address, &strings, symbols));
    }
    string_pool_deinit(&strings);
    symbolizer_close(symbolizer);
    elf_image_deinit(&image);
    return 0;
}
