#include "cache/agent/reapi/methods.h"

#include "cache/agent/reapi/rpc.h"

static bool reject_content(struct rpc *rpc) {
    return rpc_reject(rpc, GRPC_STATUS_DATA_LOSS,
                      "a blob does not match its digest, or could not be saved");
}

/* A stream of one blob, or a batch. */
struct blob_call {
    struct rpc rpc;
    struct blob_sink sink;
    bool zstd;
    struct cas_blob **members;
    size_t member_count;
    uint64_t size;
};

/* Not every server honours read_offset, so each try starts from the beginning. */
static void begin_stream(struct rpc *rpc) {
    struct blob_call *download = (struct blob_call *)rpc;
    sink_begin(&download->sink, download->zstd);
}

static bool take_piece(struct rpc *rpc, const void *response) {
    const Google__Bytestream__ReadResponse *piece = response;
    return sink_add(&((struct blob_call *)rpc)->sink, proto_bytes(piece->data)) ||
           reject_content(rpc);
}

static struct blob_call *new_stream(struct task *task, struct cas_blob *blob, bool zstd) {
    struct blob_call *download = ARENA_NEW(&task->arena, struct blob_call, 1);
    Google__Bytestream__ReadRequest *request =
        proto_new(&task->arena, &google__bytestream__read_request__descriptor);
    request->resource_name = cas_resource(task, "", blob->digest, zstd);
    *download = (struct blob_call){
        {"/google.bytestream.ByteStream/Read", request,
         &google__bytestream__read_response__descriptor, begin_stream, .take = take_piece,
         .extra_ms = blob->digest.size / SLOWEST_DOWNLOAD, .shape = RPC_TRANSFER},
        {blob, hasher_new(), NULL},
        .zstd = zstd};
    return download;
}

static bool take_batch(struct rpc *rpc, const void *response) {
    const struct blob_call *download = (struct blob_call *)rpc;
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
                cas_blob_fill(blob, proto_bytes(entry->data),
                              entry->compressor == V2_VALUE(COMPRESSOR__VALUE__ZSTD));
        }
        all_done &= blob->done;
    }
    return all_done || (failure ? rpc_adopt_status(rpc, failure) : reject_content(rpc));
}

static struct blob_call *new_batch(struct task *task, bool zstd) {
    static V2(Compressor__Value) acceptable[] = {V2_VALUE(COMPRESSOR__VALUE__ZSTD)};
    struct blob_call *download = ARENA_NEW(&task->arena, struct blob_call, 1);
    V2(BatchReadBlobsRequest) *request = proto_new(&task->arena, V2_TYPE(batch_read_blobs_request));
    ADDRESS_REQUEST(task, request);
    request->acceptable_compressors = acceptable;
    request->n_acceptable_compressors = zstd;
    download->rpc = (struct rpc){V2_METHOD("ContentAddressableStorage/BatchReadBlobs"), request,
                                 V2_TYPE(batch_read_blobs_response), .take = take_batch};
    return download;
}

static void join_batch(struct arena *arena, struct blob_call *batch, struct cas_blob *blob) {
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

bool reapi_get_blobs(struct task *task, struct cas_blob *blobs, size_t count) {
    struct capabilities can = capabilities_known();
    struct rpc **calls = NULL;
    size_t call_count = 0;
    struct blob_call *batch = NULL;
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
        struct blob_call *download = (struct blob_call *)calls[i];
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
    return reapi_get_blobs(task, blobs, count);
}
