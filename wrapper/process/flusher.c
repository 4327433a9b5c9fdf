#include "wrapper/process/flusher.h"

#include "wrapper/process/capture.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef MAP_ANONYMOUS
#define MAP_ANONYMOUS MAP_ANON
#endif

/* Of more than this, the flusher has only the start. */
enum { MOST_HELD = 4 << 20 };
enum { SETTLING_MS = 100 };

struct held_text {
    _Atomic size_t size;
    char data[MOST_HELD];
};

static _Noreturn void stand_by(const struct flusher *flusher, const int readers[STREAM_COUNT],
                               int lifeline) {
    const int kept[] = {lifeline, readers[STREAM_OUT], readers[STREAM_ERR], STDOUT_FILENO,
                        STDERR_FILENO};
    char piece[4096];
    setsid();
    close(flusher->lifeline);
    /* Most steps end too soon for this to be worth its time. */
    if (poll(&(struct pollfd){lifeline, POLLIN, 0}, 1, SETTLING_MS) == 0)
        close_all_but(kept, COUNT(kept));
    while (read(lifeline, piece, 1) < 0 && errno == EINTR)
        ;
    for (int stream = STREAM_COUNT; stream--;) {
        const struct held_text *held = &flusher->held[stream];
        bool goes_on = write_all(stream_descriptor(stream), held->data, held->size);
        for (ssize_t size; goes_on && held->size < MOST_HELD &&
                           (size = read(readers[stream], piece, sizeof piece)) > 0;)
            goes_on = write_all(stream_descriptor(stream), piece, (size_t)size);
    }
    _exit(0);
}

void flusher_start(struct flusher *flusher, const int readers[STREAM_COUNT]) {
    int ends[2];
    if (flusher->pid)
        return;
    flusher->pid = -1;
    if (!make_pipe(ends))
        return;
    void *memory = mmap(NULL, STREAM_COUNT * sizeof *flusher->held, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    flusher->held = memory == MAP_FAILED ? NULL : memory;
    flusher->lifeline = ends[1];
    if (flusher->held && (flusher->pid = fork()) == 0)
        stand_by(flusher, readers, ends[0]);
    close(ends[0]);
    if (!flusher->held)
        close_fd(&flusher->lifeline);
}

void flusher_add(struct flusher *flusher, enum stream stream, struct bytes text) {
    if (!flusher->held)
        return;
    struct held_text *held = &flusher->held[stream];
    size_t room = MOST_HELD - held->size, size = text.size < room ? text.size : room;
    memcpy(held->data + held->size, text.data, size);
    held->size += size;
}

void flusher_clear(struct flusher *flusher, enum stream stream) {
    if (flusher->held)
        flusher->held[stream].size = 0;
}

void flusher_dismiss(struct flusher *flusher) {
    if (flusher->pid > 0 && kill(flusher->pid, SIGKILL) == 0)
        while (waitpid(flusher->pid, NULL, 0) < 0 && errno == EINTR)
            ;
    if (flusher->held) {
        close_fd(&flusher->lifeline);
        munmap(flusher->held, STREAM_COUNT * sizeof *flusher->held);
    }
    *flusher = (struct flusher){0};
}
