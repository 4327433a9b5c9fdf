/* The interface to a remote store. docs/development.md lists the steps to add one.
 *
 * A store holds blobs, named by their SHA-256, and entries, which are lists of named blobs under a
 * key. A back end only moves those: the agent does the queueing and the circuit breaking, and the
 * wrapper checks what an entry says. Its functions run on many threads at once. Each must call
 * task_tick while it waits, give up after the task's `patience_ms` of silence, and report a failure
 * with task_fail. */
#pragma once

#include "cache/agent/backend/blob.h"

#include <stdatomic.h>

/* In bytes a millisecond. Below the first, compiling is quicker. */
enum { SLOWEST_DOWNLOAD = 256, SLOWEST_UPLOAD = 16 };

struct entry_key {
    struct cas_digest digest;
    struct cas_blob blobs[2]; /* Any that the store must have before it takes the entry. */
    size_t blob_count;
};

struct remote_entry {
    bool found;
    struct cas_blob *files; /* At most MOST_FILES; none if what was found is malformed. */
    size_t file_count;
};

/* One command's run on a worker. */
struct operation {
    const struct execution *request;
    struct cas_blob *blobs; /* The request's inputs; and after those, what `describe` adds. */
    size_t blob_count;
    /* `execute` calls this several times a second, and gives up if it fails. */
    bool (*is_wanted)(struct task *task, const struct operation *operation);

    /* The back end sets the rest. */
    struct cas_digest action;
    const char *name;        /* For `cancel`, if it may still be running. Otherwise NULL. */
    bool may_work_next_time; /* It failed, perhaps for want of an input or by a worker's fault. */
    int exit_code;
    struct remote_entry outputs;
};

struct backend {
    /* The store only keeps the bytes that it is given under a name. So it lets an entry be
     * replaced, and compresses nothing. */
    bool is_plain;

    void (*start)(void); /* Optional. Called once, before there are any threads. */
    /* Says what the server offers. Only with `afresh` must it ask again once it knows. */
    bool (*connect)(struct task *task, bool afresh, struct server_status *server);
    void (*reconnect)(void); /* Optional. Drops connections that have stopped answering. */

    /* `slot` tells apart the entries under one key of the wrapper's. */
    struct entry_key (*entry_key)(struct arena *arena, struct cas_digest key, unsigned slot);
    /* An entry that does not exist is no failure. */
    bool (*get_entries)(struct task *task, const struct entry_key *keys, size_t count,
                        struct remote_entry *entries);
    /* Its blobs have been through `put_blobs`. The store may keep an older entry instead. */
    bool (*put_entry)(struct task *task, const struct entry_key *key, const struct cas_blob *files,
                      size_t count);

    /* Each passes over the blobs that are done, and marks as done those that the store has, that it
     * has uploaded, or that it has downloaded. Download through a `struct blob_sink`. */
    bool (*has_blobs)(struct task *task, struct cas_blob *blobs, size_t count);
    bool (*put_blobs)(struct task *task, struct cas_blob *blobs, size_t count);
    bool (*get_blobs)(struct task *task, struct cas_blob *blobs, size_t count);

    /* Only for a server that `executes`. The agent uploads the blobs between the first two, and
     * calls both again for a second try. */
    void (*describe)(struct task *task, struct operation *operation);
    bool (*execute)(struct task *task, struct operation *operation);
    void (*cancel)(struct task *task, const char *name);
    bool (*can_cancel)(struct task *task);
};

/* The back end keeps these up to date, for `ccshim agent status` and the circuit breaker. */
extern struct traffic {
    _Atomic uint64_t calls, bytes_sent, bytes_received;
    _Atomic uint64_t last_heard_ms; /* On the steady clock. */
} traffic;
