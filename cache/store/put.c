/* Writing: chunks are compressed with no lock held, then added a batch to a transaction. */
#include "cache/store/store.h"

#include "cache/store/clones.h"
#include "cache/store/writing.h"
#include "cache/util/clock.h"
#include "cache/util/files.h"
#include "cache/util/os.h"

#include <errno.h>
#include <zstd.h>

enum { COMPRESSION_LEVEL = 1, ENTRIES_PER_KEY = 24, EVICTIONS_PER_TRANSACTION = 256 };

struct chunk {
    struct digest digest;
    uint64_t index;
    struct bytes frame;
};

struct writer {
    struct store *store;
    const struct new_entry *entry;
    struct entry_id *id;
    struct bypass *bypass;
    ZSTD_CCtx *compressor;
    char *plain;
    bool entry_written;
    uint64_t total_size;
    struct chunk chunks[CHUNKS_PER_TRANSACTION];
    char *frames[CHUNKS_PER_TRANSACTION];
    size_t chunk_count;
    uint64_t batch_size;
};

bool store_prepare(struct store *store, struct bypass *bypass) {
    struct folder *folder = &store->folder;
    if (store->is_prepared)
        return true;
    if (!folder->path)
        return refuse(bypass, REASON_NO_FOLDER, "dir, XDG_CACHE_HOME and HOME are all unset");
    if (!folder_prepare(folder))
        return refuse(bypass, REASON_NO_FOLDER,
                      arena_format(folder->arena, "%s: %s", folder->path, strerror(errno)));
    if (store->memo.fd < 0)
        memo_release(&store->memo);
    store->is_prepared = !os_is_network_folder(folder->path);
    return store->is_prepared || refuse(bypass, REASON_NETWORK_FOLDER, folder->path);
}

/* Removes the entries that the new one repeats or that are damaged, and the least recently used
 * if the key has too many. */
static void retire_siblings(struct lru *lru, const struct entry_id *added, uint64_t identity) {
    struct key prefix = entry_key('E', added), after = prefix;
    prefix.size = VARIANT_PREFIX_SIZE;
    struct entry_id siblings[ENTRIES_PER_KEY + 1], id;
    size_t count = 0;
    struct db_item item;
    struct header header;
    for (enum db_found found;
         count < COUNT(siblings) &&
         (found = db_next(lru->db, KEY_BYTES(prefix), KEY_BYTES(after), &item)) &&
         entry_key_parse(item.key, &id);) {
        after = key_copy(item.key);
        if (found == DB_SOUND && header_decode(lru->folder->arena, item.value, &header) &&
            header.number != identity)
            siblings[count++] = id;
        else
            lru_remove(lru, &id);
    }
    if (count < ENTRIES_PER_KEY)
        return;
    lru_apply_hits(lru, false);
    const struct entry_id *oldest = siblings;
    for (size_t i = 1; i < count; i++)
        if (lru_tick(lru, &siblings[i]) < lru_tick(lru, oldest))
            oldest = &siblings[i];
    lru_remove(lru, oldest);
}

struct entry_id put_entry(struct lru *lru, struct store_key key, const struct header *entry,
                          uint64_t used_ms) {
    struct entry_id id = lru_add(lru, key, entry, used_ms);
    retire_siblings(lru, &id, entry->number);
    return id;
}

static void add_entry(struct lru *lru, const struct writer *writer) {
    const struct new_entry *entry = writer->entry;
    struct header header = {entry->identity,
                            ARENA_NEW(lru->folder->arena, struct blob, entry->blob_count),
                            entry->blob_count, entry->content};
    for (size_t i = 0; i < entry->blob_count; i++)
        header.blobs[i] = entry->blobs[i].blob;
    *writer->id = put_entry(lru, entry->key, &header, (uint64_t)(clock_wall_ns() / NS_PER_MS));
}

static bool write_batch(struct db *db, void *context) {
    const struct writer *writer = context;
    struct lru lru = lru_open(db, &writer->store->folder);
    lru_make_room(&lru, writer->batch_size, EVICTIONS_PER_TRANSACTION);
    if (!writer->entry_written)
        add_entry(&lru, writer);
    else if (!lru_tick(&lru, writer->id))
        return false;
    for (size_t i = 0; i < writer->chunk_count; i++) {
        struct key key = chunk_key(writer->chunks[i].digest, writer->chunks[i].index);
        db_put(db, KEY_BYTES(key), writer->chunks[i].frame);
    }
    lru_close(&lru);
    return true;
}

struct clearing {
    const struct folder *folder;
    const struct entry_id *spared;
    uint64_t bytes;
    size_t evicted;
};

static bool clear_space(struct db *db, void *context) {
    struct clearing *clearing = context;
    struct lru lru = lru_open(db, clearing->folder);
    uint64_t used = db_used(db);
    clearing->evicted = lru_shrink(&lru, used > clearing->bytes ? used - clearing->bytes : 0,
                                   EVICTIONS_PER_TRANSACTION, clearing->spared);
    lru_close(&lru);
    return true;
}

/* A chunk needs adjacent pages, so the gaps that smaller values left may not do, and the file would
 * outgrow max_size. Rather than that, more is evicted, for as long as that can be of use. */
bool write_within_limit(struct store *store, const struct write *write, struct bypass *bypass) {
    enum { MOST_CLEARINGS = 24 };
    uint64_t limit = store->folder.max_size;
    uint64_t ceiling = limit < UINT64_MAX / 2 ? limit + limit / 16 : UINT64_MAX;
    struct clearing clearing = {&store->folder, write->spared, write->size, 0};
    for (int round = 1;; round++, clearing.bytes += clearing.bytes / 4) {
        bool hit_ceiling;
        if (db_write_within(&store->memo, 2 * write->size + write->rewritten, ceiling, &hit_ceiling,
                            write->body, write->context, write->result, bypass))
            return true;
        size_t evicted_before = clearing.evicted;
        if (!hit_ceiling ||
            !db_write(&store->memo, 0, clear_space, &clearing,
                      (struct db_result){&clearing.evicted, sizeof clearing.evicted}, bypass))
            return false;
        /* Pages come free only in the transaction after next. */
        if (round == MOST_CLEARINGS || (!evicted_before && !clearing.evicted))
            ceiling = UINT64_MAX;
    }
}

static bool flush(struct writer *writer) {
    struct store *store = writer->store;
    writer->total_size += writer->batch_size;
    if (writer->total_size > lru_capacity(&store->folder))
        return refuse(writer->bypass, REASON_TOO_LARGE, "see max_size");
    struct write write = {writer->batch_size,
                          write_batch,
                          writer,
                          {writer->id, sizeof *writer->id},
                          .spared = writer->entry_written ? writer->id : NULL};
    if (!write_within_limit(store, &write, writer->bypass))
        return refuse(writer->bypass, REASON_TOO_LARGE, "it was evicted half-way; see max_size");
    writer->entry_written = true;
    writer->chunk_count = writer->batch_size = 0;
    return true;
}

static bool is_unchanged(const struct blob_source *source, struct bytes first_chunk) {
    struct digest digest = digest_of(first_chunk, 0);
    return (source->blob.size <= CHUNK_SIZE || digest_file(source->fd, &digest)) &&
           digest_equal(digest, source->blob.digest);
}

static bool compress_chunk(struct writer *writer, const struct blob_source *source, uint64_t index,
                           struct bytes *compressed) {
    size_t size = chunk_size(source->blob, index), got, room = ZSTD_compressBound(CHUNK_SIZE);
    if (!read_at(source->fd, writer->plain, size, index * CHUNK_SIZE, &got) || got != size ||
        (!index && !is_unchanged(source, (struct bytes){writer->plain, size})))
        return refuse(writer->bypass, REASON_INPUT_CHANGED, "an output was overwritten");
    char **frame = &writer->frames[writer->chunk_count];
    if (!*frame)
        *frame = arena_alloc(writer->store->folder.arena, room);
    size =
        ZSTD_compressCCtx(writer->compressor, *frame, room, writer->plain, size, COMPRESSION_LEVEL);
    *compressed = (struct bytes){*frame, size};
    return !ZSTD_isError(size) ||
           refuse(writer->bypass, REASON_STORE_FAILED, ZSTD_getErrorName(size));
}

static bool add_chunk(struct writer *writer, const struct blob_source *source, uint64_t index) {
    enum { PAGE_OVERHEAD = 2048 };
    struct bytes frame = {0};
    if (writer->chunk_count == CHUNKS_PER_TRANSACTION && !flush(writer))
        return false;
    if (source->frames.plain_size == source->blob.size)
        frame = source->frames.items[index];
    else if (!compress_chunk(writer, source, index, &frame))
        return false;
    writer->chunks[writer->chunk_count++] = (struct chunk){source->blob.digest, index, frame};
    writer->batch_size += frame.size + PAGE_OVERHEAD;
    return true;
}

/* Chunks that several transactions write could mix with a sound copy's, were the file to change
 * meanwhile. So that copy's first chunk goes first, and comes back once the file has been checked.
 */
static bool add_blob(struct writer *writer, const struct blob_source *source) {
    uint64_t count = source->fd < 0 ? 0 : chunk_count(source->blob);
    if (count > 1) {
        if (writer->chunk_count == CHUNKS_PER_TRANSACTION && !flush(writer))
            return false;
        writer->chunks[writer->chunk_count++] = (struct chunk){source->blob.digest, 0, {"", 0}};
    }
    while (count--)
        if (!add_chunk(writer, source, count))
            return false;
    return true;
}

/* Without this, a blob that cannot fit would evict everything before that came to light. */
static bool could_fit(struct writer *writer) {
    uint64_t capacity = lru_capacity(&writer->store->folder), size = writer->batch_size;
    const struct new_entry *entry = writer->entry;
    for (size_t i = 0; i < entry->blob_count; i++)
        size += entry->blobs[i].blob.size;
    if (size <= capacity)
        return true;
    size_t room = ZSTD_compressBound(CHUNK_SIZE), got;
    char *frame = arena_alloc(writer->store->folder.arena, room);
    size = writer->batch_size;
    for (const struct blob_source *s = entry->blobs; s < entry->blobs + entry->blob_count; s++)
        for (uint64_t at = 0; s->fd >= 0 && at < s->blob.size && size <= capacity; at += CHUNK_SIZE)
            if (read_at(s->fd, writer->plain, CHUNK_SIZE, at, &got))
                size += ZSTD_compressCCtx(writer->compressor, frame, room, writer->plain, got,
                                          COMPRESSION_LEVEL);
    return size <= capacity || refuse(writer->bypass, REASON_TOO_LARGE, "see max_size");
}

bool store_put(struct store *store, const struct new_entry *entry, struct entry_id *id,
               struct bypass *bypass) {
    struct writer writer = {.store = store,
                            .entry = entry,
                            .id = id,
                            .bypass = bypass,
                            .plain = arena_alloc(store->folder.arena, CHUNK_SIZE),
                            .compressor = ZSTD_createCCtx(),
                            .batch_size = entry->content.size};
    bool done = writer.compressor ? could_fit(&writer) : refuse(bypass, REASON_NO_RESOURCES, NULL);
    for (size_t i = 0; done && i < entry->blob_count; i++)
        done = add_blob(&writer, &entry->blobs[i]);
    done = done && flush(&writer);
    ZSTD_freeCCtx(writer.compressor);
    for (size_t i = 0; done && i < entry->blob_count; i++)
        if (entry->blobs[i].fd >= 0)
            clones_keep(&store->folder, entry->blobs[i].blob, entry->blobs[i].fd);
    return done;
}

struct removal {
    const struct folder *folder;
    const struct entry_id *id;
};

static bool remove_entry(struct db *db, void *context) {
    const struct removal *removal = context;
    struct lru lru = lru_open(db, removal->folder);
    if (lru_tick(&lru, removal->id))
        lru_remove(&lru, removal->id);
    lru_close(&lru);
    return true;
}

void store_remove(struct store *store, const struct entry_id *id) {
    db_write(&store->memo, 0, remove_entry, &(struct removal){&store->folder, id},
             (struct db_result){0}, &(struct bypass){0});
}
