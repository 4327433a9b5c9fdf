/* The keeper shows the text that is being held back if the wrapper is killed outright. It is a
 * process in a session of its own, so a SIGKILL to the job's whole group does not reach it. */
#ifndef WRAPPER_PROCESS_KEEPER_H
#define WRAPPER_PROCESS_KEEPER_H

#include "cache/trace/trace.h"

#include <sys/types.h>

/* Start with it zeroed. */
struct keeper {
    pid_t pid;
    int lifeline;           /* The keeper acts when this is closed. */
    struct held_text *held; /* For each stream, in memory that both processes share. */
};

/* `readers` are the channels that more text may be waiting in, or -1. If the keeper cannot be
 * started, the other calls do nothing. */
void keeper_start(struct keeper *keeper, const int readers[STREAM_COUNT]);
void keeper_add(struct keeper *keeper, enum stream stream, struct bytes text);
/* The stream's text so far is going out. */
void keeper_clear(struct keeper *keeper, enum stream stream);
/* Ends the keeper, which shows nothing. */
void keeper_dismiss(struct keeper *keeper);

#endif
