/* A server may lie, so no more is taken than the digest's size, and nothing counts until it
 * matches. */
#include "cache/agent/cas.h"

#include "cache/agent/capabilities.h"
#include "cache/agent/rpc.h"
#include "cache/util/files.h"

#include <sys/statvfs.h>
#include <unistd.h>
#include <zstd.h>

enum { IN_MEMORY_LIMIT = 1 << 20, LARGEST_WINDOW_LOG = 25 };

/* Where one blob's bytes go. */
struct sink {
    struct cas_blob *blob;
    struct hasher hasher;
    ZSTD_DCtx *decompressor; /* Or NULL. */
};

static void sink_begin(struct sink *sink, bool zstd) {
    sink->hasher = hasher_new();
    lseek(sink->blob->fd, 0, SEEK_SET);
    ZSTD_freeDCtx(sink->decompressor);
    sink->decompressor = zstd ? ZSTD_createDCtx() : NULL;
    if (sink->decompressor)
        ZSTD_DCtx_setParameter(sink->decompressor, ZSTD_d_windowLogMax, LARGEST_WINDOW_LOG);
}

static bool sink_write(struct sink *sink, struct bytes plain) {
    hasher_add(&sink->hasher, plain);
    return sink->hasher.size <= sink->blob->digest.size &&
           write_all(sink->blob->fd, plain.data, plain.size);
}

static bool sink_add(struct sink *sink, struct bytes bytes) {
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

static bool sink_end(struct sink *sink) {
    ZSTD_freeDCtx(sink->decompressor);
    sink->decompressor = NULL;
    return sink->blob->done = cas_digest_equal(hasher_finish(&sink->hasher), sink->blob->digest);
}

static bool fill(struct cas_blob *blob, struct bytes content, bool zstd) {
    struct sink sink = {.blob = blob};
    sink_begin(&sink, zstd);
    bool added = sink_add(&sink, content);
    return blob->done = sink_end(&sink) && added;
}

static bool reject_content(struct rpc *rpc) {
    return rpc_reject(rpc, GRPC_STATUS_DATA_LOSS,
                      "a blob does not match its digest, or could not be saved");
}

/* A stream of one blob, or a batch. */
struct download {
    struct rpc rpc;
    struct sink sink;
    bool zstd;
    struct cas_blob **members;
    size_t member_count;
    uint64_t size;
};

/* Not every server honours read_offset, so each try starts from the beginning. */
static void begin_stream(struct rpc *rpc) {
    struct download *download = (struct download *)rpc;
    sink_begin(&download->sink, download->zstd);
}

static bool take_piece(struct rpc *rpc, const void *response) {
    const Google__Bytestream__ReadResponse *piece = response;
    return sink_add(&((struct download *)rpc)->sink, proto_bytes(piece->data)) ||
           reject_content(rpc);
}

static struct download *new_stream(struct task *task, struct cas_blob *blob, bool zstd) {
    struct download *download = ARENA_NEW(&task->arena, struct download, 1);
    Google__Bytestream__ReadRequest *request =
        proto_new(&task->arena, &google__bytestream__read_request__descriptor);
    request->resource_name = cas_resource(task, "", blob->digest, zstd);
    *download = (struct download){
        {"/google.bytestream.ByteStream/Read", request,
         &google__bytestream__read_response__descriptor, begin_stream, .take = take_piece,
         .extra_ms = blob->digest.size / SLOWEST_DOWNLOAD, .shape = RPC_TRANSFER},
        {blob, hasher_new(), NULL},
        .zstd = zstd};
    return download;
}

static bool take_batch(struct rpc *rpc, const void *response) {
    const struct download *download = (struct download *)rpc;
    const V2(BatchReadBlobsResponse) *answer = response;
    const Google__Rpc__Status *failure = NULL;
    bool all_done = true;
    for (size_t m = 0; m < download->member_count; m++) {
        struct cas_blob *blob = download->members[m];
        for (size_t i = 0; i < answer->n_responses && !blob->done; i++) {
            const V2(BatchReadBlobsResponse__Response) *entry = answer->responses[i];
            struct cas_digest digest;
            if (entry->status && entry->status->code)
                failure = entry->status;
            else if (proto_digest_read(entry->digest, &digest) &&
                     cas_digest_equal(digest, blob->digest))
                fill(blob, proto_bytes(entry->data),
                     entry->compressor == V2_VALUE(COMPRESSOR__VALUE__ZSTD));
        }
        all_done &= blob->done;
    }
    return all_done || (failure ? rpc_adopt_status(rpc, failure) : reject_content(rpc));
}

static struct download *new_batch(struct task *task, bool zstd) {
    static V2(Compressor__Value) acceptable[] = {V2_VALUE(COMPRESSOR__VALUE__ZSTD)};
    struct download *download = ARENA_NEW(&task->arena, struct download, 1);
    V2(BatchReadBlobsRequest) *request = proto_new(&task->arena, V2_TYPE(batch_read_blobs_request));
    request->instance_name = instance_of(task);
    request->acceptable_compressors = acceptable;
    request->n_acceptable_compressors = zstd;
    download->rpc = (struct rpc){V2_METHOD("ContentAddressableStorage/BatchReadBlobs"), request,
                                 V2_TYPE(batch_read_blobs_response), .take = take_batch};
    return download;
}

static void join_batch(struct arena *arena, struct download *batch, struct cas_blob *blob) {
    V2(BatchReadBlobsRequest) *request = (void *)batch->rpc.request;
    bool is_new = true;
    for (size_t i = 0; i < batch->member_count; i++)
        is_new &= !cas_digest_equal(batch->members[i]->digest, blob->digest);
    if (is_new)
        *ARENA_PUSH(arena, request->digests, request->n_digests) =
            proto_digest_of(arena, blob->digest);
    *ARENA_PUSH(arena, batch->members, batch->member_count) = blob;
    batch->size += blob->digest.size + BATCH_OVERHEAD;
    batch->rpc.extra_ms = batch->size / SLOWEST_DOWNLOAD;
}

static bool download_rest(struct task *task, struct cas_blob *blobs, size_t count,
                          struct capabilities can) {
    struct rpc **calls = NULL;
    size_t call_count = 0;
    struct download *batch = NULL;
    for (struct cas_blob *blob = blobs; blob < blobs + count; blob++) {
        uint64_t size = blob->digest.size + BATCH_OVERHEAD;
        if (blob->done)
            continue;
        if (!can.reads_batches || size > can.batch_limit) {
            *ARENA_PUSH(&task->arena, calls, call_count) =
                &new_stream(task, blob, can.zstd_in_streams)->rpc;
            continue;
        }
        if (!batch || batch->size + size > can.batch_limit) {
            batch = new_batch(task, can.zstd_in_streams);
            *ARENA_PUSH(&task->arena, calls, call_count) = &batch->rpc;
        }
        join_batch(&task->arena, batch, blob);
    }
    rpc_run(task, calls, call_count);
    bool done = true;
    for (size_t i = 0; i < call_count; i++) {
        struct download *download = (struct download *)calls[i];
        if (download->sink.blob && !sink_end(&download->sink) && !download->rpc.code)
            reject_content(&download->rpc);
        if (!download->sink.blob && download->rpc.code == GRPC_STATUS_UNIMPLEMENTED)
            can.reads_batches = false;
        else
            done &= rpc_check(&download->rpc);
    }
    if (!batch || can.reads_batches)
        return done;
    capabilities_drop_batches(true);
    return download_rest(task, blobs, count, can);
}

static bool has_room_for(uint64_t size) {
    struct statvfs disk;
    return size <= IN_MEMORY_LIMIT || statvfs(".", &disk) != 0 ||
           size / disk.f_frsize < disk.f_bavail / 2;
}

bool cas_download(struct task *task, struct cas_blob *blobs, size_t count) {
    struct folder home = task_home(task);
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        blobs[i].fd = -1;
        total += blobs[i].digest.size <= RESULT_SIZE_LIMIT ? blobs[i].digest.size
                                                           : 2 * RESULT_SIZE_LIMIT;
    }
    if (total > RESULT_SIZE_LIMIT || !has_room_for(total))
        return task_fail(task, GRPC_STATUS_DATA_LOSS, "an entry is too large to download");
    for (struct cas_blob *blob = blobs; blob < blobs + count; blob++) {
        blob->fd =
            total <= IN_MEMORY_LIMIT ? create_scratch(&task->arena) : agent_folder_scratch(&home);
        if (blob->fd < 0)
            return task_fail_with_errno(task, "make a temporary file");
        if (blob->data || !blob->digest.size)
            fill(blob, (struct bytes){blob->data ? blob->data : "", blob->digest.size}, false);
    }
    return download_rest(task, blobs, count, capabilities_known());
}
