#include "wrapper/process/keeper.h"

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

/* Of more than this, the keeper has only the start. */
enum { MOST_HELD = 4 << 20 };
enum { SETTLING_MS = 100 };

struct held_text {
    _Atomic size_t size;
    char data[MOST_HELD];
};

static _Noreturn void stand_by(const struct keeper *keeper, const int readers[STREAM_COUNT],
                               int lifeline) {
    const int kept[] = {lifeline, readers[STREAM_OUT], readers[STREAM_ERR], STDOUT_FILENO,
                        STDERR_FILENO};
    char piece[4096];
    setsid();
    close(keeper->lifeline);
    /* Most steps end too soon for this to be worth its time. */
    if (poll(&(struct pollfd){lifeline, POLLIN, 0}, 1, SETTLING_MS) == 0)
        close_all_but(kept, COUNT(kept));
    while (read(lifeline, piece, 1) < 0 && errno == EINTR)
        ;
    for (int stream = STREAM_COUNT; stream--;) {
        const struct held_text *held = &keeper->held[stream];
        bool goes_on = write_all(stream_descriptor(stream), held->data, held->size);
        for (ssize_t size; goes_on && held->size < MOST_HELD &&
                           (size = read(readers[stream], piece, sizeof piece)) > 0;)
            goes_on = write_all(stream_descriptor(stream), piece, (size_t)size);
    }
    _exit(0);
}

void keeper_start(struct keeper *keeper, const int readers[STREAM_COUNT]) {
    int ends[2];
    if (keeper->pid)
        return;
    keeper->pid = -1;
    if (!make_pipe(ends))
        return;
    void *memory = mmap(NULL, STREAM_COUNT * sizeof *keeper->held, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    keeper->held = memory == MAP_FAILED ? NULL : memory;
    keeper->lifeline = ends[1];
    if (keeper->held && (keeper->pid = fork()) == 0)
        stand_by(keeper, readers, ends[0]);
    close(ends[0]);
    if (!keeper->held)
        close_fd(&keeper->lifeline);
}

void keeper_add(struct keeper *keeper, enum stream stream, struct bytes text) {
    if (!keeper->held)
        return;
    struct held_text *held = &keeper->held[stream];
    size_t room = MOST_HELD - held->size, size = text.size < room ? text.size : room;
    memcpy(held->data + held->size, text.data, size);
    held->size += size;
}

void keeper_clear(struct keeper *keeper, enum stream stream) {
    if (keeper->held)
        keeper->held[stream].size = 0;
}

void keeper_dismiss(struct keeper *keeper) {
    if (keeper->pid > 0 && kill(keeper->pid, SIGKILL) == 0)
        while (waitpid(keeper->pid, NULL, 0) < 0 && errno == EINTR)
            ;
    if (keeper->held) {
        close_fd(&keeper->lifeline);
        munmap(keeper->held, STREAM_COUNT * sizeof *keeper->held);
    }
    *keeper = (struct keeper){0};
}
