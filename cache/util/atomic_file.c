#include "cache/util/atomic_file.h"

#include "cache/util/os.h"
#include "cache/util/paths.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#define PREFIX ".ccshim-draft-"

struct atomic_file {
    const char *destination;
    int fd;
    const char *temporary; /* NULL if it has no name. */
    pid_t cleaner;         /* The process that removes that name, or -1. */
    int cleaner_pipe;
};

/* A temporary file is locked for as long as its writer lives. */
static void remove_abandoned(const char *folder) {
    DIR *stream = opendir(folder);
    if (!stream)
        return;
    for (const struct dirent *entry; (entry = readdir(stream));) {
        struct stat status;
        int fd = after_prefix(entry->d_name, PREFIX)
                     ? open_regular(dirfd(stream), entry->d_name, &status)
                     : -1;
        /* An empty one may be about to be locked. */
        if (fd >= 0 && status.st_size && flock(fd, LOCK_SH | LOCK_NB) == 0)
            unlinkat(dirfd(stream), entry->d_name, 0);
        close_fd(&fd);
    }
    closedir(stream);
}

/* It has a process group of its own, since build tools kill a job's whole group. */
static void start_cleaner(struct atomic_file *file) {
    int ends[2];
    if (!make_pipe(ends))
        return;
    file->cleaner = fork();
    if (!file->cleaner) {
        char byte;
        close_all_but(ends, 1);
        while (read(ends[0], &byte, 1) < 0 && errno == EINTR)
            continue;
        unlink(file->temporary);
        _exit(0);
    }
    if (file->cleaner > 0)
        setpgid(file->cleaner, file->cleaner);
    close(ends[0]);
    file->cleaner_pipe = ends[1];
}

/* `from` is the file to clone, or -1. */
static int begin(struct arena *arena, int from, const char *destination, mode_t mode,
                 struct atomic_file **file) {
    const char *folder = path_parent(arena, destination);
    struct atomic_file *made = ARENA_NEW(arena, struct atomic_file, 1);
    int unnamed = from < 0 ? os_create_unnamed(folder, mode) : -1;
    *made = (struct atomic_file){destination, unnamed, NULL, -1, -1};
    if (made->fd < 0) {
        remove_abandoned(folder);
        made->temporary = unique_name(arena, path_join(arena, folder, PREFIX));
        start_cleaner(made);
        made->fd = from < 0 ? open(made->temporary, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode)
                            : os_clone(from, made->temporary, mode);
        if (made->fd >= 0)
            flock(made->fd, LOCK_EX | LOCK_NB);
        else
            atomic_file_end(made);
    }
    *file = made->fd >= 0 ? made : NULL;
    return made->fd;
}

int atomic_file_begin(struct arena *arena, const char *destination, mode_t mode,
                      struct atomic_file **file) {
    return begin(arena, -1, destination, mode, file);
}

int atomic_file_clone(struct arena *arena, int from, const char *destination, mode_t mode,
                      struct atomic_file **file) {
    return begin(arena, from, destination, mode, file);
}

bool atomic_file_publish(struct atomic_file *file) {
    enum { MOST_TRIES = 8 };
    if (file->temporary) {
        /* A file server reports a failed write when a descriptor is closed. */
        int copy = dup(file->fd);
        return copy >= 0 && close(copy) == 0 && rename(file->temporary, file->destination) == 0;
    }
    /* A link cannot replace a file, and a rename would need a name that a kill could leave. */
    for (int tries = 1; !os_link_unnamed(file->fd, file->destination); tries++)
        if (errno != EEXIST || tries == MOST_TRIES ||
            (unlink(file->destination) != 0 && errno != ENOENT))
            return false;
    return true;
}

void atomic_file_end(struct atomic_file *file) {
    if (!file || !file->temporary)
        return;
    int error = errno;
    unlink(file->temporary);
    if (file->cleaner > 0 && kill(file->cleaner, SIGKILL) == 0)
        while (waitpid(file->cleaner, NULL, 0) < 0 && errno == EINTR)
            continue;
    close_fd(&file->cleaner_pipe);
    file->temporary = NULL;
    errno = error;
}
