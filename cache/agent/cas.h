/* Moving blobs to and from the server: small ones in batches, large ones in streams, and with zstd
 * where it is offered. None is ever whole in memory unless it is small. upload.c, download.c. */
#ifndef CACHE_AGENT_CAS_H
#define CACHE_AGENT_CAS_H

#include "cache/agent/task.h"

struct cas_blob {
    const char *name;
    struct cas_digest digest;
    const char *data; /* Its content, or NULL if that is in `fd` at `offset`. */
    uint64_t offset;
    int fd;
    bool done; /* It is on the server; or has been downloaded, and matches its digest. */
};

/* For a batch's limit: what each blob takes besides its content. */
enum { BATCH_OVERHEAD = 128 };

struct cas_blob cas_blob_of(struct bytes content);

/* Marks as done those that the server has. */
bool cas_find(struct task *task, struct cas_blob *blobs, size_t count);
/* Uploads those that are not done. */
bool cas_upload(struct task *task, struct cas_blob *blobs, size_t count);

/* Gives each blob a new file, which the caller must close even after a failure. `data` is a hint
 * from the server, of the digest's size. All go at once. Fails unless all are done. */
bool cas_download(struct task *task, struct cas_blob *blobs, size_t count);

/* The ByteStream name of a blob. `upload` is "", or "uploads/UUID/". */
char *cas_resource(struct task *task, const char *upload, struct cas_digest digest, bool zstd);

#endif
