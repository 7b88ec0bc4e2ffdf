/* sandbox deny|kill|nosys|other|ptrace COMMAND...: runs a command under a seccomp filter, as
 * containers and service managers do. The filter refuses perf_event_open, kills for it, says that
 * there is no such call, is about another call, or refuses ptrace. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int count, char **arguments)
{
    if (count < 3)
        return 2;
    char mode = arguments[1][0];
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K,
                 mode == 'o'   ? SYS_acct
                 : mode == 'p' ? SYS_ptrace
                               : SYS_perf_event_open,
                 0, 1),
        BPF_STMT(BPF_RET | BPF_K, mode == 'k' ? SECCOMP_RET_KILL_PROCESS
                                              : SECCOMP_RET_ERRNO | (mode == 'n' ? ENOSYS : EPERM)),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof code / sizeof *code, code};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0)
        execvp(arguments[2], arguments + 2);
    return 2;
}
