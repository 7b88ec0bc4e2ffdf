/* transfers MEGABYTES: moves that much by each kind of blocking call, and counts those that come
 * back short and the bytes that arrive wrong. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define SIZE (1 << 20)

static char out[SIZE];
static char in[SIZE];
static struct iovec parts[] = {
    {out, 1000}, {out + 1000, SIZE / 2 - 1000}, {out + SIZE / 2, SIZE / 2}};
static int rounds;
static int file;

static ssize_t by_write(int fd)
{
    return write(fd, out, SIZE);
}

static ssize_t by_writev(int fd)
{
    return writev(fd, parts, 3);
}

static ssize_t by_long_list(int fd)
{
    static struct iovec list[1024];
    for (size_t i = 0; i < 1024; i++)
        list[i] = (struct iovec){out + i * (SIZE / 1024), SIZE / 1024};
    return pwritev2(fd, list, 1024, -1, 0);
}

static ssize_t by_send(int fd)
{
    return send(fd, out, SIZE, MSG_NOSIGNAL);
}

static ssize_t by_sendmsg(int fd)
{
    return sendmsg(fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 3}, 0);
}

static ssize_t by_sendfile(int fd)
{
    return sendfile(fd, file, &(off_t){0}, SIZE);
}

static int receive(int fd, int is_socket)
{
    int wrong = 0;
    for (int i = 0; i < rounds; i++) {
        struct msghdr message = {.msg_iov = &(struct iovec){in, SIZE}, .msg_iovlen = 1};
        ssize_t got = !is_socket ? 0
                      : i % 2    ? recv(fd, in, SIZE, MSG_WAITALL)
                                 : recvmsg(fd, &message, MSG_WAITALL);
        for (ssize_t more = 1; !is_socket && got < SIZE && more > 0; got += more)
            more = read(fd, in + got, (size_t)(SIZE - got));
        wrong |= got != SIZE || memcmp(in, out, SIZE) != 0;
    }
    return wrong;
}

static void try_sending(const char *name, ssize_t (*transfer)(int fd), int is_socket)
{
    int ends[2];
    int cut = 0;
    int status = 0;
    if (is_socket ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends) : pipe(ends))
        exit(2);
    if (fork() == 0) {
        close(ends[1]);
        _exit(receive(ends[0], is_socket));
    }
    close(ends[0]);
    for (int i = 0; i < rounds; i++)
        cut += transfer(ends[1]) != SIZE;
    close(ends[1]);
    wait(&status);
    printf("%s: %d short, status %d\n", name, cut, status);
}

static void try_datagrams(void)
{
    static struct mmsghdr messages[SIZE / 4096];
    const unsigned count = sizeof messages / sizeof *messages;
    int ends[2];
    int cut = socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends);
    if (fork() == 0) {
        close(ends[1]);
        while (read(ends[0], in, SIZE) > 0)
            continue;
        _exit(0);
    }
    for (size_t i = 0; i < count; i++)
        messages[i].msg_hdr = (struct msghdr){.msg_iov = parts, .msg_iovlen = 1};
    for (int i = 0; i < rounds; i++)
        cut += sendmmsg(ends[1], messages, count, 0) != (int)count;
    close(ends[1]);
    wait(NULL);
    printf("datagrams: %d short\n", cut);
}

/* These come back short without any stop, and must go on doing so. */
static void try_honest_counts(void)
{
    int ends[2];
    int wrong = socketpair(AF_UNIX, SOCK_DGRAM, 0, ends);
    for (int i = 0; i < rounds * 100; i++)
        wrong += send(ends[0], out, 100, 0) != 100 || recv(ends[1], in, SIZE, MSG_WAITALL) != 100;
    wrong += pipe2(ends, O_NONBLOCK);
    for (int i = 0; i < rounds * 10; i++)
        wrong += write(ends[1], out, SIZE) != read(ends[0], in, SIZE);
    printf("honest: %d wrong\n", wrong);
}

int main(int count, char **arguments)
{
    rounds = count > 1 ? (int)strtol(arguments[1], NULL, 10) : 1;
    for (size_t i = 0; i < SIZE; i++)
        out[i] = (char)(i * 2654435761U >> 13);
    file = fileno(tmpfile());
    if (by_write(file) != SIZE)
        return 2;
    setvbuf(stdout, NULL, _IONBF, 0);
    try_sending("write", by_write, 0);
    try_sending("writev", by_writev, 0);
    try_sending("long list", by_long_list, 1);
    try_sending("send", by_send, 1);
    try_sending("sendmsg", by_sendmsg, 1);
    try_sending("sendfile", by_sendfile, 1);
    int zero = open("/dev/zero", O_RDONLY);
    int cut = 0;
    for (int i = 0; i < rounds; i++)
        cut += (read(zero, in, SIZE) != SIZE) +
               (preadv(zero, &(struct iovec){in, SIZE}, 1, 0) != SIZE) +
               (getrandom(in, SIZE / 8, 0) != SIZE / 8);
    printf("devices: %d short\n", cut);
    try_datagrams();
    try_honest_counts();
    return 0;
}
