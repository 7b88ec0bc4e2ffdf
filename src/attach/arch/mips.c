#include "unwind/arch/mips.h"

#include "attach/arch/arch.h"
#include "attach/system_calls.h"
#include "base/macros.h"

#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MIPS_A3 7
#define KERNEL_REGISTERS (3U << 26) /* k0 and k1 */
#define SYSCALL 0x0000000cU

/* What PTRACE_GETREGS gives, under each ABI. */
struct traced_registers {
    uint64_t general[UNWIND_REGISTERS];
    uint64_t low;
    uint64_t high;
    uint64_t pc;
    uint64_t rest[3];
};

const struct unwind_arch *const arch_unwinders[] = {
#ifdef __LP64__
    &unwind_mips64el,
#endif
    HOST_IS_BIG_ENDIAN ? &unwind_mips : &unwind_mipsel, NULL};

/* The pc stands in the place of $0. */
const uint64_t arch_perf_registers = ~KERNEL_REGISTERS;

/* A system call saves only the registers that the kernel's own functions would not. */
void arch_parse_registers(struct cursor *sample, bool in_kernel, struct unwind_registers *registers)
{
    for (size_t i = 0; i < UNWIND_REGISTERS; i++)
        registers->values[i] =
            arch_perf_registers >> i & 1 ? cursor_unsigned(sample, sizeof(uint64_t)) : 0;
    registers->pc = registers->values[MIPS_ZERO];
    registers->values[MIPS_ZERO] = 0;
    registers->known = ~KERNEL_REGISTERS & (in_kernel ? ~MIPS_PRESERVED : UINT32_MAX);
}

/* After a call that failed, the kernel keeps its number in the place of $0. */
bool arch_read_registers(int tid, struct unwind_registers *registers)
{
    struct traced_registers raw;
    if (syscall(SYS_ptrace, PTRACE_GETREGS, tid, NULL, &raw) != 0)
        return false;
    memcpy(registers->values, raw.general, sizeof raw.general);
    registers->values[MIPS_ZERO] = 0;
    registers->pc = raw.pc;
    registers->known = UINT32_MAX;
    if (raw.general[MIPS_A3] == 1 && raw.general[MIPS_V0] == EINTR &&
        system_call_can_restart((long)raw.general[MIPS_ZERO]))
        syscall(SYS_ptrace, PTRACE_POKEUSER, tid, (void *)MIPS_V0, (void *)KERNEL_ERESTARTNOHAND);
    return true;
}

bool arch_is_after_call(const uint8_t before[4])
{
    return memcmp(before, &(uint32_t){SYSCALL}, sizeof(uint32_t)) == 0;
}

const uint8_t *arch_find_context_entry(const uint8_t *code, size_t size)
{
    static const uint32_t move_gp_s1 = 0x0220e025;
    static const uint32_t beqz_s0 = 0x1200;
    const uint32_t *words = (const uint32_t *)code;
    for (size_t i = 1; i + 1 < size / sizeof *words; i++)
        if (words[i] == move_gp_s1 && words[i + 1] >> 16 == beqz_s0 && !words[i - 1])
            return (const uint8_t *)&words[i];
    return NULL;
}

bool arch_can_undo_interruptions(void)
{
    return true;
}
