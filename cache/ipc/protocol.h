/* The messages that wrappers and the agent exchange over a Unix socket. PROTOCOL_VERSION is part of
 * the socket's name, so a wrapper sends its work only to an agent of the same version.
 *
 * The agent answers each request with FAILED, or with the reply named in enum message_kind. Until
 * then it sends a HEARTBEAT every HEARTBEAT_MS. Closing the connection cancels the request and
 * frees its job slot. Files travel as descriptors, so the two sides need not see the same file
 * system. A "spool" is one file that holds the contents of several, end to end. */
#pragma once

#include "cache/config/settings.h"
#include "cache/util/sha256.h"

enum {
    PROTOCOL_VERSION = 3,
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
/* A file named NAME and this is the file NAME, compressed as frames.h says. */
#define COMPRESSED_SUFFIX ".zst"

enum message_kind {
    MESSAGE_DONE,
    MESSAGE_FAILED,
    MESSAGE_HEARTBEAT,
    MESSAGE_NEED,             /* During EXECUTE: the agent wants inputs, and gets SUPPLY. */
    MESSAGE_JOB_SLOT_GRANTED, /* During an EXECUTE that races: a local core is the wrapper's. */
    MESSAGE_SUPPLY,           /* Carries a spool of the inputs. */
    MESSAGE_SETTINGS,         /* A new agent's standard input. Carries the listening socket. */
    MESSAGE_FIND,             /* DOWNLOAD: the selectors under a step's key. */
    MESSAGE_FETCH,            /* DOWNLOAD: the files of the first result that exists. */
    MESSAGE_PUBLISH,          /* Carries a spool. DONE: the upload is queued. */
    MESSAGE_EXECUTE,          /* DOWNLOAD: the outputs. */
    MESSAGE_JOB_SLOT,         /* DONE: the wrapper holds it, instead of any other. */
    MESSAGE_STATUS,           /* AGENT_STATUS. */
    MESSAGE_CHECK,            /* SERVER_STATUS. */
    MESSAGE_FLUSH,            /* DONE: no uploads are left. */
    MESSAGE_STOP,             /* DONE: the agent exits now. */
    MESSAGE_RETIRE,           /* DONE: it exits as soon as it is idle. */
    MESSAGE_DOWNLOAD,
    MESSAGE_AGENT_STATUS,
    MESSAGE_SERVER_STATUS,
    MESSAGE_KIND_COUNT
};

/* Why a request failed, whatever the protocol. */
enum fault {
    FAULT_OTHER,
    FAULT_BAD_DATA,    /* A blob is missing or damaged. */
    FAULT_UNREACHABLE, /* There is no connection to the server. */
    FAULT_SLOW,        /* It did not answer in time. */
    FAULT_CREDENTIALS, /* They could not be had, or it refused them. */
    FAULT_REQUEST,     /* It does not understand or offer what was asked. */
    FAULT_WORKER,      /* Its workers cannot do our compiles. */
    FAULT_UNSUPPORTED, /* This build of the agent lacks a library that the remote needs. */
};

/* Whether other requests are likely to fail in the same way. */
static inline bool fault_is_general(enum fault fault) {
    return fault != FAULT_OTHER && fault != FAULT_BAD_DATA;
}

/* The kinds of local work whose concurrency the agent limits. */
enum job_slot {
    JOB_SLOT_NONE,
    JOB_SLOT_SCAN,
    JOB_SLOT_COMPILE,
    JOB_SLOT_UPLOAD,
    JOB_SLOT_KIND_COUNT
};

struct file_list {
    struct named_file {
        const char *name;
        struct cas_digest digest;
        bool is_executable;   /* Only of an input. */
        struct bytes content; /* Only of an input. If it is left out, the agent may send NEED. */
    } * items;
    size_t count;
};

struct key_lookup {
    struct cas_digest *keys; /* FIND takes exactly one. */
    size_t key_count;
    bool would_execute; /* On a miss. A server that is busy compiling is given longer. */
};

struct publication {
    struct cas_digest step_key, result_key;
    struct file_list files; /* In the spool, the selector first. Their digests have only a size. */
};

struct execution {
    struct strvec command;
    const char *step_name;   /* The same for steps of about one size, whatever their inputs hold. */
    const char *target;      /* For people to read, in ASCII. */
    struct file_list inputs; /* Named by their paths in the input root. */
    bool races;              /* The wrapper will also compile locally, once a core is free. */
};

struct download {
    size_t key_index;       /* Of the key that FETCH found; `key_count` if it found none. */
    struct file_list files; /* One for each of the message's descriptors. */
    const char *flaw;       /* Why an entry could not be read, or "". */
};

struct heartbeat {
    uint64_t uploads_left; /* During FLUSH. */
    bool is_executing;     /* A worker has taken the step. */
};

struct agent_status {
    const char *version, *remote, *outage; /* The last is "" while the server is in service. */
    uint64_t pid, queued_uploads, executing, local_cores, calls, bytes_uploaded, bytes_downloaded;
};

struct server_status {
    uint64_t round_trip_ms;
    bool accepts_results, executes, zstd;
    bool refuses_timeout; /* It has refused remote_exec_timeout as too long. */
    bool hides_absence; /* It answers for an unused key as it would to someone who may not read. */
    /* Only CHECK finds these out, and only if it is asked to. */
    const char *write_failure; /* Why an entry could not be stored and read back, or "". */
    bool cannot_cancel;
};

/* Only the part that belongs to the kind is sent. A NULL string arrives as "". */
struct message {
    enum message_kind kind;
    struct {
        enum fault fault;
        const char *text;
    } failure;
    struct {
        const char *socket_name;
        struct setting *of; /* SETTING_COUNT of them. */
    } settings;
    struct {
        uint64_t *indexes; /* Of inputs. */
        size_t count;
    } need;
    struct {
        bool tries_writing, tries_cancelling; /* The agent may have started with other settings. */
    } check;
    struct heartbeat heartbeat;
    struct key_lookup lookup;
    struct publication publication;
    struct execution execution;
    enum job_slot job_slot;
    struct download download;
    struct agent_status agent;
    struct server_status server;
    int fds[MOST_FILES];
    size_t fd_count;
};

struct named_file *file_list_add(struct arena *arena, struct file_list *list, const char *name,
                                 struct cas_digest digest);
void message_close_files(struct message *message);

struct bytes message_encode(struct arena *arena, const struct message *message);
/* `message` must be zeroed, but for its descriptors. Its strings then point into `encoded`. */
bool message_decode(struct arena *arena, struct bytes encoded, struct message *message);

/* Both fail with errno set: ETIMEDOUT if the other side does nothing for `patience_ms`. The sender
 * keeps its descriptors, and the receiver must close those that it gets. */
bool message_send(int socket, const struct message *message, int patience_ms);
bool message_receive(struct arena *arena, int socket, struct message *message, int patience_ms);
