#include "record/probes/heap/hook.h"

#include "base/sys.h"

#include <link.h>
#include <sys/auxv.h>

extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));
extern ElfW(Dyn) _DYNAMIC[];

/* Some dynamic loaders relocate DT_SYMTAB's address in place, and some do not. */
static ElfW(Sym) * own_symbols(uintptr_t base)
{
    const ElfW(Dyn) *entry = _DYNAMIC;
    while (entry->d_tag != DT_SYMTAB)
        entry++;
    return (ElfW(Sym) *)(entry->d_un.d_ptr + (entry->d_un.d_ptr < base ? base : 0));
}

static int protection_at(uintptr_t offset)
{
    const ElfW(Phdr) *segments = (const void *)((const char *)&__ehdr_start + __ehdr_start.e_phoff);
    for (const ElfW(Phdr) *part = segments; part < segments + __ehdr_start.e_phnum; part++)
        if (part->p_type == PT_LOAD && offset - part->p_vaddr < part->p_memsz)
            return PROT_READ | (part->p_flags & PF_X ? PROT_EXEC : 0) |
                   (part->p_flags & PF_W ? PROT_WRITE : 0);
    return PROT_READ;
}

void hook_withdraw(uintptr_t hook)
{
    uintptr_t base = (uintptr_t)&__ehdr_start;
    ElfW(Sym) *symbol = own_symbols(base);
    while (symbol->st_value != hook - base || symbol->st_shndx == SHN_UNDEF)
        symbol++;
    uintptr_t start = (uintptr_t)symbol & -getauxval(AT_PAGESZ);
    size_t size = (uintptr_t)(symbol + 1) - start;
    int protection = protection_at((uintptr_t)symbol - base);
    int saved_errno = errno;
    if (syscall(SYS_mprotect, start, size, protection | PROT_WRITE) == 0) {
        symbol->st_value = 0;
        symbol->st_shndx = SHN_UNDEF;
        syscall(SYS_mprotect, start, size, protection);
    }
    errno = saved_errno;
}
