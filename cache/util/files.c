#include "cache/util/files.h"

#include "cache/util/clock.h"
#include "cache/util/digest.h"
#include "cache/util/os.h"
#include "cache/util/paths.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { PIECE_SIZE = 64 * 1024 };

int open_regular(int directory, const char *path, struct stat *status) {
    /* Opening a FIFO or a device has effects of its own, so look first. */
    if (fstatat(directory, path, status, 0) != 0)
        return -1;
    int fd = -1;
    if (S_ISREG(status->st_mode)) {
        fd = openat(directory, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
        if (fd < 0 || (fstat(fd, status) == 0 && S_ISREG(status->st_mode)))
            return fd;
    }
    close_fd(&fd);
    errno = S_ISDIR(status->st_mode) ? EISDIR : EINVAL;
    return -1;
}

bool read_at(int fd, void *data, size_t size, uint64_t offset, size_t *got) {
    for (*got = 0; *got < size;) {
        ssize_t count = pread(fd, (char *)data + *got, size - *got, (off_t)(offset + *got));
        if (count == 0)
            break;
        if (count > 0)
            *got += (size_t)count;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

/* Whether to try again. Descriptors that we inherit may be non-blocking. */
static bool wait_to_retry(int fd, short events) {
    if (errno == EAGAIN)
        return poll(&(struct pollfd){.fd = fd, .events = events}, 1, -1) >= 0 || errno == EINTR;
    return errno == EINTR;
}

bool read_rest(int fd, struct buffer *into, size_t limit) {
    while (into->size <= limit) {
        char *room = buffer_reserve(into, 1);
        ssize_t count = read(fd, room, into->capacity - into->size - 1);
        if (count == 0)
            return true;
        if (count > 0)
            into->size += (size_t)count;
        else if (!wait_to_retry(fd, POLLIN))
            return false;
    }
    errno = EFBIG;
    return false;
}

bool read_file(struct arena *arena, const char *path, size_t limit, struct bytes *content) {
    struct stat status;
    int fd = open_regular(AT_FDCWD, path, &status);
    if (fd < 0)
        return false;
    struct buffer buffer = {.arena = arena};
    bool done = (uint64_t)status.st_size <= limit;
    if (done) {
        buffer_reserve(&buffer, (size_t)status.st_size + 1);
        done = read_rest(fd, &buffer, limit);
    } else {
        errno = EFBIG;
    }
    close_fd(&fd);
    *content = (struct bytes){buffer_text(&buffer), buffer.size};
    return done;
}

bool file_holds(struct arena *arena, const char *path, struct bytes content) {
    struct bytes present;
    return read_file(arena, path, content.size, &present) && present.size == content.size &&
           (!content.size || !memcmp(present.data, content.data, content.size));
}

bool read_folder(struct arena *arena, const char *path, const char *patterns,
                 struct strvec *names) {
    *names = (struct strvec){0};
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (matches_any(entry->d_name, patterns))
            strvec_push(arena, names, arena_string(arena, entry->d_name));
    closedir(folder);
    strvec_sort(names);
    return true;
}

bool write_all(int fd, const void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t count = write(fd, (const char *)data + done, size - done);
        if (count >= 0)
            done += (size_t)count;
        else if (!wait_to_retry(fd, POLLOUT))
            return false;
    }
    return true;
}

bool copy_from(int from, uint64_t *offset, int to) {
    char piece[PIECE_SIZE];
    for (size_t got = sizeof piece; got == sizeof piece; *offset += got)
        if (!read_at(from, piece, sizeof piece, *offset, &got) || !write_all(to, piece, got))
            return false;
    return true;
}

/* The last piece may reach beyond `end`. */
static bool search_part(int fd, uint64_t start, uint64_t end, size_t overlap,
                        bool (*search)(struct bytes piece, void *context), void *context) {
    char piece[PIECE_SIZE];
    if (overlap > sizeof piece / 2)
        return true;
    size_t got = sizeof piece;
    for (uint64_t offset = start; got == sizeof piece && offset < end; offset += got - overlap)
        if (!read_at(fd, piece, sizeof piece, offset, &got) ||
            search((struct bytes){piece, got}, context))
            return true;
    return false;
}

bool search_file(int fd, size_t overlap, bool (*search)(struct bytes piece, void *context),
                 void *context) {
    return search_part(fd, 0, UINT64_MAX, overlap, search, context);
}

static bool piece_contains(struct bytes piece, void *text) {
    return bytes_contain(piece, text);
}

bool file_contains_near(int fd, uint64_t start, const char *text) {
    return search_part(fd, start, UINT64_MAX, strlen(text), piece_contains, (void *)text) ||
           search_part(fd, 0, start, strlen(text), piece_contains, (void *)text);
}

bool file_contains(int fd, const char *text) {
    return file_contains_near(fd, 0, text);
}

bool make_directories(struct arena *arena, const char *path) {
    if (mkdir(path, 0777) == 0 || errno == EEXIST)
        return true;
    const char *slash = strrchr(path, '/');
    if (errno != ENOENT || !slash || slash == path)
        return false;
    return make_directories(arena, arena_copy(arena, path, (size_t)(slash - path))) &&
           (mkdir(path, 0777) == 0 || errno == EEXIST);
}

const char *unique_name(struct arena *arena, const char *prefix) {
    uint64_t entropy[] = {clock_steady_ns(), (uintptr_t)&prefix, (uint64_t)getpid()};
    return arena_format(arena, "%s%016llx", prefix,
                        (unsigned long long)hash_of(entropy, sizeof entropy, 0));
}

int create_unique(struct arena *arena, const char *prefix, mode_t mode, const char **path) {
    int fd = -1;
    errno = EEXIST;
    for (int attempt = 0; fd < 0 && errno == EEXIST && attempt < 100; attempt++) {
        *path = unique_name(arena, prefix);
        fd = open(*path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    }
    return fd;
}

static int create_nameless(struct arena *arena, const char *folder) {
    const char *path;
    int fd = os_create_unnamed(folder, 0600);
    if (fd < 0 &&
        (fd = create_unique(arena, arena_concat(arena, folder, "/ccshim-"), 0600, &path)) >= 0)
        unlink(path);
    return fd;
}

int create_scratch(struct arena *arena) {
    int fd = os_memory_file();
    return fd >= 0 ? fd : create_nameless(arena, temporary_directory());
}

static bool is_in_memory(int fd) {
    struct stat status, sample;
    int memory = os_memory_file();
    bool alike = memory >= 0 && fstat(memory, &sample) == 0 && fstat(fd, &status) == 0 &&
                 status.st_dev == sample.st_dev;
    close_fd(&memory);
    return alike;
}

static int create_with_room(struct arena *arena, const char *folder, uint64_t size) {
    struct statvfs disk;
    bool has_room = folder && statvfs(folder, &disk) == 0 && disk.f_frsize &&
                    disk.f_bavail > size / disk.f_frsize;
    return has_room ? create_nameless(arena, folder) : -1;
}

void scratch_expect(struct arena *arena, int fd, uint64_t size, const char *folder) {
    enum { MOST_IN_MEMORY = 32 << 20 };
    if (size <= MOST_IN_MEMORY || !is_in_memory(fd))
        return;
    uint64_t copied = 0;
    int disk = create_with_room(arena, folder, size);
    if (disk < 0)
        disk = create_with_room(arena, temporary_directory(), size);
    if (disk >= 0 && copy_from(fd, &copied, disk) && dup2(disk, fd) == fd)
        fcntl(fd, F_SETFD, FD_CLOEXEC);
    close_fd(&disk);
}

const char *temporary_directory(void) {
    const char *directory = getenv("TMPDIR");
    return directory && *directory && access(directory, W_OK | X_OK) == 0 ? directory : "/tmp";
}

bool make_pipe(int ends[2]) {
    if (pipe(ends) != 0)
        return false;
    fcntl(ends[0], F_SETFD, FD_CLOEXEC);
    fcntl(ends[1], F_SETFD, FD_CLOEXEC);
    return true;
}

void close_fd(int *fd) {
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

void close_all_but(const int *kept, size_t count) {
    enum { MOST_DESCRIPTORS = 65536 };
    long limit = sysconf(_SC_OPEN_MAX);
    for (int fd = 0; fd < (limit > 0 && limit < MOST_DESCRIPTORS ? limit : MOST_DESCRIPTORS);
         fd++) {
        size_t i = 0;
        while (i < count && kept[i] != fd)
            i++;
        if (i == count)
            close(fd);
    }
}

bool same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

bool same_file_at(const char *a, const char *b) {
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && same_file(&first, &second);
}

bool is_null_device(const struct stat *status) {
    struct stat null;
    return S_ISCHR(status->st_mode) && stat("/dev/null", &null) == 0 && S_ISCHR(null.st_mode) &&
           status->st_rdev == null.st_rdev;
}

mode_t current_umask(void) {
    static mode_t mask;
    static bool is_known;
    if (!is_known)
        umask(mask = umask(0));
    is_known = true;
    return mask;
}

uid_t current_user(void) {
    static uid_t user = (uid_t)-1;
    return user != (uid_t)-1 ? user : (user = geteuid());
}

const char *file_real_path(struct arena *arena, const char *path) {
    char real[PATH_MAX];
    return realpath(path, real) ? arena_string(arena, real) : path;
}
