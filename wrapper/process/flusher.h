/* Makes sure that text which is being held back is still shown if the wrapper is killed outright.
 *
 * The flusher is a helper process with a copy of that text, which it prints when the wrapper dies.
 * It has a session of its own, so a SIGKILL to the job's whole group does not reach it. */
#pragma once

#include "cache/trace/trace.h"

#include <sys/types.h>

/* Start with it zeroed. */
struct flusher {
    pid_t pid;
    int lifeline;           /* The flusher acts when this is closed. */
    struct held_text *held; /* For each stream, in memory that both processes share. */
};

/* `readers` are the channels that more text may be waiting in, or -1. If the flusher cannot be
 * started, the other calls do nothing. */
void flusher_start(struct flusher *flusher, const int readers[STREAM_COUNT]);
void flusher_add(struct flusher *flusher, enum stream stream, struct bytes text);
/* The stream's text so far is going out. */
void flusher_clear(struct flusher *flusher, enum stream stream);
/* Ends the flusher, which shows nothing. */
void flusher_dismiss(struct flusher *flusher);
