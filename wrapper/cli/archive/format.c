#include "wrapper/cli/archive/format.h"

#include "cache/store/schema.h"

#include <zstd.h>

bool blob_scan_init(struct blob_scan *scan, struct arena *arena) {
    *scan = (struct blob_scan){NULL, digester_new(arena), arena_alloc(arena, CHUNK_SIZE), 0};
    return (scan->decompressor = ZSTD_createDCtx());
}

void blob_scan_release(struct blob_scan *scan) {
    ZSTD_freeDCtx(scan->decompressor);
    scan->decompressor = NULL;
}

bool blob_scan_add(struct blob_scan *scan, struct bytes frame) {
    if (scan->size % CHUNK_SIZE || frame.size > ZSTD_COMPRESSBOUND(CHUNK_SIZE))
        return false;
    size_t size =
        ZSTD_decompressDCtx(scan->decompressor, scan->chunk, CHUNK_SIZE, frame.data, frame.size);
    if (ZSTD_isError(size) || !size)
        return false;
    digester_add(scan->digester, (struct bytes){scan->chunk, size});
    scan->size += size;
    return true;
}

struct blob blob_scan_finish(struct blob_scan *scan) {
    struct blob blob = {digester_finish(scan->digester), scan->size};
    scan->size = 0;
    return blob;
}
