#include "wrapper/process/capture.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

enum { PIECE_SIZE = 64 * 1024 };

struct capture capture_new(struct arena *arena, bool private) {
    struct capture capture = {.arena = arena, .private = private};
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        capture.channels[stream] = (struct channel){.reader = -1, .writer = -1, .copy = -1};
    return capture;
}

void capture_close_writers(struct capture *capture) {
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        close_fd(&capture->channels[stream].writer);
}

void capture_close_channels(struct capture *capture) {
    capture_close_writers(capture);
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        close_fd(&capture->channels[stream].reader);
}

void capture_release(struct capture *capture) {
    capture_close_channels(capture);
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        close_fd(&capture->channels[stream].copy);
        capture->channels[stream].size = 0;
    }
}

bool capture_would_merge(void) {
    struct stat out, err;
    return fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &err) == 0 &&
           same_file(&out, &err) && !is_null_device(&out);
}

bool capture_would_fail(void) {
    struct stat status;
    return (fcntl(STDOUT_FILENO, F_GETFL) & O_ACCMODE) == O_RDONLY ||
           (fstat(STDOUT_FILENO, &status) == 0 && S_ISCHR(status.st_mode) &&
            !isatty(STDOUT_FILENO) && write(STDOUT_FILENO, "", 0) < 0);
}

static bool open_terminal(struct channel *channel, int like) {
    struct termios modes;
    struct winsize size;
    channel->reader = posix_openpt(O_RDWR | O_NOCTTY);
    if (channel->reader < 0 || fcntl(channel->reader, F_SETFD, FD_CLOEXEC) != 0 ||
        grantpt(channel->reader) != 0 || unlockpt(channel->reader) != 0)
        return false;
    const char *name = ptsname(channel->reader);
    channel->writer = name ? open(name, O_RDWR | O_NOCTTY | O_CLOEXEC) : -1;
    if (channel->writer < 0 || tcgetattr(channel->writer, &modes) != 0)
        return false;
    if (ioctl(like, TIOCGWINSZ, &size) == 0)
        ioctl(channel->writer, TIOCSWINSZ, &size);
    /* The real terminal will add the carriage returns. */
    modes.c_oflag &= ~(tcflag_t)OPOST;
    return tcsetattr(channel->writer, TCSANOW, &modes) == 0;
}

static bool open_channel(struct channel *channel, int like, bool private) {
    int ends[2];
    if (!private && isatty(like)) {
        if (!open_terminal(channel, like))
            return false;
    } else if (make_pipe(ends)) {
        channel->reader = ends[0];
        channel->writer = ends[1];
    }
    return channel->reader >= 0 && fcntl(channel->reader, F_SETFL, O_NONBLOCK) == 0;
}

bool capture_open(struct capture *capture) {
    capture_release(capture);
    capture->incomplete = false;
    capture->merged = !capture->private && capture_would_merge();
    for (int stream = capture->merged; stream < STREAM_COUNT; stream++)
        if (!open_channel(&capture->channels[stream], stream_descriptor(stream), capture->private))
            return false;
    return true;
}

void capture_redirect(const struct capture *capture) {
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        dup2(capture->channels[capture->merged ? STREAM_ERR : stream].writer,
             stream_descriptor(stream));
}

bool capture_is_holding(const struct capture *capture) {
    const struct channel *out = &capture->channels[STREAM_OUT],
                         *err = &capture->channels[STREAM_ERR];
    return !capture->private && !capture->withheld && !capture->fixed &&
           (out->size > out->forwarded || err->size > err->forwarded);
}

static bool forward(struct capture *capture, enum stream stream) {
    struct channel *channel = &capture->channels[stream];
    if (!capture->fixed)
        return copy_from(channel->copy, &channel->forwarded, stream_descriptor(stream));
    struct bytes text = capture_text(capture, stream, SIZE_MAX - 1);
    size_t done = channel->forwarded < text.size ? (size_t)channel->forwarded : text.size;
    text = fixed_names_remove(capture->arena, capture->fixed,
                              (struct bytes){text.data + done, text.size - done}, false);
    return write_all(stream_descriptor(stream), text.data, text.size);
}

void capture_forward(struct capture *capture) {
    for (int stream = 0; stream < STREAM_COUNT && !capture->private && !capture->withheld;
         stream++) {
        struct channel *channel = &capture->channels[stream];
        if (channel->forwarded >= channel->size)
            continue;
        flusher_clear(&capture->flusher, stream);
        /* Compilers take no notice when a warning cannot be printed. */
        if (!forward(capture, stream))
            capture->write_failed |= stream == STREAM_OUT || capture->merged;
        channel->forwarded = channel->size;
    }
}

/* `text` is the end of what the channel has, and an earlier attempt may have shown some of it. */
static void hold(struct capture *capture, enum stream stream, struct bytes text) {
    const struct channel *channel = &capture->channels[stream];
    const int readers[] = {capture->channels[STREAM_OUT].reader,
                           capture->channels[STREAM_ERR].reader};
    if (!capture->is_running || !capture_is_holding(capture) || channel->size <= channel->forwarded)
        return;
    uint64_t unseen = channel->size - channel->forwarded;
    size_t size = unseen < text.size ? (size_t)unseen : text.size;
    flusher_start(&capture->flusher, readers);
    flusher_add(&capture->flusher, stream, (struct bytes){text.data + text.size - size, size});
}

static void add_text(struct capture *capture, enum stream stream, const char *data, size_t size) {
    struct channel *channel = &capture->channels[stream];
    if (channel->copy < 0 && !capture->incomplete)
        channel->copy = create_scratch(capture->arena);
    scratch_expect(capture->arena, channel->copy, channel->size + size, NULL);
    if (!capture->incomplete && channel->copy >= 0 && write_all(channel->copy, data, size)) {
        channel->size += size;
        hold(capture, stream, (struct bytes){data, size});
        return;
    }
    if (!capture->incomplete && channel->copy >= 0 &&
        ftruncate(channel->copy, (off_t)channel->size) != 0)
        capture->write_failed = true;
    capture->incomplete = true;
    capture_forward(capture);
    if (!capture->private && !write_all(stream_descriptor(stream), data, size))
        capture->write_failed |= stream == STREAM_OUT;
}

bool capture_read(struct capture *capture, enum stream stream) {
    struct channel *channel = &capture->channels[stream];
    char piece[PIECE_SIZE];
    ssize_t size = channel->reader < 0 ? 0 : read(channel->reader, piece, sizeof piece);
    if (size > 0)
        add_text(capture, stream, piece, (size_t)size);
    else if (size == 0 || (errno != EAGAIN && errno != EINTR))
        close_fd(&channel->reader);
    return size > 0;
}

static _Noreturn void relay(struct capture *capture) {
    struct channel *out = &capture->channels[STREAM_OUT], *err = &capture->channels[STREAM_ERR];
    const int kept[] = {out->reader, err->reader, STDOUT_FILENO, STDERR_FILENO};
    close_all_but(kept, COUNT(kept));
    capture->incomplete = true;
    while (out->reader >= 0 || err->reader >= 0) {
        struct pollfd fds[] = {{out->reader, POLLIN, 0}, {err->reader, POLLIN, 0}};
        /* Whoever reads our stream sees its end when the survivor lets go of it, not later. */
        if (out->reader < 0)
            close(STDOUT_FILENO);
        if (err->reader < 0)
            close(STDERR_FILENO);
        poll(fds, COUNT(fds), -1);
        capture_read(capture, STREAM_OUT);
        capture_read(capture, STREAM_ERR);
    }
    _exit(0);
}

void capture_hand_over(struct capture *capture) {
    capture_forward(capture);
    if (!capture->private &&
        (capture->channels[STREAM_OUT].reader >= 0 || capture->channels[STREAM_ERR].reader >= 0) &&
        fork() == 0)
        relay(capture);
}

struct bytes capture_text(const struct capture *capture, enum stream stream, size_t limit) {
    const struct channel *channel = &capture->channels[stream];
    size_t size = channel->size < limit ? (size_t)channel->size : limit;
    char *text = arena_alloc(capture->arena, size + 1);
    if (size)
        read_at(channel->copy, text, size, 0, &size);
    return (struct bytes){text, size};
}

struct strvec capture_describe_display(struct arena *arena) {
    static const char *const names[] = {"stdin", "stdout", "stderr"};
    struct strvec words = {0};
    bool any_terminal = false;

    /* gcc takes the width from stdin. */
    for (int fd = STDERR_FILENO; fd >= (any_terminal ? STDIN_FILENO : STDOUT_FILENO); fd--) {
        struct winsize size = {0};
        if (!isatty(fd))
            continue;
        any_terminal = true;
        ioctl(fd, TIOCGWINSZ, &size);
        strvec_push(arena, &words,
                    arena_format(arena, "a terminal of %d columns as %s", size.ws_col, names[fd]));
    }
    static const char *const variables[] = {"GCC_COLORS", "GCC_URLS",  "TERM_URLS",
                                            "COLUMNS",    "NO_COLOR",  "CLICOLOR_FORCE",
                                            "TERM",       "COLORTERM", "TERMINFO"};
    enum { FOR_TERMINALS_ONLY = 3 };
    for (size_t i = 0; i < COUNT(variables) - (any_terminal ? 0 : FOR_TERMINALS_ONLY); i++) {
        const char *value = getenv(variables[i]);
        if (value)
            strvec_push(arena, &words, arena_format(arena, "$%s=%s", variables[i], value));
    }
    return words;
}
