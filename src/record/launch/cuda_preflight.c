#include "record/launch/cuda_preflight.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/variables.h"
#include "symbols/elf_file.h"

#include <dlfcn.h>

static bool links_cuda(Elf *elf, Elf_Scn *section, const GElf_Shdr *header)
{
    Elf_Data *entries = header->sh_type == SHT_DYNAMIC ? elf_getdata(section, NULL) : NULL;
    GElf_Dyn entry;
    for (int i = 0; entries && gelf_getdyn(entries, i, &entry); i++) {
        const char *library =
            entry.d_tag == DT_NEEDED ? elf_strptr(elf, header->sh_link, entry.d_un.d_val) : NULL;
        if (library &&
            (text_starts_with(library, "libcuda.") || text_starts_with(library, "libcudart.")))
            return true;
    }
    return false;
}

static bool uses_cuda(const char *program)
{
    struct elf_file file;
    if (!elf_file_open(&file, program))
        return false;
    size_t names = 0;
    elf_getshdrstrndx(file.elf, &names);
    bool found = false;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL;
         !found && (section = elf_nextscn(file.elf, section)) && gelf_getshdr(section, &header);) {
        const char *name = elf_strptr(file.elf, names, header.sh_name);
        found = (name && text_equals(name, ".nv_fatbin")) || links_cuda(file.elf, section, &header);
    }
    elf_file_close(&file);
    return found;
}

const char *cuda_preflight(const char *program)
{
    const char *injection = getenv(VARIABLE_CUDA_INJECTION);
    if (!uses_cuda(program))
        return NULL;
    if (!dlopen("libcuda.so.1", RTLD_LAZY))
        return "no NVIDIA driver (libcuda.so.1) is installed";
    if (!injection || !*injection)
        return "this build of Stackfall has no CUDA probe; `stackfall doctor` tells more";
    if (!text_ends_with(injection, CUDA_PROBE_LIBRARY))
        return VARIABLE_CUDA_INJECTION " names another tool's library, and there is room for one";
    return "it never initialised the driver. If it starts workers with a cleared environment, pass "
           "on LD_PRELOAD, STACKFALL_* and " VARIABLE_CUDA_INJECTION;
}
