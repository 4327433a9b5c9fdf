/* Takes a copy of what a program prints, without changing what it would print.
 *
 * If our stream is a terminal, the program gets a terminal of the same size, so it keeps its
 * colours. If stdout and stderr are one file, it gets one channel for both, so their order is kept.
 * Text is held back until capture_forward. If the program is run again, what was forwarded is not
 * repeated. */
#pragma once

#include "cache/trace/trace.h"
#include "cache/util/strvec.h"
#include "wrapper/process/fixed_names.h"
#include "wrapper/process/flusher.h"

struct channel {
    int reader, writer;
    int copy; /* A scratch file with all that was read, or -1 if nothing was. */
    uint64_t size, forwarded;
};

struct capture {
    struct arena *arena;
    bool private;      /* For ccshim's own use: always pipes, and never forwarded. */
    bool withheld;     /* Never forwarded, though the program cannot tell. */
    bool merged;       /* Everything is in the channel for STREAM_ERR. */
    bool incomplete;   /* The copy could not be kept, so text is going straight through. */
    bool write_failed; /* One of our own streams would not take it. */
    /* If set, text is held until the program ends, and goes out with real names for these. */
    const struct fixed_names *fixed;
    struct channel channels[STREAM_COUNT];
    bool is_running; /* The program is, so text that is held needs the flusher. */
    struct flusher flusher;
};

struct capture capture_new(struct arena *arena, bool private);
void capture_release(struct capture *capture);

/* Makes channels for a new attempt, and forgets the last one's text. */
bool capture_open(struct capture *capture);
/* In the child. */
void capture_redirect(const struct capture *capture);
void capture_close_writers(struct capture *capture);
void capture_close_channels(struct capture *capture);

/* Takes what is ready on a channel. Returns false if nothing was. */
bool capture_read(struct capture *capture, enum stream stream);
/* Whether any text is being held back. */
bool capture_is_holding(const struct capture *capture);
void capture_forward(struct capture *capture);
/* Leaves a process behind to forward whatever is yet to come on channels that are still open. */
void capture_hand_over(struct capture *capture);

/* At most the first `limit` bytes, followed by a NUL. */
struct bytes capture_text(const struct capture *capture, enum stream stream, size_t limit);

/* Whether stdout is known to take nothing, as /dev/full does. */
bool capture_would_fail(void);
bool capture_would_merge(void);
/* Key fields for the terminal and the variables that decide the colours and width of its text. */
struct strvec capture_describe_display(struct arena *arena);

static inline int stream_descriptor(enum stream stream) {
    return stream == STREAM_OUT ? 1 : 2;
}
