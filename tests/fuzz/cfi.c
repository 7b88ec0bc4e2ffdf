/* A byte that picks the CPU and the walks, then .eh_frame for code at CODE. The same bytes stand
 * for that code, and for a ready-made index. */
#include "walks.h"

#include "unwind/fde.h"
#include "unwind/fde_index.h"

#define FRAMES 0x20000

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct unwind_arch *const arches[] = {&unwind_x86_64, &unwind_aarch64,
                                                       &unwind_mipsel, &unwind_mips};
    if (size < 2)
        return 0;
    const struct unwind_arch *arch = arches[data[0] % COUNT_OF(arches)];
    struct unwind_module module = {
        .cfi = {.frames = {data + 1, FRAMES, size - 1},
                .word_size = arch->word_size,
                .big_endian = arch->big_endian},
        .code = {data + 1, CODE, size - 1},
    };
    fde_index_build(&module.cfi);
    walk_about(arch, &module, data[0], 0);
    free((void *)module.cfi.index.data);

    module.cfi.index = module.cfi.frames;
    module.cfi.index_address = FRAMES;
    fde_section_address(&module.cfi);
    walk_about(arch, &module, data[0], 0);
    return 0;
}
