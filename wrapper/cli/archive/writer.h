/* Writes an archive (format.h) to a descriptor. After a failure the calls do nothing, so check
 * `error` when it suits. */
#pragma once

#include "wrapper/cli/archive/format.h"

struct archive_writer {
    int fd;
    int error;     /* An errno, or 0. */
    uint64_t size; /* So far. */
    struct buffer pending;
};

struct archive_writer archive_begin(struct arena *arena, int fd);
void archive_put_block(struct archive_writer *writer, enum block_kind kind, struct bytes payload);
/* The same, but it compresses the payload first. */
void archive_put_packed(struct archive_writer *writer, struct arena *arena, enum block_kind kind,
                        struct bytes plain);
/* Appends an entry to the plain payload of a block. */
void archive_encode_entry(struct buffer *plain, const struct stored_entry *entry);
bool archive_finish(struct archive_writer *writer);
