/* A library for LD_PRELOAD that makes the disk under one folder fail. tests/support/disk.py drives
 * it, through a file that both map.
 *
 *     DISK_FAULTS_FOLDER     only files under it are affected
 *     DISK_FAULTS_CONTROL    holds a struct control
 *
 * A step is one write, sync, resize or rename. Steps take turns, so a fault has one place in time.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum action { NOTHING, KILL, POWER_CUT, FAIL_ONCE, FAIL_FROM_NOW };

struct control {
    int64_t steps;      /* taken so far */
    int64_t syncs;      /* among them */
    int64_t unsynced;   /* whether a power cut would lose anything now */
    int64_t fault_step; /* the action comes instead of this step */
    int64_t action;
    int64_t error_number;
    int64_t seed;       /* a power cut with 0 loses all unsynced writes; otherwise some sectors */
    int64_t size_limit; /* of the files in one folder together, or 0 */
};

/* What a write covered, until its file is synced. */
struct undo {
    struct undo *earlier;
    ino_t file;
    int fd;
    off_t offset;
    size_t size;
    char bytes[];
};

enum { SECTOR = 512 };

static volatile struct control *control;
static const char *folder;
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static struct undo *unsynced;

__attribute__((constructor)) static void start(void)
{
    const char *path = getenv("DISK_FAULTS_CONTROL");

    folder = getenv("DISK_FAULTS_FOLDER");
    if (!path || !folder)
        return;

    int fd = open(path, O_RDWR | O_CLOEXEC);
    void *map = mmap(NULL, sizeof *control, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    if (map == MAP_FAILED)
        abort();
    close(fd);
    control = map;
}

static bool affected(int fd, char path[PATH_MAX])
{
    char link[32];

    if (!control)
        return false;
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", fd);

    ssize_t len = readlink(link, path, PATH_MAX - 1);
    size_t prefix = strlen(folder);

    path[len < 0 ? 0 : len] = '\0';
    return strncmp(path, folder, prefix) == 0 && (path[prefix] == '/' || !path[prefix]);
}

static void cut_power(void)
{
    unsigned seed = control->seed;
    bool all = !seed;

    for (struct undo *undo = unsynced; undo; undo = undo->earlier) {
        for (size_t at = 0, size; at < undo->size; at += size) {
            size = SECTOR - (undo->offset + at) % SECTOR;
            size = size < undo->size - at ? size : undo->size - at;
            if (all || rand_r(&seed) % 2)
                syscall(SYS_pwrite64, undo->fd, undo->bytes + at, size, undo->offset + at);
        }
    }
}

/* Takes the turn. False, with errno set, if the step is to fail. */
static bool begin_step(void)
{
    pthread_mutex_lock(&turn);

    int64_t step = ++control->steps, action = control->action, due = control->fault_step;

    if (action == NOTHING || step < due || (action == FAIL_ONCE && step > due))
        return true;
    if (action == POWER_CUT)
        cut_power();
    if (action == POWER_CUT || action == KILL)
        kill(getpid(), SIGKILL);
    errno = (int)control->error_number;
    return false;
}

static long end_step(long result)
{
    int saved = errno;

    control->unsynced = unsynced != NULL;
    pthread_mutex_unlock(&turn);
    errno = saved;
    return result;
}

static struct stat status_of(int fd)
{
    struct stat status = { 0 };

    fstat(fd, &status);
    return status;
}

/* The size that the file may grow to. */
static off_t size_allowed(int fd, const char *path)
{
    char parent[PATH_MAX];
    off_t used = 0;
    struct stat status;

    (void)snprintf(parent, sizeof parent, "%.*s", (int)(strrchr(path, '/') - path), path);

    DIR *list = control->size_limit ? opendir(parent) : NULL;

    if (!list)
        return INT64_MAX;
    for (struct dirent *entry; (entry = readdir(list));)
        if (fstatat(dirfd(list), entry->d_name, &status, 0) == 0 && S_ISREG(status.st_mode))
            used += status.st_size;
    closedir(list);
    return status_of(fd).st_size + (control->size_limit > used ? control->size_limit - used : 0);
}

static void remember(int fd, const char *path, off_t offset, size_t size)
{
    if (fcntl(fd, F_GETFL) & O_DSYNC)
        return;

    struct undo *undo = calloc(1, sizeof *undo + size);

    if (!undo)
        abort();
    *undo = (struct undo){ unsynced, status_of(fd).st_ino, -1, offset, size };
    for (struct undo *other = unsynced; other && undo->fd < 0; other = other->earlier)
        undo->fd = other->file == undo->file ? other->fd : -1;
    if (undo->fd < 0)
        undo->fd = open(path, O_RDWR | O_CLOEXEC);
    if (pread(undo->fd, undo->bytes, size, offset) < 0)
        abort();
    unsynced = undo;
}

static void forget(ino_t file)
{
    int fd = -1;

    for (struct undo **link = &unsynced, *undo; (undo = *link);) {
        if (undo->file != file) {
            link = &undo->earlier;
            continue;
        }
        fd = undo->fd;
        *link = undo->earlier;
        free(undo);
    }
    if (fd >= 0)
        close(fd);
}

static ssize_t write_step(int fd, const char *path, const struct iovec *parts, int count,
                          off_t offset)
{
    ssize_t done = 0;

    bool fails = !begin_step();
    int number = errno;

    /* Where a disk dies, the first write to fail has reached the page cache all the same. */
    if (fails && (control->action != FAIL_FROM_NOW || control->steps != control->fault_step))
        return end_step(-1);

    off_t allowed = size_allowed(fd, path);

    for (int i = 0; i < count && offset + done < allowed; i++) {
        size_t room = allowed - offset - done;
        size_t size = parts[i].iov_len < room ? parts[i].iov_len : room;

        remember(fd, path, offset + done, size);
        if (syscall(SYS_pwrite64, fd, parts[i].iov_base, size, offset + done) != (long)size)
            return end_step(-1);
        done += (ssize_t)size;
    }
    errno = fails ? number : ENOSPC;
    return end_step(done && !fails ? done : -1);
}

ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
    char path[PATH_MAX];

    if (!affected(fd, path))
        return syscall(SYS_pwrite64, fd, buf, n, offset);
    return write_step(fd, path, &(struct iovec){ (void *)buf, n }, 1, offset);
}

ssize_t writev(int fd, const struct iovec *iovec, int count)
{
    char path[PATH_MAX];

    if (!affected(fd, path))
        return syscall(SYS_writev, fd, iovec, count);

    ssize_t done = write_step(fd, path, iovec, count, lseek(fd, 0, SEEK_CUR));

    if (done > 0)
        lseek(fd, done, SEEK_CUR);
    return done;
}

static int sync_step(long call, int fd)
{
    char path[PATH_MAX];

    if (!affected(fd, path))
        return (int)syscall(call, fd);
    if (!begin_step())
        return (int)end_step(-1);
    control->syncs++;
    /* The machine stays up, so the page cache serves as the disk. */
    forget(status_of(fd).st_ino);
    return (int)end_step(0);
}

int fsync(int fd)
{
    return sync_step(SYS_fsync, fd);
}

int fdatasync(int fildes)
{
    return sync_step(SYS_fdatasync, fildes);
}

int ftruncate(int fd, off_t length)
{
    char path[PATH_MAX];

    if (!affected(fd, path))
        return (int)syscall(SYS_ftruncate, fd, length);
    return (int)end_step(begin_step() ? syscall(SYS_ftruncate, fd, length) : -1);
}

int posix_fallocate(int fd, off_t offset, off_t len)
{
    char path[PATH_MAX];

    if (!affected(fd, path))
        return fallocate(fd, 0, offset, len) ? errno : 0;
    if (!begin_step())
        return (int)end_step(errno);
    if (offset + len > size_allowed(fd, path))
        return (int)end_step(ENOSPC);
    return (int)end_step(fallocate(fd, 0, offset, len) ? errno : 0);
}

int renameat(int oldfd, const char *old, int newfd, const char *new)
{
    char path[PATH_MAX];

    if (!affected(newfd, path))
        return renameat2(oldfd, old, newfd, new, 0);
    return (int)end_step(begin_step() ? renameat2(oldfd, old, newfd, new, 0) : -1);
}
