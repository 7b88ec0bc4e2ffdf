/* An empty marker file, KEY.job, says which job a recording belongs to. A recorder that finds no
 * marker takes a lock next to the recording, then creates the recording and the marker. The lock is
 * a directory, since mkdir is atomic on every shared file system.
 *
 * If a later job can have the same key, each rank also creates KEY.RANK.job. A rank that finds its
 * own file already there knows that the recording is from an earlier job. */
#include "store/job.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define WAIT_STEP_NS (5 * NS_PER_MS)
#define MOST_WAIT_SECONDS 30
#define FIRST_KEY 0xcbf29ce484222325ULL
#define UUID_LENGTH 36

/* FNV-1a, which is the same on hosts of either byte order. */
static uint64_t add_to_key(uint64_t key, const char *text)
{
    for (text = text ? text : "";; text++) {
        key = (key ^ (uint8_t)*text) * 0x100000001b3ULL;
        if (!*text)
            return key;
    }
}

/* When torchrun restarts its workers, the port and the worker count may change. Only the run ID
 * stays the same, and that is a UUID unless the user chose it. */
static void identify_elastic(char *const *environment, struct job *job)
{
    const char *run = job_variable(environment, "TORCHELASTIC_RUN_ID");
    uint32_t restarts = job_number(environment, "TORCHELASTIC_RESTART_COUNT");
    if (!run)
        return;
    job->restart_key = add_to_key(FIRST_KEY, run) | 1;
    if ((restarts && restarts != MOST_RANKS) || (strlen(run) == UUID_LENGTH && run[8] == '-')) {
        job->key = job->restart_key;
        job->may_recur = false;
    }
}

struct job job_identify(char *const *environment, const char *id)
{
    struct job job = {0};
    const struct job_variables *names = rank_find(environment, &job.rank);
    if (id) {
        job.key = add_to_key(FIRST_KEY, id) | 1;
    } else if (names) {
        job.key = add_to_key(FIRST_KEY, job_variable(environment, names->count));
        for (size_t i = 0; i < COUNT_OF(names->id); i++)
            job.key = add_to_key(job.key, job_variable(environment, names->id[i]));
        job.key |= 1;
        job.may_recur = !job_variable(environment, names->unique);
    }
    if (!id)
        identify_elastic(environment, &job);
    return job;
}

static bool create_mark(const char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    return fd >= 0 && close(fd) == 0;
}

static bool take_part(const struct job *job, const char *path, const char *mark)
{
    AUTO_FREE char *own =
        alloc_printf("%s/%" PRIu64 ".%u" JOB_SUFFIX, path, job->key, job->rank.number);
    return access(mark, F_OK) == 0 && (!job->may_recur || create_mark(own) || errno != EEXIST);
}

static bool found(const struct job *job, const char *path, const char *mark,
                  enum existing_recording existing, struct error *error)
{
    if (take_part(job, path, mark))
        return true;
    if (!directory_create(path, existing, error))
        return false;
    if (!create_mark(mark) && errno != EEXIST)
        return error_from_errno(error, "cannot write the recording %s", path);
    take_part(job, path, mark);
    return true;
}

static bool join(const struct job *job, const char *path, enum existing_recording existing,
                 struct error *error)
{
    if (!job->key)
        return directory_create(path, existing, error);
    size_t size = strlen(path);
    while (size > 1 && path[size - 1] == '/')
        size--;
    AUTO_FREE char *mark = alloc_printf("%s/%" PRIu64 JOB_SUFFIX, path, job->key);
    AUTO_FREE char *lock = alloc_printf("%.*s.%" PRIu64 JOINING_SUFFIX, (int)size, path, job->key);
    for (uint64_t waited = 0; waited < MOST_WAIT_SECONDS * NS_PER_SECOND; waited += WAIT_STEP_NS) {
        if (take_part(job, path, mark))
            return true;
        /* If one rank fails, mpirun kills the rest. Block signals so that no lock is left. */
        sigset_t all;
        sigset_t before;
        memset(&all, 0xff, sizeof all);
        sigprocmask(SIG_BLOCK, &all, &before);
        bool is_locked = mkdir(lock, S_IRWXU) == 0;
        /* With no lock possible (as beside a mount point), a race's loser fails, then joins. */
        bool has_turn = is_locked || errno != EEXIST;
        bool joined =
            has_turn && (found(job, path, mark, existing, error) || take_part(job, path, mark));
        if (is_locked)
            rmdir(lock);
        sigprocmask(SIG_SETMASK, &before, NULL);
        if (has_turn)
            return joined;
        nanosleep(&(struct timespec){.tv_nsec = WAIT_STEP_NS}, NULL);
    }
    error_set(error, "another rank has held %s for %d s", lock, MOST_WAIT_SECONDS);
    error->advice = "If no recorder of this job is running, remove it.";
    return false;
}

bool job_join(const struct job *job, const char *path, enum existing_recording existing,
              struct error *error)
{
    if (!join(job, path, existing, error))
        return false;
    AUTO_FREE char *mark = alloc_printf("%s/%" PRIu64 JOB_SUFFIX, path, job->restart_key);
    if (job->restart_key)
        create_mark(mark);
    return true;
}
