/* Checks the unwinder at every instruction of a library's entry(), against a shadow stack that is
 * kept by watching calls and returns with the CPU's trap flag. Prints how many stacks were right,
 * how many were right as far as they went and marked as truncated, and how many were wrong. */
#include "record/agent/arch/arch.h"
#include "unwind/rule_cache.h"
#include "unwind/walk.h"

#include <dlfcn.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>
#include <ucontext.h>
#include <unistd.h>

#define TRAP_FLAG 0x100
#define MAX_FRAMES 256
#define MAX_LOADED 32
#define LONGEST_INSTRUCTION 15

static struct loaded {
    uint64_t start;
    uint64_t end;
    struct unwind_module module;
} loaded[MAX_LOADED];
static size_t loaded_count;

static struct {
    uint64_t slot;
    uint64_t return_address;
} shadow[MAX_FRAMES];
static size_t shadow_depth;

static struct rule_cache cache;
static uint64_t stack_top;
static unsigned right, truncated, wrong;

static int add_module(struct dl_phdr_info *info, size_t size, void *unused)
{
    static const struct unwind_view everything = {(const uint8_t *)4096, 4096, 1ULL << 47};
    struct loaded *entry = &loaded[loaded_count++];
    (void)size;
    (void)unused;
    entry->module.cfi =
        (struct cfi_tables){.index = everything, .frames = everything, .word_size = 8};
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum;
         segment++) {
        if (segment->p_type == PT_GNU_EH_FRAME)
            entry->module.cfi.index_address = info->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
            entry->start = info->dlpi_addr + segment->p_vaddr;
            entry->end = entry->start + segment->p_memsz;
        }
    }
    return loaded_count == MAX_LOADED;
}

static const struct unwind_module *find_module(struct unwind_target *target, uint64_t address)
{
    (void)target;
    for (size_t i = 0; i < loaded_count; i++)
        if (address >= loaded[i].start && address < loaded[i].end)
            return &loaded[i].module;
    return NULL;
}

static bool read_memory(struct unwind_target *target, uint64_t address, void *out, size_t size)
{
    (void)target;
    return process_vm_readv(getpid(), &(struct iovec){out, size}, 1,
                            &(struct iovec){(void *)address, size}, 1, 0) == (ssize_t)size;
}

static void follow_calls(uint64_t pc, uint64_t sp)
{
    static uint64_t last_pc;
    static uint64_t last_sp;
    uint64_t top = *(const uint64_t *)sp;
    while (shadow_depth && sp > shadow[shadow_depth - 1].slot)
        shadow_depth--;
    if (sp == last_sp - 8 && top - last_pc - 1 < LONGEST_INSTRUCTION && pc != top) {
        shadow[shadow_depth].slot = sp;
        shadow[shadow_depth++].return_address = top;
    }
    last_pc = pc;
    last_sp = sp;
}

static void on_step(int number, siginfo_t *info, void *context)
{
    struct unwind_registers registers;
    (void)number;
    (void)info;
    arch_context_registers(context, &registers);
    uint64_t sp = registers.values[X86_RSP];
    follow_calls(registers.pc, sp);
    if (!shadow_depth)
        return;

    struct unwind_target target = {
        .arch = &unwind_x86_64,
        .cache = &cache,
        .stack = {(const uint8_t *)sp - 128, sp - 128, stack_top - sp + 128},
        .read = read_memory,
        .find_module = find_module,
    };
    uint64_t frames[MAX_FRAMES];
    struct unwind_result result = unwind_walk(&target, &registers, frames, MAX_FRAMES);
    bool complete = result.end == UNWIND_COMPLETE;
    bool agrees = frames[0] == registers.pc && (!complete || result.depth > shadow_depth);
    for (size_t i = 1; i < result.depth && i <= shadow_depth; i++)
        agrees &= frames[i] + 1 == shadow[shadow_depth - i].return_address;
    (*(!agrees ? &wrong : complete ? &right : &truncated))++;
    Dl_info where;
    if (!(agrees && complete) && dladdr((void *)registers.pc, &where))
        fprintf(stderr, "%s at %s+0x%lx\n", agrees ? "truncated" : "wrong", where.dli_fname,
                registers.pc - (uint64_t)where.dli_fbase);
}

int main(int count, char **arguments)
{
    void *library = count == 2 ? dlopen(arguments[1], RTLD_LAZY) : NULL;
    void (*entry)(void) = library ? dlsym(library, "entry") : NULL;
    if (!entry)
        return 2;
    dl_iterate_phdr(add_module, NULL);
    stack_top = (uint64_t)arguments;
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO}, NULL);
    __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | TRAP_FLAG);
    entry();
    __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() & ~(uint64_t)TRAP_FLAG);
    printf("%u %u %u\n", right, truncated, wrong);
    return 0;
}
