#include "record/attach/remainders.h"

#include "record/attach/proc.h"

#define NONE (-1)
#define RING_WAITS 1 /* IORING_ENTER_GETEVENTS */
#define MEMORY_DEVICES 1
#define NO_WAIT 8 /* RWF_NOWAIT */

/* When a call, left alone, would continue until all is done. Otherwise a short count is genuine. */
enum condition {
    ALWAYS,
    TO_STREAM,   /* a pipe, a socket or a terminal */
    FROM_SOURCE, /* a device that never runs out, such as /dev/zero */
    ALL_ASKED,   /* MSG_WAITALL, from a stream socket */
    NOT_TO_PIPE,
    DATAGRAMS,
    RING_WAITED,
};

enum shape {
    BUFFER, /* `data` is an address, and the next argument its size */
    COUNT,  /* `data` is a size */
    VECTORS,
    MESSAGE,
    MESSAGES, /* the result counts them */
};

/* `file`, `data` and `flags` are argument positions. */
static const struct transfer {
    long number;
    enum condition condition;
    enum shape shape;
    int8_t file;
    int8_t data;
    int8_t flags;
} transfers[] = {
    {SYS_write, TO_STREAM, BUFFER, 0, 1, NONE},
    {SYS_writev, TO_STREAM, VECTORS, 0, 1, NONE},
    {SYS_sendto, TO_STREAM, BUFFER, 0, 1, 3},
    {SYS_sendmsg, TO_STREAM, MESSAGE, 0, 1, 2},
    {SYS_read, FROM_SOURCE, BUFFER, 0, 1, NONE},
    {SYS_pread64, FROM_SOURCE, BUFFER, 0, 1, NONE},
    {SYS_readv, FROM_SOURCE, VECTORS, 0, 1, NONE},
    {SYS_preadv, FROM_SOURCE, VECTORS, 0, 1, NONE},
    {SYS_recvmsg, ALL_ASKED, MESSAGE, 0, 1, 2},
    {SYS_sendmmsg, DATAGRAMS, MESSAGES, 0, 1, 3},
    {SYS_recvfrom, ALL_ASKED, BUFFER, 0, 1, 3},
    {SYS_sendfile, NOT_TO_PIPE, COUNT, 0, 3, NONE},
    {SYS_io_uring_enter, RING_WAITED, COUNT, NONE, 1, NONE},
#ifdef SYS_pwritev2
    {SYS_pwritev2, TO_STREAM, VECTORS, 0, 1, 5},
    {SYS_preadv2, FROM_SOURCE, VECTORS, 0, 1, 5},
#endif
#ifdef SYS_getrandom
    {SYS_getrandom, ALWAYS, BUFFER, NONE, 0, NONE},
#endif
#ifdef SYS_copy_file_range
    {SYS_copy_file_range, NOT_TO_PIPE, COUNT, 2, 4, NONE},
#endif
#ifdef SYS_sendfile64
    {SYS_sendfile64, NOT_TO_PIPE, COUNT, 0, 3, NONE},
#endif
#ifdef SYS_send
    {SYS_send, TO_STREAM, BUFFER, 0, 1, 3},
    {SYS_recv, ALL_ASKED, BUFFER, 0, 1, 3},
#endif
};

static const char *descriptor_name(char name[PROC_PATH_SIZE], const char *directory, unsigned fd)
{
    struct builder text = builder_over(name, PROC_PATH_SIZE);
    builder_add(&text, directory);
    builder_add_number(&text, fd);
    return name;
}

static uint64_t number_after(const char *text, const char *key, unsigned base)
{
    const char *at = strstr(text, key);
    at = at ? next_field(at) : "";
    return scan_number(&at, base);
}

static bool blocks(int pid, int tid, unsigned fd)
{
    char name[PROC_PATH_SIZE];
    char text[128];
    return proc_read(pid, tid, descriptor_name(name, "fdinfo/", fd), NULL, text, sizeof text) &&
           !(number_after(text, "flags:", 8) & O_NONBLOCK);
}

static bool is_stream_socket(const char *path)
{
    char protocol[32] = "";
    syscall(SYS_getxattr, path, "system.sockprotoname", protocol, sizeof protocol - 1);
    return text_starts_with(protocol, "TCP") || text_equals(protocol, "UNIX-STREAM");
}

static bool is_terminal(uint32_t major)
{
    return major == 4 || major == 5 || (major >= 136 && major <= 143) || major == 166 ||
           major == 188 || major == 204;
}

static bool goes_on_until_done(int pid, int tid, const struct transfer *transfer,
                               const unsigned long *arguments)
{
    if (transfer->file == NONE)
        return transfer->condition == ALWAYS ||
               (arguments[3] & RING_WAITS && (uint32_t)arguments[2]);
    unsigned fd = (unsigned)arguments[transfer->file];
    unsigned long flags = transfer->flags == NONE ? 0 : arguments[transfer->flags];
    char name[PROC_PATH_SIZE];
    char path[PROC_PATH_SIZE];
    struct kernel_stat file = {0};
    proc_path(path, pid, tid, descriptor_name(name, "fd/", fd));
    if (flags & (transfer->shape == VECTORS ? NO_WAIT : MSG_DONTWAIT | MSG_PEEK | MSG_OOB) ||
        syscall(KERNEL_FSTATAT, AT_FDCWD, path, &file, 0) != 0)
        return false;
    uint32_t major = S_ISCHR(file.st_mode) ? (uint32_t)file.st_rdev >> 8 & 0xfff : 0;
    uint32_t minor = file.st_rdev & 0xff;
    switch (transfer->condition) {
    case TO_STREAM:
        return (S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode) || is_terminal(major)) &&
               blocks(pid, tid, fd);
    case FROM_SOURCE: /* zero, full, random and urandom */
        return major == MEMORY_DEVICES && (minor == 5 || (minor >= 7 && minor <= 9));
    case ALL_ASKED:
        return flags & MSG_WAITALL && is_stream_socket(path) && blocks(pid, tid, fd);
    case DATAGRAMS:
        return !is_stream_socket(path) && blocks(pid, tid, fd);
    default:
        return !S_ISFIFO(file.st_mode) && blocks(pid, tid, fd);
    }
}

/* A pending signal with a handler would have cut the call short even without our stop. */
static bool has_signal_to_handle(int pid, int tid)
{
    char text[4096];
    proc_read(pid, tid, "status", NULL, text, sizeof text);
    return (number_after(text, "SigPnd:", 16) | number_after(text, "ShdPnd:", 16)) &
           ~number_after(text, "SigBlk:", 16) & number_after(text, "SigCgt:", 16);
}

/* Returns how many vectors are left. */
static size_t skip_vectors(struct space *space, int tid, struct remainder *rest, uintptr_t address,
                           size_t count)
{
    struct iovec *all = rest->lists.vectors;
    count = LESSER(count, REMAINDER_MOST_VECTORS);
    count = space_peek(space, tid, address, all, count * sizeof *all) / sizeof *all;
    size_t done = (size_t)rest->call.result;
    size_t first = 0;
    for (; first < count && done >= all[first].iov_len; first++)
        done -= all[first].iov_len;
    size_t left = count - first;
    memmove(all, all + first, left * sizeof *all);
    *all = (struct iovec){(char *)all->iov_base + done, all->iov_len - done};
    rest->lists_size = offsetof(struct remainder_lists, vectors) + left * sizeof *all;
    return left;
}

/* Advances the arguments past the part that is done. `data` points to the argument at
 * `transfer->data`. Returns whether anything is left. */
static bool skip_done(struct space *space, int tid, const struct transfer *transfer,
                      unsigned long *data, struct remainder *rest)
{
    unsigned long done = (unsigned long)rest->call.result;
    struct msghdr *message = &rest->lists.message;
    switch (transfer->shape) {
    case BUFFER:
        data[0] += done;
        return data[1] > done && (data[1] -= done);
    case COUNT:
        return data[0] > done && (data[0] -= done);
    case MESSAGES:
        data[0] += done * (sizeof(struct msghdr) + sizeof(long)) /* struct mmsghdr */;
        data[1] = LESSER((uint32_t)data[1], REMAINDER_MOST_VECTORS);
        return data[1] > done && (data[1] -= done);
    case VECTORS:
        data[1] = skip_vectors(space, tid, rest, data[0], data[1]);
        return data[1];
    default:
        /* Control data is sent with the first byte, so the remainder needs none. Receiving it ends
         * a call early, so a short count may then be genuine. */
        if (space_peek(space, tid, data[0], message, sizeof *message) != sizeof *message ||
            (transfer->condition == ALL_ASKED && message->msg_control))
            return false;
        size_t left = skip_vectors(space, tid, rest, (uintptr_t)message->msg_iov,
                                   (size_t)message->msg_iovlen);
        *message = (struct msghdr){.msg_iovlen = (uint16_t)left};
        return left;
    }
}

bool remainder_find(struct space *space, int pid, int tid, struct remainder *rest)
{
    struct traced_call *call = &rest->call;
    const struct transfer *transfer = transfers;
    while (transfer < transfers + COUNT_OF(transfers) && transfer->number != call->number)
        transfer++;
    if (transfer == transfers + COUNT_OF(transfers))
        return false;
    unsigned long *data = &call->arguments[transfer->data];
    rest->lists.message = (struct msghdr){0};
    rest->lists_argument = data;
    rest->lists_size = 0;
    /* io_uring_enter returns the count submitted even if its wait was interrupted. If all were
     * submitted, repeat only the wait. */
    if (transfer->condition == RING_WAITED ? (uint32_t)*data != (uint32_t)call->result
                                           : !skip_done(space, tid, transfer, data, rest))
        return false;
    if (transfer->condition == RING_WAITED)
        *data = 0;
    return goes_on_until_done(pid, tid, transfer, call->arguments) &&
           !has_signal_to_handle(pid, tid);
}

void remainder_place(struct remainder *rest, uintptr_t lists_at)
{
    uintptr_t vectors_at = lists_at + offsetof(struct remainder_lists, vectors);
    rest->lists.message.msg_iov = (void *)vectors_at;
    if (rest->lists_size)
        *rest->lists_argument = rest->lists.message.msg_iovlen ? lists_at : vectors_at;
}
