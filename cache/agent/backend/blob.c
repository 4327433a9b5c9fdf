#include "cache/agent/backend/blob.h"

#include "cache/agent/backend/backend.h"
#include "cache/util/files.h"

#include <sys/statvfs.h>
#include <unistd.h>

enum { IN_MEMORY_LIMIT = 1 << 20 };

struct traffic traffic;

struct cas_blob cas_blob_of(struct bytes content) {
    return (struct cas_blob){.digest = cas_digest_of(content), .data = content.data, .fd = -1};
}

bool cas_blob_read(const struct cas_blob *blob, uint64_t offset, char *into, size_t size) {
    size_t got;
    if (blob->data)
        memcpy(into, blob->data + offset, size);
    return blob->data ||
           (read_at(blob->fd, into, size, blob->offset + offset, &got) && got == size);
}

void sink_begin(struct blob_sink *sink, bool zstd) {
    sink->hasher = hasher_new();
    lseek(sink->blob->fd, 0, SEEK_SET);
    ZSTD_freeDCtx(sink->decompressor);
    sink->decompressor = zstd ? ZSTD_createDCtx() : NULL;
    if (sink->decompressor)
        ZSTD_DCtx_setParameter(sink->decompressor, ZSTD_d_windowLogMax, LARGEST_WINDOW_LOG);
}

static bool sink_write(struct blob_sink *sink, struct bytes plain) {
    hasher_add(&sink->hasher, plain);
    return sink->hasher.size <= sink->blob->digest.size &&
           write_all(sink->blob->fd, plain.data, plain.size);
}

bool sink_add(struct blob_sink *sink, struct bytes bytes) {
    if (!sink->decompressor)
        return sink_write(sink, bytes);
    char plain[64 * 1024];
    ZSTD_inBuffer in = {bytes.data, bytes.size, 0};
    for (ZSTD_outBuffer out = {plain, sizeof plain, sizeof plain};
         in.pos < in.size || out.pos == out.size;) {
        out.pos = 0;
        if (ZSTD_isError(ZSTD_decompressStream(sink->decompressor, &out, &in)) ||
            !sink_write(sink, (struct bytes){plain, out.pos}))
            return false;
    }
    return true;
}

bool sink_end(struct blob_sink *sink) {
    ZSTD_freeDCtx(sink->decompressor);
    sink->decompressor = NULL;
    return sink->blob->done = cas_digest_equal(hasher_finish(&sink->hasher), sink->blob->digest);
}

bool cas_blob_fill(struct cas_blob *blob, struct bytes content, bool zstd) {
    struct blob_sink sink = {.blob = blob};
    sink_begin(&sink, zstd);
    bool added = sink_add(&sink, content);
    return blob->done = sink_end(&sink) && added;
}

static bool has_room_for(uint64_t size) {
    struct statvfs disk;
    return size <= IN_MEMORY_LIMIT || statvfs(".", &disk) != 0 ||
           size / disk.f_frsize < disk.f_bavail / 2;
}

bool blobs_open(struct task *task, struct cas_blob *blobs, size_t count) {
    struct folder home = task_home(task);
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        blobs[i].fd = -1;
        total += blobs[i].digest.size <= RESULT_SIZE_LIMIT ? blobs[i].digest.size
                                                           : 2 * RESULT_SIZE_LIMIT;
    }
    if (total > RESULT_SIZE_LIMIT || !has_room_for(total))
        return task_fail(task, FAULT_BAD_DATA, "an entry is too large to download");
    for (struct cas_blob *blob = blobs; blob < blobs + count; blob++) {
        blob->fd =
            total <= IN_MEMORY_LIMIT ? create_scratch(&task->arena) : agent_folder_scratch(&home);
        if (blob->fd < 0)
            return task_fail_with_errno(task, "make a temporary file");
    }
    return true;
}

bool blobs_download(struct task *task, struct cas_blob *blobs, size_t count) {
    if (!blobs_open(task, blobs, count))
        return false;
    for (struct cas_blob *blob = blobs; blob < blobs + count; blob++)
        if (blob->data || !blob->digest.size)
            cas_blob_fill(blob, (struct bytes){blob->data ? blob->data : "", blob->digest.size},
                          false);
    return task->backend->get_blobs(task, blobs, count);
}
