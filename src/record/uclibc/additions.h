/* What Linux has and the headers of uClibc 0.9.32 lack. Every file of a build for it includes this.
 */
#pragma once

#include <elf.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>

#define eaccess access

#ifndef AT_EXECFN
#define AT_EXECFN 31
#endif
#ifndef NT_GNU_BUILD_ID
#define NT_GNU_BUILD_ID 3
#endif
#ifndef O_PATH
#define O_PATH 010000000
#endif
#ifndef MADV_HUGEPAGE
#define MADV_HUGEPAGE 14
#endif
#ifndef SCHED_IDLE
#define SCHED_IDLE 5
#endif
#ifndef SCHED_RESET_ON_FORK
#define SCHED_RESET_ON_FORK 0x40000000
#endif

#ifndef F_SETOWN_EX
#define F_SETOWN_EX 15
#define F_OWNER_TID 0
struct f_owner_ex {
    int type;
    int pid;
};
#endif
