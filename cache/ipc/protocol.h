/* What wrappers and the agent say to each other. Only programs with one PROTOCOL_VERSION ever meet,
 * since it is part of the socket's name.
 *
 * Every message has the same parts. A request is answered by DONE or FAILED, and until then by a
 * BEAT every HEARTBEAT_MS. Closing the connection cancels the request and gives up any seat. Files
 * travel as descriptors, so the two sides need not see the same file system.
 *
 *   Request   Its parts                                     DONE
 *   SETTINGS  items: every setting; text: the socket's      none: it is the agent's standard input
 *             name; files: the listening socket
 *   FIND      items: a key                                  files: its selectors
 *   FETCH     items: keys of results                        number: the first that is there, or
 *                                                           their count; items, files: its files,
 *                                                           or text: why they cannot be had
 *   PUBLISH   items: a key, a result's key, then the        it is in the queue
 *             files of the spool, the selector first
 *   EXECUTE   items: the inputs; text: the command, a       items, files: its outputs
 *             line for each word; number: 1 to race
 *   SEAT      number: an enum job_slot, given up for any other  it is the caller's
 *   STATUS                                                  items: names with numbers or data
 *   CHECK                                                   the same, about the server
 *   FLUSH                                                   the queue is empty; BEATs count it down
 *   STOP, RETIRE                                            it ends now, or when it is idle
 *
 * The number of a FIND or FETCH is 1 if a miss would be executed remotely: a server that is busy
 * compiling is given longer. During EXECUTE the agent may send NEED, whose items' numbers are
 * indexes of inputs, and gets SUPPLY with those in a spool; and if racing SEATED, once a local seat
 * is free. The number of its BEATs is 1 while a worker runs the step. A spool is one file that
 * holds the items' contents end to end. */
#ifndef CACHE_IPC_PROTOCOL_H
#define CACHE_IPC_PROTOCOL_H

#include "cache/util/sha256.h"

enum {
    PROTOCOL_VERSION = 1,
    HEARTBEAT_MS = 250,
    MOST_FILES = 64,
    MESSAGE_LIMIT = 32 << 20,
    /* A result has RECORD_FILE, and files named by number: stdout, stderr, then the outputs. */
    MOST_NUMBERED_FILES = 34,
    /* For a selector, a record or what a step printed. */
    TEXT_SIZE_LIMIT = 32 << 20,
};
#define RESULT_SIZE_LIMIT (4ULL << 30)
#define RECORD_FILE "trace"
#define SELECTOR_FILE "selector"
/* How each trouble begins for which the workers themselves are to blame. */
#define WORKER_TROUBLE "the worker "

enum message_kind {
    MESSAGE_DONE,
    MESSAGE_FAILED, /* text: why; number: an enum fault. */
    MESSAGE_HEARTBEAT,
    MESSAGE_NEED,
    MESSAGE_JOB_SLOT_GRANTED,
    MESSAGE_SUPPLY,
    MESSAGE_SETTINGS,
    MESSAGE_FIND,
    MESSAGE_FETCH,
    MESSAGE_PUBLISH,
    MESSAGE_EXECUTE,
    MESSAGE_JOB_SLOT,
    MESSAGE_STATUS,
    MESSAGE_CHECK,
    MESSAGE_FLUSH,
    MESSAGE_STOP,
    MESSAGE_RETIRE,
    MESSAGE_KIND_COUNT
};

/* As far as the cure differs. */
enum fault { FAULT_OTHER, FAULT_UNREACHABLE, FAULT_SLOW, FAULT_CREDENTIALS, FAULT_REQUEST };

/* Each kind of local work has as many seats as there are cores. */
enum job_slot {
    JOB_SLOT_NONE,
    JOB_SLOT_SCAN,
    JOB_SLOT_COMPILE,
    JOB_SLOT_UPLOAD,
    JOB_SLOT_KIND_COUNT
};

struct item {
    const char *name; /* May be NULL when sent. */
    struct cas_digest digest;
    uint64_t number;
    struct bytes data;
};

struct message {
    enum message_kind kind;
    uint64_t number;
    const char *text; /* May be NULL when sent. */
    struct item *items;
    size_t item_count;
    int files[MOST_FILES];
    size_t file_count;
};

struct item *message_add(struct arena *arena, struct message *message, const char *name);
/* A zeroed item if there is none. */
struct item message_find(const struct message *message, const char *name);
void message_close_files(struct message *message);

struct bytes message_encode(struct arena *arena, const struct message *message);
/* Leaves the files alone. The rest points into `encoded`. */
bool message_decode(struct arena *arena, struct bytes encoded, struct message *message);

/* Both fail with errno set: ETIMEDOUT if the other side does nothing for `patience_ms`. The sender
 * keeps its files, and the receiver must close those that it gets. */
bool message_send(int socket, const struct message *message, int patience_ms);
bool message_receive(struct arena *arena, int socket, struct message *message, int patience_ms);

#endif
