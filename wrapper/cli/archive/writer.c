#include "wrapper/cli/archive/writer.h"

#include "cache/util/files.h"

#include <errno.h>
#include <zstd.h>

enum { WORTH_A_WRITE = 256 << 10, COMPRESSION_LEVEL = 3 };

static void write_out(struct archive_writer *writer, struct bytes bytes) {
    if (!writer->error && !write_all(writer->fd, bytes.data, bytes.size))
        writer->error = errno;
}

static void flush(struct archive_writer *writer) {
    write_out(writer, buffer_bytes(&writer->pending));
    writer->pending.size = 0;
}

static void add(struct archive_writer *writer, struct bytes bytes) {
    if (writer->pending.size + bytes.size > WORTH_A_WRITE)
        flush(writer);
    if (bytes.size > WORTH_A_WRITE)
        write_out(writer, bytes);
    else
        buffer_add(&writer->pending, bytes.data, bytes.size);
    writer->size += bytes.size;
}

struct archive_writer archive_begin(struct arena *arena, int fd) {
    struct archive_writer writer = {fd, .pending.arena = arena};
    add(&writer, bytes_of(ARCHIVE_NAME ARCHIVE_VERSION));
    return writer;
}

void archive_put_block(struct archive_writer *writer, enum block_kind kind, struct bytes payload) {
    char head[sizeof(uint64_t)], checksum[BLOCK_CHECKSUM_SIZE];
    word_store(head, (uint64_t)payload.size << 8 | kind);
    word_store(checksum, block_checksum(writer->size, (char)kind, payload));
    add(writer, (struct bytes){head, BLOCK_HEAD_SIZE});
    add(writer, payload);
    add(writer, VARIABLE_BYTES(checksum));
}

void archive_put_packed(struct archive_writer *writer, struct arena *arena, enum block_kind kind,
                        struct bytes plain) {
    size_t room = ZSTD_compressBound(plain.size);
    char *packed = arena_alloc(arena, room);
    size_t size = ZSTD_compress(packed, room, plain.data, plain.size, COMPRESSION_LEVEL);
    if (!ZSTD_isError(size))
        archive_put_block(writer, kind, (struct bytes){packed, size});
    else if (!writer->error)
        writer->error = ENOMEM;
}

void archive_encode_entry(struct buffer *plain, const struct stored_entry *entry) {
    put_digest(plain, entry->key.family);
    put_word(plain, entry->key.variant);
    put_word(plain, entry->identity);
    put_number(plain, entry->used_ms);
    put_bytes(plain, entry->content);
}

bool archive_finish(struct archive_writer *writer) {
    archive_put_block(writer, BLOCK_END, bytes_of(""));
    flush(writer);
    return !writer->error;
}
