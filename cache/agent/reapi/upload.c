#include "cache/agent/reapi/methods.h"

#include "cache/agent/reapi/rpc.h"
#include "cache/util/table.h"

#include <inttypes.h>

enum { DIGESTS_PER_CALL = 4096, PIECE_SIZE = 256 << 10, ZSTD_LEVEL = 1 };

char *cas_resource(struct task *task, const char *upload, struct cas_digest digest, bool zstd) {
    const char *instance = instance_of(task);
    return arena_format(&task->arena, "%s%s%s%s/%s/%" PRIu64, instance, *instance ? "/" : "",
                        upload, zstd ? "compressed-blobs/zstd" : "blobs",
                        cas_digest_hex(&task->arena, digest), digest.size);
}

static struct bytes digest_key(const struct cas_digest *digest) {
    return (struct bytes){(const char *)digest->hash, SHA256_SIZE};
}

struct search {
    struct rpc rpc;
    struct table asked; /* The first blob with each digest. */
};

static bool take_missing(struct rpc *rpc, const void *response) {
    const V2(FindMissingBlobsResponse) *answer = response;
    for (size_t i = 0; i < answer->n_missing_blob_digests; i++) {
        struct cas_digest digest;
        struct cas_blob *blob = proto_digest_read(answer->missing_blob_digests[i], &digest)
                                    ? table_get(&((struct search *)rpc)->asked, digest_key(&digest))
                                    : NULL;
        if (blob)
            blob->done = false;
    }
    return true;
}

bool reapi_has_blobs(struct task *task, struct cas_blob *blobs, size_t count) {
    struct arena *arena = &task->arena;
    struct search search = {{V2_METHOD("ContentAddressableStorage/FindMissingBlobs"),
                             .response_type = V2_TYPE(find_missing_blobs_response),
                             .take = take_missing},
                            {0}};
    for (size_t next = 0; next < count;) {
        V2(FindMissingBlobsRequest) *request =
            proto_new(arena, V2_TYPE(find_missing_blobs_request));
        ADDRESS_REQUEST(task, request);
        for (; next < count && request->n_blob_digests < DIGESTS_PER_CALL; next++) {
            struct cas_blob *blob = &blobs[next];
            if (!blob->done && blob->digest.size &&
                !table_get(&search.asked, digest_key(&blob->digest))) {
                table_put(arena, &search.asked, digest_key(&blob->digest), blob);
                *ARENA_PUSH(arena, request->blob_digests, request->n_blob_digests) =
                    proto_digest_of(arena, blob->digest);
            }
            blob->done = true;
        }
        search.rpc.request = request;
        if (request->n_blob_digests && !rpc_run_one(task, &search.rpc))
            return false;
    }
    return true;
}

struct stream {
    struct rpc rpc;
    const struct cas_blob *blob;
    Google__Bytestream__WriteRequest request;
    ZSTD_CCtx *compressor; /* Or NULL. */
    char *plain, *packed;
    uint64_t taken, sent;
    int64_t committed;
};

static void begin_stream(struct rpc *rpc) {
    struct stream *stream = (struct stream *)rpc;
    struct arena *arena = &rpc->task->arena;
    google__bytestream__write_request__init(&stream->request);
    stream->request.resource_name =
        cas_resource(rpc->task, arena_format(arena, "uploads/%s/", random_uuid(arena)),
                     stream->blob->digest, stream->compressor);
    stream->taken = stream->sent = 0;
    stream->committed = 0;
    if (stream->compressor)
        ZSTD_CCtx_reset(stream->compressor, ZSTD_reset_session_only);
}

static const void *next_piece(struct rpc *rpc, bool *last) {
    struct stream *stream = (struct stream *)rpc;
    uint64_t left = stream->blob->digest.size - stream->taken;
    struct bytes piece = {stream->plain, left < PIECE_SIZE ? left : PIECE_SIZE};
    bool sound = cas_blob_read(stream->blob, stream->taken, stream->plain, piece.size);
    stream->taken += piece.size;
    *last = piece.size == left;
    if (sound && stream->compressor) {
        ZSTD_outBuffer out = {stream->packed, 2 * PIECE_SIZE, 0};
        sound = !ZSTD_compressStream2(stream->compressor, &out,
                                      &(ZSTD_inBuffer){piece.data, piece.size, 0},
                                      *last ? ZSTD_e_end : ZSTD_e_flush);
        piece = (struct bytes){stream->packed, out.pos};
    }
    stream->request.write_offset = (int64_t)stream->sent;
    stream->request.data = proto_data(piece);
    stream->request.finish_write = *last;
    stream->sent += piece.size;
    if (!sound)
        rpc_reject(rpc, GRPC_STATUS_DATA_LOSS, "the agent could not read its copy of a file");
    return sound ? &stream->request : NULL;
}

static bool take_commitment(struct rpc *rpc, const void *response) {
    ((struct stream *)rpc)->committed =
        ((const Google__Bytestream__WriteResponse *)response)->committed_size;
    return true;
}

static bool upload_stream(struct task *task, struct cas_blob *blob, bool zstd) {
    struct arena pieces = {0};
    struct stream stream = {{"/google.bytestream.ByteStream/Write", NULL,
                             &google__bytestream__write_response__descriptor, begin_stream,
                             next_piece, take_commitment,
                             .extra_ms = blob->digest.size / SLOWEST_UPLOAD, .shape = RPC_TRANSFER},
                            blob,
                            .compressor = zstd ? ZSTD_createCCtx() : NULL,
                            .plain = arena_alloc(&pieces, PIECE_SIZE),
                            .packed = arena_alloc(&pieces, 2 * PIECE_SIZE)};
    if (stream.compressor)
        ZSTD_CCtx_setParameter(stream.compressor, ZSTD_c_compressionLevel, ZSTD_LEVEL);
    rpc_run(task, &(struct rpc *){&stream.rpc}, 1);
    bool is_whole =
        stream.committed == (int64_t)blob->digest.size ||
        (stream.compressor && (stream.committed == -1 || stream.committed == (int64_t)stream.sent));
    if (!stream.rpc.code && !is_whole)
        rpc_reject(&stream.rpc, GRPC_STATUS_DATA_LOSS, "the server kept only part of a blob");
    ZSTD_freeCCtx(stream.compressor);
    arena_release(&pieces);
    return blob->done = stream.rpc.code == GRPC_STATUS_ALREADY_EXISTS || rpc_check(&stream.rpc);
}

/* Not every server says which blob each status is about. */
static bool take_statuses(struct rpc *rpc, const void *response) {
    const V2(BatchUpdateBlobsResponse) *answer = response;
    const V2(BatchUpdateBlobsRequest) *request = rpc->request;
    for (size_t i = 0; i < answer->n_responses; i++)
        if (answer->responses[i]->status && answer->responses[i]->status->code)
            return rpc_adopt_status(rpc, answer->responses[i]->status);
    return answer->n_responses == request->n_requests ||
           rpc_reject(rpc, GRPC_STATUS_DATA_LOSS, "the server passed over a blob");
}

static bool add_to_batch(struct arena *arena, V2(BatchUpdateBlobsRequest) * request,
                         const struct cas_blob *blob, bool zstd) {
    V2(BatchUpdateBlobsRequest__Request) *entry =
        proto_new(arena, V2_TYPE(batch_update_blobs_request__request));
    size_t size = blob->digest.size;
    char *plain = arena_alloc(arena, size), *packed = zstd ? arena_alloc(arena, size) : NULL;
    if (!cas_blob_read(blob, 0, plain, size))
        return false;
    entry->digest = proto_digest_of(arena, blob->digest);
    entry->data = proto_data((struct bytes){plain, size});
    if (zstd && !ZSTD_isError(size = ZSTD_compress(packed, size, plain, size, ZSTD_LEVEL))) {
        entry->data = proto_data((struct bytes){packed, size});
        entry->compressor = V2_VALUE(COMPRESSOR__VALUE__ZSTD);
    }
    *ARENA_PUSH(arena, request->requests, request->n_requests) = entry;
    return true;
}

/* Sends as many as fit, from the first on. Those that it leaves are not marked as done. */
static bool upload_batch(struct task *task, struct cas_blob *blobs, size_t count,
                         struct capabilities can) {
    struct arena arena = {0};
    V2(BatchUpdateBlobsRequest) *request = proto_new(&arena, V2_TYPE(batch_update_blobs_request));
    struct cas_blob **taken = NULL;
    size_t taken_count = 0;
    uint64_t size = 0;
    bool sound = true;
    ADDRESS_REQUEST(task, request);
    for (struct cas_blob *blob = blobs; sound && blob < blobs + count; blob++) {
        if (blob->done || size + blob->digest.size + BATCH_OVERHEAD > can.batch_limit)
            continue;
        size += blob->digest.size + BATCH_OVERHEAD;
        *ARENA_PUSH(&arena, taken, taken_count) = blob;
        sound = add_to_batch(&arena, request, blob, can.zstd_in_batches) ||
                task_fail_with_errno(task, "read its copy of a file");
    }
    struct rpc rpc = {V2_METHOD("ContentAddressableStorage/BatchUpdateBlobs"), request,
                      V2_TYPE(batch_update_blobs_response), .take = take_statuses,
                      .extra_ms = size / SLOWEST_UPLOAD};
    if (sound)
        rpc_run(task, &(struct rpc *){&rpc}, 1);
    if (rpc.code == GRPC_STATUS_UNIMPLEMENTED)
        capabilities_drop_batches(false);
    else
        sound = sound && rpc_check(&rpc);
    while (sound && !rpc.code && taken_count--)
        taken[taken_count]->done = true;
    arena_release(&arena);
    return sound;
}

bool reapi_put_blobs(struct task *task, struct cas_blob *blobs, size_t count) {
    uint64_t limit = capabilities_known().blob_limit;
    for (size_t i = 0; i < count; i++)
        if (!blobs[i].done && blobs[i].digest.size > limit)
            return task_fail(task, FAULT_OTHER, "a file is larger than the server allows");
    for (size_t i = 0; i < count; i++) {
        while (!blobs[i].done) {
            struct capabilities can = capabilities_known();
            uint64_t size = blobs[i].digest.size;
            if (!(can.writes_batches && size + BATCH_OVERHEAD <= can.batch_limit
                      ? upload_batch(task, blobs + i, count - i, can)
                      : upload_stream(task, &blobs[i], can.zstd_in_streams)))
                return false;
        }
    }
    return true;
}
